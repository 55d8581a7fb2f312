"""DISCOVER_CASES beside a pytest process for each case, and COMPARE beside cmp."""

from __future__ import annotations

import json
import shutil
from pathlib import Path

from measure import Command, medians, report, run, spec

PROJECT = """cmake_minimum_required(VERSION 3.21)
project(bench NONE)
enable_testing()
find_package(Proctor REQUIRED)
proctor_add_execute_test(t COMMAND true)
proctor_add_validate_test(t TEST_PATHS cases.py DISCOVER_CASES)
"""


def discovered(cases: int) -> Command:
    """Returns the ctest command, after a first listing has discovered the cases."""
    source = Path(f"cases-{cases}")
    source.mkdir()
    (source / "CMakeLists.txt").write_text(PROJECT)
    (source / "cases.py").write_text("".join(f"def test_{n}(): pass\n" for n in range(cases)))
    run(["cmake", "-G", "Ninja", "-S", source, "-B", f"{source}-build"])
    run(["ctest", "--test-dir", f"{source}-build", "-N"])
    return ["ctest", "--test-dir", f"{source}-build"]


def plain(commands: list[str], name: str) -> Command:
    Path(name).mkdir()
    tests = (f"add_test(t{index} {command})\n" for index, command in enumerate(commands))
    Path(name, "CTestTestfile.cmake").write_text("".join(tests))
    return ["ctest", "--test-dir", name]


def discovery() -> None:
    shared = discovered(50)
    pytest = f"{shutil.which('python3')} -m pytest {Path('cases-50/cases.py').absolute()}"
    ours, theirs = medians(3, shared, plain([f"{pytest}::test_{n}" for n in range(50)], "each"))
    print(
        f"50 cases: {theirs / ours:.1f} times faster than a process each ({ours:.2f} s, {theirs:.2f} s)"
    )
    for cases in (500, 5000):
        ours, floor = medians(1, discovered(cases), plain(["/bin/true"] * cases, f"true-{cases}"))
        print(
            f"{cases} cases: {ours / cases * 1e3:.2f} ms a case; plain add_test of true takes {floor / cases * 1e3:.2f} ms"
        )


def compare() -> None:
    def write(name: str, megabytes: int, word: str, ending: str = "\n") -> str:
        with open(name, "w", newline="") as file:
            file.writelines(
                f"{word} {n:>32} {n * 0.37:>12.3f}{ending}" for n in range(megabytes * 20_000)
            )
        return name

    def peak(name: str) -> float:
        return (
            float(json.loads(Path(f"{name}.proctor/result.json").read_text())["peak_memory_bytes"])
            / 1e6
        )

    actual = write("actual", 100, "one")
    for name, reference in (
        ("equal", write("same", 100, "one")),
        ("crlf", write("dos", 100, "one", "\r\n")),
    ):
        ours, theirs = medians(7, spec(name, compare=[actual, reference]), ["cmp", actual, "same"])
        report(f"100 MB, {name}, in {peak(name):.0f} MB", ours, "cmp", theirs)

    # The slowest case: every line differs, and has to be parsed to find that it is close enough.
    def close(size: int) -> Command:
        files = [write(f"a{size}", size, "1.01"), write(f"b{size}", size, "1.02")]
        return spec(f"close{size}", compare=files, relative_tolerance=0.1)

    small, large = medians(3, close(10), close(100))
    report("100 MB, close throughout", large, "10 MB", small)
    differing = run(spec("other", compare=[actual, write("other", 100, "two")]), status=1)
    print(f"100 MB, different throughout: {differing * 1e3:.0f} ms")
