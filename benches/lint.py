"""proctor lint on all of CMake's own modules."""

from __future__ import annotations

import shutil
from pathlib import Path

from measure import run


def main() -> None:
    cmake = Path(str(shutil.which("cmake"))).resolve()
    modules = next(cmake.parent.parent.glob("share/cmake-*/Modules"))
    files = sorted(modules.rglob("*.cmake"))
    ours, reading = run(["proctor", "lint", modules]), run(["cat", *files])
    print(f"{len(files)} modules: {ours:.2f} s, {ours / reading:.1f} x cat")
