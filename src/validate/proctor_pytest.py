"""Runs pytest for Proctor, and writes each result as a line of JSON beside this file.

Usage: python proctor_pytest.py SOURCE_DIR TEST_PATH... -- PYTEST_ARGUMENT...
"""

from __future__ import annotations

import json
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pytest

HOME = Path(__file__).parent

# pytest's configuration files in its own order, each with the text that makes it count.
CONFIGURATIONS = (
    ("pytest.toml", ""),
    (".pytest.toml", ""),
    ("pytest.ini", ""),
    (".pytest.ini", ""),
    ("pyproject.toml", "[tool.pytest"),
    ("tox.ini", "[pytest]"),
    ("setup.cfg", "[tool:pytest]"),
)


def emit(event: str, **fields: object) -> None:
    """Appends at once: the process may die in the very next case."""
    line = json.dumps({"event": event, **fields}, ensure_ascii=False) + "\n"
    with open(HOME / "cases.jsonl", "ab") as results:
        results.write(line.encode(errors="replace"))


def summarise(report: pytest.TestReport | pytest.CollectReport) -> str:
    if hasattr(report, "wasxfail"):
        return f"expected failure {report.wasxfail}".strip()
    if isinstance(report.longrepr, tuple):
        return str(report.longrepr[2]).replace("Skipped: ", "", 1)
    crash = getattr(report.longrepr, "reprcrash", None)
    if crash is not None:
        return str(crash.message).partition("\n")[0]
    lines = report.longreprtext.splitlines() or [""]
    errors = [line[1:] for line in lines if line.startswith("E ")]
    return (errors or lines)[-1].strip()


class Reporter:
    def __init__(self) -> None:
        self.pid = os.getpid()
        self.reports: dict[str, list[pytest.TestReport]] = {}

    def emit(self, event: str, **fields: object) -> None:
        # A case that forks may let its child run on through the session.
        if os.getpid() == self.pid:
            emit(event, **fields)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed:
            outcome = "skipped" if report.skipped else "uncollectable"
            self.emit("case", id=report.nodeid, outcome=outcome, summary=summarise(report))

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self.emit("collected", ids=[item.nodeid for item in session.items])

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self.reports.setdefault(report.nodeid, []).append(report)

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        reports = self.reports.pop(nodeid, [])
        failed = [report for report in reports if report.failed]
        # A skipped subtest does not make its case a skipped one.
        own = [report for report in reports if not hasattr(report, "context")]
        skipped = [report for report in own if report.skipped]
        if failed:
            phase = "" if failed[0].when == "call" else f"in {failed[0].when}: "
            self.emit("case", id=nodeid, outcome="failed", summary=phase + summarise(failed[0]))
        elif skipped:
            self.emit("case", id=nodeid, outcome="skipped", summary=summarise(skipped[0]))
        elif any(report.when == "call" and report.passed for report in own):
            self.emit("case", id=nodeid, outcome="passed", summary="")

    def pytest_sessionfinish(self) -> None:
        self.emit("finished")


def configuration(paths: list[str]) -> Path | None:
    """Left alone, pytest takes the value in `--input FILE` for a test path, and looks above that."""
    start = Path(os.path.commonpath([path.partition("::")[0] for path in paths]))
    for directory in (start, *start.parents):
        for name, marker in CONFIGURATIONS:
            file = directory / name
            if file.is_file() and marker in file.read_text(errors="replace"):
                return file
    return None


def main(source_dir: str, *words: str) -> int:
    separator = words.index("--")
    paths, arguments = list(words[:separator]), list(words[separator + 1 :])
    if sys.path and Path(sys.path[0]).resolve() == HOME.resolve():
        del sys.path[0]
    try:
        import pytest
    except ImportError as error:
        fix = f"run `{sys.executable} -m pip install pytest`, or set Python3_EXECUTABLE"
        emit("unusable", why=f"cannot import pytest ({error}); {fix}")
        return 1

    options = [f"--rootdir={source_dir}", "-o", f"cache_dir={HOME / 'pytest-cache'}"]
    found = configuration(paths)
    if found is not None:
        options += ["-c", str(found)]
    return int(pytest.main([*options, *paths, *arguments], plugins=[Reporter()]))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
