"""The time to configure tests of several shapes, beside plain add_test with the same settings."""

from __future__ import annotations

from pathlib import Path

from measure import Command, medians, report

HEAD = """cmake_minimum_required(VERSION 3.21)
project(bench NONE)
enable_testing()
add_executable(app IMPORTED)
set_target_properties(app PROPERTIES IMPORTED_LOCATION /bin/echo)
"""
PROCTOR = """find_package(Proctor REQUIRED)
proctor_add_environment(preset ENVIRONMENT LEVEL=info)
"""
PATTERNS = "PASS_REGULAR_EXPRESSION done FAIL_REGULAR_EXPRESSION ERROR"


def plain(name: str, command: str, properties: str = "") -> str:
    setting = f"set_tests_properties({name} PROPERTIES {properties})\n" if properties else ""
    return f"add_test(NAME {name} COMMAND {command})\n{setting}"


def ours(command: str, keywords: str = "") -> str:
    return f"proctor_add_execute_test(t${{n}} COMMAND {command} {keywords})\n"


def alike(command: str, settings: str) -> tuple[str, str]:
    return ours(command, settings), plain("t${n}", command, settings)


def pair(required: str) -> tuple[str, str]:
    keywords = f"FIXTURES_REQUIRED {required}" if "$<" in required else ""
    return (
        ours("app ${n}", "OUTPUTS t${n}.out")
        + f"proctor_add_validate_test(t${{n}} COMMAND app t${{n}}.out {keywords})\n",
        plain("t${n}", "app ${n}", "FIXTURES_SETUP t${n}")
        + plain("t${n}.validate", "app t${n}.out", f"FIXTURES_REQUIRED {required}"),
    )


# Proctor's calls and the plain ones, for one value of n.
SHAPES = {
    "trivial": alike("/bin/echo done", PATTERNS),
    "own program": alike("program${n} done", PATTERNS),
    "own fail pattern": alike("/bin/echo done", 'FAIL_REGULAR_EXPRESSION "error ${n}[a-z]+"'),
    "own output": (
        ours("/bin/echo done", f"{PATTERNS} OUTPUTS t${{n}}.out"),
        plain("t${n}", "/bin/echo done", PATTERNS),
    ),
    "six keywords": (
        ours(
            "app --case ${n}",
            """PRESETS preset ENVIRONMENT CASE=${n} OUT=<OUTPUT_DIR>/out OUTPUTS <OUTPUT_DIR>/out
            PASS_REGULAR_EXPRESSION "case ${n}" LABELS fast TIMEOUT 45""",
        ),
        plain(
            "t${n}",
            "app --case ${n}",
            """ENVIRONMENT "LEVEL=info;CASE=${n};OUT=t${n}/out"
            PASS_REGULAR_EXPRESSION "case ${n}" LABELS fast TIMEOUT 45""",
        ),
    ),
    "pairs": pair("t${n}"),
    "pairs, with an expression": pair("$<1:t${n}>"),
}


def project(name: str, calls: str, count: int, directories: int = 1) -> Command:
    """Returns the command that configures `count` times the calls."""
    head = HEAD + (PROCTOR if "proctor_" in calls else "")
    share = count // directories
    loops = [
        f"foreach(n RANGE {first} {first + share - 1})\n{calls}endforeach()\n"
        for first in range(0, count, share)
    ]
    Path(name).mkdir()
    if directories > 1:
        for number, loop in enumerate(loops):
            Path(name, f"d{number}").mkdir()
            Path(name, f"d{number}", "CMakeLists.txt").write_text(loop)
        loops = [f"add_subdirectory(d{number})\n" for number in range(directories)]
    Path(name, "CMakeLists.txt").write_text(head + "".join(loops))
    return ["cmake", "-G", "Ninja", "-S", name, "-B", f"{name}/build"]


def main() -> None:
    for number, (shape, sides) in enumerate(SHAPES.items()):
        for tests, directories in ((1000, 1), (10_000, 1), (10_000, 500)):
            count = tests // sides[1].count("add_test")
            commands = [
                project(f"{side}-{number}-{tests}-{directories}", calls, count, directories)
                for side, calls in enumerate(sides)
            ]
            # Into a new tree each time: just after a big one is removed, ext4 is slow to make files.
            anew: list[Command] = [
                ["sh", "-c", 'exec "$@"-$$', "sh", *command] for command in commands
            ]
            times = medians(3, *anew)
            what = f"{tests} tests in {directories} directories, {shape}"
            report(what, times[0], "plain add_test", times[1])
