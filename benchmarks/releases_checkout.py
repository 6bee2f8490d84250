"""A release as its developer would have it: a git repository with its packages installed."""

import json
import os
import shutil
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from benchmarks.journal import FOLDER
from benchmarks.registries import fetch_source, make_virtual_environment
from benchmarks.releases_list import Release
from devfarm.core.programs import ensure_program
from tests.farm import Repo

_IGNORED = {
    "pypi": [".venv/", "__pycache__/", "*.egg-info/", "/PKG-INFO", ".coverage", ".pytest_cache/"],
    "npm": ["node_modules/", "coverage/", ".nyc_output/"],
    "debian": ["/target/", "/Cargo.lock", "/.cargo-checksum.json", "/.cargo_vcs_info.json"],
}
# npm's tarballs hold no lock file, so a date pins their dependencies.
_NPM_INSTALL = ("npm", "install", "--before=2025-08-01", "--ignore-scripts", "--no-package-lock")
_QUIETLY = ("--no-audit", "--no-fund", "--loglevel=error")


@dataclass(frozen=True)
class Ran:
    # None if it was stopped at the time limit.
    status: int | None
    output: str
    seconds: float


def toolchain(release: Release) -> Path | None:
    """The folder of a compiler that the release needs, with the programs in its `bin`."""
    if release.suffix == ".go":
        ask = [shutil.which("go") or str(ensure_program("go", "go-nocgo")), "env", "GOROOT"]
    elif release.suffix == ".rs":
        ask = ["rustc", "--print", "sysroot"]
    else:
        return None
    return Path(subprocess.check_output(ask, text=True).strip())


def _kill_group(leader: int) -> None:
    with suppress(ProcessLookupError):
        os.killpg(leader, signal.SIGKILL)


class Checkout:
    def __init__(self, release: Release) -> None:
        """Fetches and installs the release, unless that was done before."""
        self.release = release
        self.folder = FOLDER.resolve() / "releases" / release.name
        self.path = self.folder / "repository"
        record = self.folder / "installed.json"
        recipe = [release.version, release.packages, release.generated, release.supplied]
        installed = json.loads(record.read_text()) if record.exists() else {}
        if installed.get("recipe") != recipe:
            self._install()
        elif installed["path"] != str(self.path):
            self._repair_paths(installed["path"])
        record.write_text(json.dumps({"recipe": recipe, "path": str(self.path)}))
        self.repo = Repo(self.path)
        self._environment = self._developers_environment()
        self._restore()

    def run(self, command: str, limit: float = 300) -> Ran:
        with tempfile.TemporaryFile("w+", errors="replace") as output:
            began = time.monotonic()
            process = subprocess.Popen(
                command,
                shell=True,
                cwd=self.path,
                env=self._environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
            # Not `wait(limit)`, which polls and so adds to the time.
            alarm = threading.Timer(limit, _kill_group, [process.pid])
            alarm.start()
            try:
                status = process.wait()
                seconds = time.monotonic() - began
            finally:
                alarm.cancel()
                _kill_group(process.pid)
            output.seek(0)
            return Ran(status if seconds < limit else None, output.read(), seconds)

    def read(self, name: str) -> str:
        return (self.path / name).read_bytes().decode()

    @contextmanager
    def changed(self, files: dict[str, str]) -> Iterator[None]:
        try:
            self.repo.write(files)
            self._drop_bytecode()
            yield
        finally:
            self._restore()

    def _restore(self) -> None:
        self._drop_bytecode()
        self.repo.git("reset", "--quiet", "--hard")
        self.repo.git("clean", "--quiet", "--force", "-d")

    def _drop_bytecode(self) -> None:
        """Python takes a file of the same size, written in the same second, for unchanged."""
        for name in self.repo.git("diff", "--name-only").splitlines():
            source = self.path / name
            for stale in source.parent.glob(f"__pycache__/{source.stem}.*"):
                stale.unlink()

    def _developers_environment(self) -> dict[str, str]:
        # Without PYTHONDONTWRITEBYTECODE, which would slow the command that the farm is timed by.
        kept = {k: v for k, v in os.environ.items() if not k.startswith(("PYTHON", "PYTEST"))}
        folders = [self.path / ".venv/bin", self.path / "node_modules/.bin"]
        if compiler := toolchain(self.release):
            folders.append(compiler / "bin")
        return kept | {"PATH": os.pathsep.join([*map(str, folders), os.environ["PATH"]])}

    def _install(self) -> None:
        release = self.release
        shutil.rmtree(self.folder, ignore_errors=True)
        fetch_source(release.registry, release.package or release.name, release.version, self.path)
        # Or pytest, in a release with no settings, would look upwards and find devfarm's.
        (self.folder / "pytest.ini").touch()
        repo = Repo(self.path)
        repo.write(release.supplied)
        with (self.path / ".gitignore").open("a") as ignored:
            print("", *_IGNORED[release.registry], *release.generated, sep="\n", file=ignored)
        if release.registry == "npm":
            more = ["--save-dev", *release.packages] if release.packages else []
            subprocess.run([*_NPM_INSTALL, *_QUIETLY, *more], cwd=self.path, check=True)
        repo.git("add", "--all")
        repo.git("commit", "--quiet", "--message", f"Release {release.version}")
        if release.registry == "pypi":
            # Some builds read their version from the tag.
            repo.git("tag", release.version)
            make_virtual_environment(self.path, "--editable", ".", *release.packages)

    def _repair_paths(self, former: str) -> None:
        """A virtual environment names its own place, and that of an editable project."""
        packages = "lib/*/site-packages"
        patterns = ("bin/*", f"{packages}/*.pth", f"{packages}/__editable__*.py")
        for pattern in (*patterns, f"{packages}/*/direct_url.json"):
            for path in (self.path / ".venv").glob(pattern):
                if path.is_file() and not path.is_symlink():
                    path.write_bytes(path.read_bytes().replace(former.encode(), bytes(self.path)))
        # pytest's bytecode holds the path of each test.
        for cache in list(self.path.rglob("__pycache__")):
            if ".venv" not in cache.relative_to(self.path).parts:
                shutil.rmtree(cache)
