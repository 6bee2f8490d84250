"""Programs from conda-forge, installed into the user's cache folder without root."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import platformdirs

from devfarm.core.errors import CannotRunError


def cache_folder() -> Path:
    return platformdirs.user_cache_path("devfarm")


def installed_program(name: str) -> Path | None:
    prefix = _prefix(name)
    return prefix / "bin" / name if (prefix / ".complete").exists() else None


def ensure_program(name: str, package: str) -> Path:
    """Returns the program's path, installing `package` (a conda match spec) the first time."""
    if program := installed_program(name):
        return program
    from filelock import FileLock

    prefix = _prefix(name)
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(prefix.with_suffix(".lock")):
        if not installed_program(name):
            # In a thread of its own, since the caller may already be in an event loop.
            with ThreadPoolExecutor(1) as thread:
                thread.submit(asyncio.run, _install(package, prefix)).result()
            (prefix / ".complete").touch()
    return prefix / "bin" / name


def _prefix(name: str) -> Path:
    return cache_folder() / "programs" / name


async def _install(package: str, prefix: Path) -> None:
    import rattler

    downloads = cache_folder() / "conda"
    try:
        records = await rattler.solve(
            ["conda-forge"],
            [package],
            gateway=rattler.Gateway(cache_dir=downloads / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, downloads / "packages", show_progress=False)
    except Exception as error:  # rattler's exceptions share no base class
        cause = str(error).strip().partition("\n")[0]
        raise CannotRunError(
            f"could not install {package} from conda-forge ({cause}); "
            "check the network, or install it yourself"
        ) from error
