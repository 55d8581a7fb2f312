"""Interleaved timing: a machine's moods then hit every contender alike."""

from __future__ import annotations

import json
import statistics
import subprocess
import time
from pathlib import Path
from typing import Sequence, Union

Command = Sequence[Union[str, Path]]

REPOSITORY = Path(__file__).parent.parent


def run(command: Command, status: int = 0) -> float:
    started = time.perf_counter()
    ended = subprocess.run(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, check=False
    )
    if ended.returncode != status:
        raise SystemExit(f"{command} exited with {ended.returncode}")
    return time.perf_counter() - started


def medians(rounds: int, *commands: Command, fresh: Sequence[str] = ()) -> list[float]:
    """Each command's median time. The order turns round each round.

    The files in `fresh` are removed, off the clock, before each command.
    """
    times: list[list[float]] = [[] for _ in commands]
    order = list(range(len(commands)))
    for _ in range(rounds):
        for index in order:
            if fresh:
                run(["rm", "-rf", *fresh])
            times[index].append(run(commands[index]))
        order.reverse()
    return [statistics.median(each) for each in times]


def spec(name: str, **keys: object) -> Command:
    """The command that runs a spec with these keys."""
    Path(f"{name}.json").write_text(json.dumps(keys))
    return ["proctor", "run", f"{name}.json"]


def report(what: str, ours: float, peer: str, theirs: float) -> None:
    print(f"{what}: {ours / theirs:.3f} x {peer} ({ours * 1e3:.1f} ms, {theirs * 1e3:.1f} ms)")
