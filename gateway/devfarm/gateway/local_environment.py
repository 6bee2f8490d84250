"""Finds the packages that the user has already installed for a repository."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

from devfarm.core.environments.toolchains import refuse_toolchain_around
from devfarm.core.git import Git, GitError
from devfarm.core.settings import load_settings
from devfarm.v1.environment_pb2 import Environment

_USUAL_NAMES = (".venv", "venv", "env", ".env", ".virtualenv")
_VARIABLES = ("UV_PROJECT_ENVIRONMENT", "VIRTUAL_ENV")


def local_environment(root: Path) -> Environment:
    checkouts = list(dict.fromkeys([root, _main_checkout(root)]))
    for toolchain in load_settings().toolchains:
        refuse_toolchain_around(toolchain, *checkouts)
    venvs = (each for each in _venv_folders(checkouts) if (each / "pyvenv.cfg").is_file())
    modules = (each for checkout in checkouts if (each := checkout / "node_modules").is_dir())
    return Environment(
        virtual_environment=_first_untracked(venvs, checkouts),
        node_modules=_first_untracked(modules, checkouts),
    )


def _main_checkout(root: Path) -> Path:
    """A linked worktree often has no packages of its own."""
    common = root / Git(root).line("rev-parse", "--git-common-dir")
    return common.resolve().parent if common.name == ".git" else root


def _venv_folders(checkouts: list[Path]) -> Iterator[Path]:
    root, *others = checkouts
    yield from (root / name for name in _USUAL_NAMES)
    for variable in filter(os.environ.get, _VARIABLES):
        folder = root / os.environ[variable]
        if folder.resolve() != Path(sys.prefix).resolve() or _is_of_project(folder, checkouts):
            yield folder
    yield from (checkout / name for checkout in others for name in _USUAL_NAMES)


def _is_of_project(venv: Path, checkouts: list[Path]) -> bool:
    origins = [each.read_bytes() for each in venv.glob("lib/*/site-packages/*/direct_url.json")]
    return any(
        venv.is_relative_to(checkout)
        or any(f'"{checkout.as_uri()}"'.encode() in origin for origin in origins)
        for checkout in checkouts
    )


def _first_untracked(folders: Iterator[Path], checkouts: list[Path]) -> str:
    """What a clone brought along, be it only a link, is not the user's own choice."""
    for folder in folders:
        real = folder.resolve()
        is_tracked = any(_tracks(each, path) for each in checkouts for path in (folder, real))
        holds_checkout = any(each.is_relative_to(real) for each in checkouts)
        if not is_tracked and not holds_checkout and str(real).isprintable():
            return str(real)
    return ""


def _tracks(checkout: Path, path: Path) -> bool:
    if not path.is_relative_to(checkout):
        return False
    try:
        return bool(Git(checkout).run("ls-files", "--", f":(literal){path.relative_to(checkout)}"))
    except GitError:
        return True
