from __future__ import annotations

from pathlib import Path
from typing import Any

import pytest

POEM = Path(__file__).with_name("poem.txt")


@pytest.mark.parametrize("call", ["read", "write"])
def test_every_byte_is_traced(trace: list[dict[str, Any]], call: str) -> None:
    traced = sum(event["bytes"] for event in trace if event["call"] == call)
    assert traced == POEM.stat().st_size


def test_the_last_event_is_the_end_of_the_file(trace: list[dict[str, Any]]) -> None:
    assert trace[-1] == {"call": "read", "bytes": 0}
