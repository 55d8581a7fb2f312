from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--trace-file", type=Path, required=True)


@pytest.fixture
def trace(request: pytest.FixtureRequest) -> Any:
    return json.loads(request.config.getoption("--trace-file").read_text())
