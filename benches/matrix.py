"""The time to configure a matrix, by its size."""

from __future__ import annotations

from pathlib import Path

from measure import run

PROJECT = """cmake_minimum_required(VERSION 3.21)
project(bench NONE)
enable_testing()
find_package(Proctor REQUIRED)
proctor_add_execute_test(t MATRIX a={} b={} COMMAND echo <MATRIX:a> <MATRIX:b>)
"""


def main() -> None:
    for size in (10, 100):
        source = Path(str(size))
        source.mkdir()
        axes = (",".join(map(str, range(length))) for length in (size, 100))
        (source / "CMakeLists.txt").write_text(PROJECT.format(*axes))
        seconds = run(["cmake", "-G", "Ninja", "-S", source, "-B", f"{source}-build"])
        print(f"{size * 100} variants: {seconds / size * 10:.2f} ms a variant")
