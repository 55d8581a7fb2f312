import json

import pytest


def test_rank_0_sent_and_received_once_a_lap(pytestconfig: pytest.Config) -> None:
    trace = json.loads(pytestconfig.getoption("--input").read_text())
    assert trace == {"rank": 0, "size": 2, "sends": 3, "receives": 3}
