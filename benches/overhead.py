"""What Proctor costs a plain test: to start it, to read its output, and to wait."""

from __future__ import annotations

import shutil
from pathlib import Path

from measure import medians, report, run, spec

from configure import PATTERNS, SHAPES, plain, project

SHIM = "exec timeout 60 /bin/echo done"


def start() -> None:
    patterns = {"pass_regular_expression": ["done"], "fail_regular_expression": ["ERROR"]}
    one = spec("one", command=["/bin/echo", "done"], **patterns)
    ours, shim, timeout = medians(500, one, ["bash", "-c", SHIM], SHIM.split()[1:])
    report("one test", ours, "the shim", shim)
    report("one test", ours, "timeout", timeout)

    suites = {
        "ours": SHAPES["trivial"][0],
        "shim": plain("t${n}", f'bash -c "{SHIM}"', PATTERNS),
        "plain": SHAPES["trivial"][1],
    }
    for name, calls in suites.items():
        run(project(name, calls, 1000))
    ours, shim, bare = medians(
        7, *(["ctest", "-j2", "--test-dir", f"{name}/build"] for name in suites)
    )
    report("1,000 tests", ours, "the shim", shim)
    report("1,000 tests", ours, "plain add_test", bare)


def output() -> None:
    with open("gigabyte", "w") as file:
        block = "".join(f"step {n:>6}: the residual is {1 / (n + 3):.12f}\n" for n in range(25_000))
        for phase in range(10):
            file.writelines(block for _ in range(10**8 // len(block)))
            file.write(f"phase {phase} ended\n")
        file.write("all done\n")
    pairs = {"literal": ("all done", "ERROR"), "spanning": ("step.*done", "[A-Z][A-Z]+[0-9]")}
    kinds: dict[str, dict[str, object]] = {
        name: {"pass_regular_expression": [good], "fail_regular_expression": [bad]}
        for name, (good, bad) in pairs.items()
    }
    # Every line matches the measurement.
    kinds["ordered"] = {
        "require_in_order": [f"phase {phase} +ended" for phase in range(10)],
        "measurements": [{"name": "residual", "regular_expression": "residual is ([0-9.]+)"}],
    }
    for name, checks in kinds.items():
        command = spec(name, command=["cat", "gigabyte"], timeout=0, **checks)
        written = ["copy", f"{name}.proctor", "Testing"]
        ours, pipe = medians(15, command, ["sh", "-c", "cat gigabyte | cat >copy"], fresh=written)
        report(f"1 GB, {name} patterns", ours, "a pipe to a file", pipe)
        if name in pairs:
            properties = 'PASS_REGULAR_EXPRESSION "{}" FAIL_REGULAR_EXPRESSION "{}"'.format(
                *pairs[name]
            )
            Path("CTestTestfile.cmake").write_text(
                f"add_test(t {shutil.which('cat')} gigabyte)\nset_tests_properties(t PROPERTIES {properties})"
            )
            report(
                f"1 GB, {name} patterns", ours, "plain CTest", *medians(1, ["ctest"], fresh=written)
            )
        weigh = "cat gigabyte; grep VmHWM /proc/$PPID/status >peak"
        run(spec(name, command=["sh", "-c", weigh], **checks))
        print(f"1 GB, {name} patterns: {int(Path('peak').read_text().split()[1]) / 1e3:.1f} MB")


def idle() -> None:
    count = "grep ^voluntary /proc/$PPID/status"
    run(spec("idle", command=["sh", "-c", f"sleep 0.2; a=$({count}); sleep 3; echo $a $({count})"]))
    _, before, _, after = Path("idle.proctor/output.log").read_text().split()
    print(f"3 s of silence: {int(after) - int(before)} wake-ups")
