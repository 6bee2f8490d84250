"""The machine's compilers and interpreters, and those that the user lends by a setting."""

import os
import subprocess
from collections.abc import Sequence
from pathlib import Path

from devfarm.core.errors import CannotRunError
from devfarm.core.home import home
from devfarm.core.workbench.runtime import Runtime


def toolchains_runtime(settings: Sequence[Path]) -> Runtime:
    folders = tuple(folder.expanduser() for folder in settings)
    for folder in folders:
        if not (folder.is_absolute() and folder.is_dir()):
            raise CannotRunError(
                f"bad setting toolchains: {folder} is not the full path of a folder"
            )
        refuse_toolchain_around(folder, Path.home(), home())
    return Runtime(tuple(folder / "bin" for folder in folders), folders)


def refuse_toolchain_around(folder: Path, *private: Path) -> None:
    for each in private:
        if each.resolve().is_relative_to(folder.expanduser().resolve()):
            raise CannotRunError(
                f"bad setting toolchains: {folder} would show {each} to generated code; "
                "name a narrower folder"
            )


def answer_of(program: str | None, *arguments: str) -> str:
    """Outside any project, whose files could name another toolchain. Empty if it fails."""
    if not program:
        return ""
    no_downloads = os.environ | {"GOTOOLCHAIN": "local", "RUSTUP_AUTO_INSTALL": "0"}
    asked = subprocess.run([program, *arguments], capture_output=True, cwd="/", env=no_downloads)
    return "" if asked.returncode else os.fsdecode(asked.stdout)
