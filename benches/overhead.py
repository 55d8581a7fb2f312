"""What Proctor costs a plain test: to start it, to read its output, to wait, and to configure it."""

from __future__ import annotations

import shutil
from pathlib import Path

from measure import Command, medians, report, run, spec

HEAD = """cmake_minimum_required(VERSION 3.21)
project(bench NONE)
enable_testing()
find_package(Proctor REQUIRED)
"""
PATTERNS = "PASS_REGULAR_EXPRESSION done FAIL_REGULAR_EXPRESSION ERROR"
OURS = f"proctor_add_execute_test(t${{n}} COMMAND /bin/echo done {PATTERNS})"
PLAIN = f"add_test(NAME t${{n}} COMMAND {{}})\nset_tests_properties(t${{n}} PROPERTIES {PATTERNS})"
SHIM = "exec timeout 60 /bin/echo done"


def project(name: str, tests: int, calls: str) -> Command:
    """Returns the command that configures it."""
    Path(name).mkdir()
    Path(name, "CMakeLists.txt").write_text(
        f"{HEAD}foreach(n RANGE 1 {tests})\n{calls}\nendforeach()\n"
    )
    return ["cmake", "-G", "Ninja", "-S", name, "-B", f"{name}/build"]


def plain(command: str) -> str:
    return PLAIN.replace("{}", command)


def start() -> None:
    patterns = {"pass_regular_expression": ["done"], "fail_regular_expression": ["ERROR"]}
    one = spec("one", command=["/bin/echo", "done"], **patterns)
    ours, shim, timeout = medians(500, one, ["bash", "-c", SHIM], SHIM.split()[1:])
    report("one test", ours, "the shim", shim)
    report("one test", ours, "timeout", timeout)

    suites = {"ours": OURS, "shim": plain(f'bash -c "{SHIM}"'), "plain": plain("/bin/echo done")}
    for name, calls in suites.items():
        run(project(name, 1000, calls))
    ours, shim, bare = medians(
        3, *(["ctest", "-j2", "--test-dir", f"{name}/build"] for name in suites)
    )
    report("1,000 tests", ours, "the shim", shim)
    report("1,000 tests", ours, "plain add_test", bare)


def output() -> None:
    with open("gigabyte", "w") as file:
        block = "".join(f"step {n:>6}: the residual is {1 / (n + 3):.12f}\n" for n in range(25_000))
        file.writelines(block for _ in range(10**9 // len(block)))
        file.write("all done\n")
    kinds = {"literal": ("all done", "ERROR"), "spanning": ("step.*done", "[A-Z][A-Z]+[0-9]")}
    for name, (good, bad) in kinds.items():
        patterns = {"pass_regular_expression": [good], "fail_regular_expression": [bad]}
        command = spec(name, command=["cat", "gigabyte"], timeout=0, **patterns)
        ours, pipe = medians(3, command, ["sh", "-c", "cat gigabyte | cat >copy"])
        report(f"1 GB, {name} patterns", ours, "a pipe to a file", pipe)
        properties = f'PASS_REGULAR_EXPRESSION "{good}" FAIL_REGULAR_EXPRESSION "{bad}"'
        Path("CTestTestfile.cmake").write_text(
            f"add_test(t {shutil.which('cat')} gigabyte)\nset_tests_properties(t PROPERTIES {properties})"
        )
        report(f"1 GB, {name} patterns", ours, "plain CTest", run(["ctest"]))
        shutil.rmtree(f"{name}.proctor")

    weigh = "cat gigabyte; grep VmHWM /proc/$PPID/status >peak"
    run(spec("weigh", command=["sh", "-c", weigh], fail_regular_expression=["ERROR"]))
    print(f"1 GB: Proctor takes {int(Path('peak').read_text().split()[1]) / 1e3:.1f} MB")


def idle() -> None:
    count = "grep ^voluntary /proc/$PPID/status"
    run(spec("idle", command=["sh", "-c", f"sleep 0.2; a=$({count}); sleep 3; echo $a $({count})"]))
    _, before, _, after = Path("idle.proctor/output.log").read_text().split()
    print(f"3 s of silence: {int(after) - int(before)} wake-ups")


def configure() -> None:
    for tests in (1000, 10_000):
        ours, bare = medians(
            1,
            project(f"o{tests}", tests, OURS),
            project(f"p{tests}", tests, plain("/bin/echo done")),
        )
        report(f"configuring {tests} tests", ours, "plain add_test", bare)
