"""Runs the named benchmarks, or all of them, each in a directory of its own."""

import os
import sys
import tempfile

import lint
import matrix
import ranks
import validation

BENCHMARKS = {
    "ranks": ranks.main,
    "discovery": validation.discovery,
    "compare": validation.compare,
    "matrix": matrix.main, "lint": lint.main,
}

for name in sys.argv[1:] or BENCHMARKS:
    if name not in BENCHMARKS:
        sys.exit(f"unknown benchmark {name}; known: {', '.join(BENCHMARKS)}")
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(directory)
        BENCHMARKS[name]()
        os.chdir("/")
