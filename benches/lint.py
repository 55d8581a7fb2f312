"""proctor lint on all of CMake's own modules."""

from __future__ import annotations

import shutil
from pathlib import Path

from measure import medians


def main() -> None:
    cmake = Path(str(shutil.which("cmake"))).resolve()
    modules = next(cmake.parent.parent.glob("share/cmake-*/Modules"))
    files = sorted(modules.rglob("*.cmake"))
    ours, reading = medians(5, ["proctor", "lint", modules], ["cat", *files])
    print(f"{len(files)} modules: {ours:.2f} s, {ours / reading:.1f} x cat")
