"""Fetches a release's source, and Python packages, with each registry's ordinary client."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

_PIP = (sys.executable, "-m", "pip", "--quiet")


def fetch_source(registry: str, name: str, version: str, destination: Path) -> None:
    fetch = {"pypi": _from_pypi, "npm": _from_npm, "debian": _from_debian}[registry]
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copytree(fetch(name, version, Path(scratch)), destination)


def make_virtual_environment(project: Path, *requirements: str) -> None:
    venv = project / ".venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    install = ["--python", venv / "bin/python", "install", *requirements]
    subprocess.run([*_PIP, *install], cwd=project, check=True)


def _from_pypi(name: str, version: str, scratch: Path) -> Path:
    source = ["--no-deps", "--no-binary", name, f"{name}=={version}"]
    subprocess.run([*_PIP, "download", "--dest", scratch, *source], check=True)
    return _unpacked(scratch)


def _from_npm(name: str, version: str, scratch: Path) -> Path:
    pack = ["npm", "pack", "--loglevel=error", f"{name}@{version}"]
    subprocess.run(pack, cwd=scratch, check=True, stdout=subprocess.DEVNULL)
    return _unpacked(scratch)


def _from_debian(name: str, version: str, scratch: Path) -> Path:
    """A `-dev` package of Go or Rust, which holds the upstream source with its tests."""
    subprocess.run(["apt-get", "-qq", "download", f"{name}={version}"], cwd=scratch, check=True)
    subprocess.run(["dpkg-deb", "--extract", *scratch.glob("*.deb"), scratch], check=True)
    marks = [*scratch.rglob("Cargo.toml"), *scratch.rglob("*.go")]
    return min(marks, key=lambda path: len(path.parts)).parent


def _unpacked(scratch: Path) -> Path:
    shutil.unpack_archive(next(scratch.iterdir()), scratch, filter="data")
    return next(path for path in scratch.iterdir() if path.is_dir())
