"""What it costs to watch for crashes, and to report on a large suite."""

from __future__ import annotations

import json
import os
import subprocess
import time
from pathlib import Path

from measure import Command, medians, report, run, spec


def crashes() -> None:
    for what, command in [
        ("computing for a second", ["python3", "-c", "sum(n * n for n in range(20_000_000))"]),
        ("starting 500 programs", ["sh", "-c", "for n in $(seq 500); do /bin/true; done"]),
    ]:
        watched, alone = (
            spec("watched", command=command, crashes="explain"),
            spec("alone", command=command),
        )
        ours, theirs = medians(9, watched, alone)
        report(what, ours, "CRASHES ignore", theirs)


def suite(count: int) -> Path:
    """A build tree whose tests have each run 50 times."""
    run(spec("sample", command=["echo", "hello"]))
    record = json.loads(Path("sample.proctor/result.json").read_text())
    line = "\n" + Path("sample.proctor/history.jsonl").read_text().split("\n")[-1]
    tree, tests = Path(f"suite-{count}").absolute(), []
    for name in (f"t{index}" for index in range(count)):
        home = tree / "proctor" / name
        home.mkdir(parents=True)
        (home / "proctor-spec.json").write_text(json.dumps({"name": name, "command": ["true"]}))
        (home / "result.json").write_text(json.dumps({**record, "name": name}))
        (home / "history.jsonl").write_text(line * 50)
        tests.append(f"add_test({name} /bin/true run {home}/proctor-spec.json)\n")
    (tree / "CTestTestfile.cmake").write_text("".join(tests))
    return tree


def cost(command: Command) -> str:
    started = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    if status != 0:
        raise SystemExit(f"{command} failed")
    return f"{time.perf_counter() - started:.2f} s, {usage.ru_maxrss / 1e3:.0f} MB"


def reports() -> None:
    for count in (1000, 10_000):
        tree = suite(count)
        outputs = ["--html=r.html", "--junit=r.xml", "--markdown=r.md", "--archive=r.zip"]
        commands: dict[str, Command] = {
            "cat of its files": ["find", tree, "-type", "f", "-exec", "cat", "{}", "+"],
            "report": ["proctor", "report", "--test-dir", tree],
            "history": ["proctor", "history", "--test-dir", tree],
            "report with all four files": ["proctor", "report", "--test-dir", tree, *outputs],
            "report of the archive": ["proctor", "report", "r.zip"],
        }
        for what, command in commands.items():
            print(f"{count} tests, {what}: {cost(command)}")
