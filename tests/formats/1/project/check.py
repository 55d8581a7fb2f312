import os
from pathlib import Path


def test_number():
    assert Path(os.environ["PROCTOR_OUTPUT_DIR"], "said.txt").read_text() in ("1\n", "2\n")
