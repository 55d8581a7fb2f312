"""Runs pytest for Proctor, and writes each result as a line of JSON beside this file.

Usage: python proctor_pytest.py SOURCE_DIR SELECTION TEST_PATH... -- PYTEST_ARGUMENT...

SELECTION is `all`, one case's key, or the path of a registry of cases.
"""

from __future__ import annotations

import hashlib
import json
import os
import sys
import sysconfig
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pytest

HOME = Path(__file__).parent
LONGEST_DETAIL = 128 << 10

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
    with open(HOME / "events.jsonl", "ab") as events:
        events.write(line.encode(errors="replace"))


def key(nodeid: str) -> str:
    return hashlib.sha256(nodeid.encode(errors="backslashreplace")).hexdigest()[:20]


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


def detail(reports: list[pytest.TestReport]) -> str:
    """The tracebacks, then what the case printed. The last report has every phase's output."""
    parts = [report.longreprtext for report in reports if report.failed]
    parts += [f"--- {title} ---\n{text}" for title, text in reports[-1].sections]
    text = "".join(part.rstrip("\n") + "\n" for part in parts)
    if len(text) > 2 * LONGEST_DETAIL:
        return f"{text[:LONGEST_DETAIL]}\n[...]\n{text[-LONGEST_DETAIL:]}"
    return text


def sources(session: pytest.Session) -> list[str]:
    """What collection depended on: the project's modules, and the directories that could gain one."""
    installed = tuple(
        {*(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")), str(HOME)}
    )
    modules = (
        getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values())
    )
    found = {
        Path(file) for file in modules if isinstance(file, str) and not file.startswith(installed)
    }
    root = session.config.rootpath
    names = ["conftest.py", *(name for name, _ in CONFIGURATIONS)]
    for argument in session.config.args:
        path = Path(argument.partition("::")[0]).absolute()
        above = [directory for directory in path.parents if root in (directory, *directory.parents)]
        found.update([path], (directory / name for directory in above for name in names))
        found.update(Path(directory) for directory, _, _ in os.walk(path))
    if session.config.inipath:
        found.add(session.config.inipath)
    # Proctor's own directories change at every run.
    return [str(path) for path in found if HOME.parent.parent not in (path, *path.parents)]


class Reporter:
    def __init__(self, selection: str) -> None:
        self.pid = os.getpid()
        self.reports: dict[str, list[pytest.TestReport]] = {}
        self.wanted: set[str] = set()
        if os.path.isfile(selection):
            self.wanted = {
                case["key"] for case in json.loads(Path(selection).read_bytes())["cases"]
            }
        elif selection != "all" and "/" not in selection:
            self.wanted = {selection}

    def wants(self, nodeid: str) -> bool:
        return not self.wanted or key(nodeid) in self.wanted

    def emit(self, event: str, **fields: object) -> None:
        # A case that forks may let its child run on through the session.
        if os.getpid() == self.pid:
            emit(event, **fields)

    def result(self, nodeid: str, outcome: str, summary: str = "", detail: str = "") -> None:
        self.emit(
            "result", id=nodeid, key=key(nodeid), outcome=outcome, summary=summary, detail=detail
        )

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self.result(report.nodeid, "uncollectable", summarise(report))
        elif report.skipped and self.wants(report.nodeid):
            self.result(report.nodeid, "skipped", summarise(report))

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        items[:] = [item for item in items if self.wants(item.nodeid)]

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        cases = [{"id": item.nodeid, "key": key(item.nodeid)} for item in session.items]
        self.emit(
            "collected",
            cases=cases,
            sources=sources(session) if session.config.option.collectonly else [],
        )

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
            self.result(nodeid, "failed", phase + summarise(failed[0]), detail(reports))
        elif skipped:
            self.result(nodeid, "skipped", summarise(skipped[0]), detail(reports))
        elif any(report.when == "call" and report.passed for report in own):
            self.result(nodeid, "passed", detail=detail(reports))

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


def overlook_bom(file: Path) -> None:
    """pytest refuses a configuration file that begins with one. It has to parse a copy, and yet
    take the paths in it from where the original is, and no option does that."""
    content = file.read_bytes()
    if content.startswith(b"\xef\xbb\xbf"):
        from _pytest.config import findpaths

        copy, load = HOME / file.name, findpaths.load_config_dict_from_file
        copy.write_bytes(content[3:])
        findpaths.load_config_dict_from_file = lambda filepath: load(
            copy if filepath.resolve() == file.resolve() else filepath
        )


def main(source_dir: str, selection: str, *words: str) -> int:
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

    # A case's id is its path from the root, and files outside the root would all have none.
    root = os.path.commonpath(
        [source_dir, *(os.path.normpath(path.partition("::")[0]) for path in paths)]
    )
    options = [f"--rootdir={root}", "-o", f"cache_dir={HOME / 'pytest-cache'}"]
    found = configuration(paths or [source_dir])
    if found is not None:
        overlook_bom(found)
        options += ["-c", str(found), f"--confcutdir={found.parent}"]
    return int(pytest.main([*options, *paths, *arguments], plugins=[Reporter(selection)]))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
