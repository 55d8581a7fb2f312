"""What Proctor costs a plain test: to start it, to read its output, to wait, and to configure it."""

from __future__ import annotations

import shutil
from pathlib import Path

from measure import Command, medians, report, run, spec

HEAD = """cmake_minimum_required(VERSION 3.21)
project(bench NONE)
enable_testing()
find_package(Proctor REQUIRED)
add_executable(app IMPORTED)
set_target_properties(app PROPERTIES IMPORTED_LOCATION /bin/echo)
proctor_add_environment(preset ENVIRONMENT LEVEL=info)
"""
PATTERNS = "PASS_REGULAR_EXPRESSION done FAIL_REGULAR_EXPRESSION ERROR"
OURS = f"proctor_add_execute_test(t${{n}} COMMAND /bin/echo done {PATTERNS})"
PLAIN = f"add_test(NAME t${{n}} COMMAND {{}})\nset_tests_properties(t${{n}} PROPERTIES {PATTERNS})"
OURS_FULL = """proctor_add_execute_test(t${n} COMMAND app --case ${n} PRESETS preset
  ENVIRONMENT CASE=${n} OUT=<OUTPUT_DIR>/out OUTPUTS <OUTPUT_DIR>/out
  PASS_REGULAR_EXPRESSION "case ${n}" LABELS fast TIMEOUT 45)"""
PLAIN_FULL = """add_test(NAME t${n} COMMAND app --case ${n})
set_tests_properties(t${n} PROPERTIES ENVIRONMENT "LEVEL=info;CASE=${n};OUT=t${n}/out"
  PASS_REGULAR_EXPRESSION "case ${n}" LABELS fast TIMEOUT 45)"""
OURS_PAIR = """proctor_add_execute_test(t${n} COMMAND app ${n})
proctor_add_validate_test(t${n} COMMAND app <LOG>)"""
PLAIN_PAIR = """add_test(NAME t${n} COMMAND app ${n})
set_tests_properties(t${n} PROPERTIES FIXTURES_SETUP t${n})
add_test(NAME t${n}.validate COMMAND app t${n}.log)
set_tests_properties(t${n}.validate PROPERTIES FIXTURES_REQUIRED t${n})"""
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
        7, *(["ctest", "-j2", "--test-dir", f"{name}/build"] for name in suites)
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
        properties = f'PASS_REGULAR_EXPRESSION "{good}" FAIL_REGULAR_EXPRESSION "{bad}"'
        Path("CTestTestfile.cmake").write_text(
            f"add_test(t {shutil.which('cat')} gigabyte)\nset_tests_properties(t PROPERTIES {properties})"
        )
        peers: dict[str, Command] = {
            "a pipe to a file": ["sh", "-c", "cat gigabyte | cat >copy"],
            "a pipe to /dev/null": ["sh", "-c", "cat gigabyte | cat >/dev/null"],
            "plain CTest": ["ctest"],
        }
        written = ["copy", f"{name}.proctor", "Testing"]
        ours, *theirs = medians(3, command, *peers.values(), fresh=written)
        for peer, time in zip(peers, theirs):
            report(f"1 GB, {name} patterns", ours, peer, time)

    weigh = "cat gigabyte; grep VmHWM /proc/$PPID/status >peak"
    run(spec("weigh", command=["sh", "-c", weigh], fail_regular_expression=["ERROR"]))
    print(f"1 GB: Proctor takes {int(Path('peak').read_text().split()[1]) / 1e3:.1f} MB")


def idle() -> None:
    count = "grep ^voluntary /proc/$PPID/status"
    run(spec("idle", command=["sh", "-c", f"sleep 0.2; a=$({count}); sleep 3; echo $a $({count})"]))
    _, before, _, after = Path("idle.proctor/output.log").read_text().split()
    print(f"3 s of silence: {int(after) - int(before)} wake-ups")


def configure() -> None:
    shapes = {
        "trivial tests": (OURS, plain("/bin/echo done")),
        "tests of a target": (OURS_FULL, PLAIN_FULL),
        "pairs": (OURS_PAIR, PLAIN_PAIR),
    }
    for number, (shape, (ours, theirs)) in enumerate(shapes.items()):
        for tests in (1000, 10_000):
            names = [f"{side}{number}-{tests}" for side in "op"]
            commands = [project(name, tests, calls) for name, calls in zip(names, (ours, theirs))]
            # Into a new tree each time: just after a big one is removed, ext4 is slow to make files.
            anew: list[Command] = [
                ["sh", "-c", 'exec "$@"-$$', "sh", *command] for command in commands
            ]
            times = medians(5 if number == 0 else 3, *anew)
            report(f"configuring {tests} {shape}", times[0], "plain add_test", times[1])
