"""Runs pip, npm or a project's set-up command, in the only sandbox that has a network."""

import re
import shlex
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from devfarm.core.errors import CannotRunError
from devfarm.core.text import one_line
from devfarm.core.workbench.environments.distributions import Distributions, third_parties
from devfarm.core.workbench.environments.files import Bounds
from devfarm.core.workbench.environments.indexes import Indexes
from devfarm.core.workbench.environments.node_packages import NodePackages, read_node_modules
from devfarm.core.workbench.environments.python_projects import PythonProjects
from devfarm.core.workbench.runtime import Python, Runtime, write_empty_venv, write_launcher
from devfarm.core.workbench.sandbox import Job, Limits, Sandbox

_LIMITS = Limits(seconds=1800, memory_bytes=8 << 30, processes=512, disk_bytes=20 << 30)
_QUIET = {
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "PIP_NO_INPUT": "1",
    "PIP_NO_CACHE_DIR": "1",
    "PIP_PROGRESS_BAR": "off",
    "npm_config_audit": "false",
    "npm_config_fund": "false",
    "npm_config_update_notifier": "false",
    "YARN_ENABLE_TELEMETRY": "0",
    "YARN_NODE_LINKER": "node-modules",
    # It keeps the locked versions anyway, and this would refuse a lock file of an older form.
    "YARN_ENABLE_IMMUTABLE_INSTALLS": "false",
    # The tree has no history to tell a version from.
    "SETUPTOOLS_SCM_PRETEND_VERSION": "0.0.0",
    "PDM_BUILD_SCM_VERSION": "0.0.0",
}


@dataclass(frozen=True)
class Install:
    manifests: tuple[str, ...]
    folder: str
    command: str


@dataclass(frozen=True)
class Installer:
    sandbox: Sandbox
    runtime: Runtime
    python: Python
    indexes: Indexes
    # Where the work is done, and where a set-up command may leave what else it wants kept.
    folder: Path
    kept: Path

    @property
    def tree(self) -> Path:
        return self.folder / "tree"

    def make_folders(self, seen: Path) -> None:
        """pip, and the packages that it takes as installed, are in `seen`, which is read-only."""
        for folder in (self.tree, self.kept):
            folder.mkdir(parents=True)
        write_empty_venv(venv := self.folder / "venv", self.python)
        write_launcher(venv, "pip")
        site = self.python.site_in
        (site(venv) / "devfarm_seen.pth").write_text(f"{site(seen)}\n")
        settings = "".join(f"{name}={value}\n" for name, value in self.indexes.npm_settings.items())
        (self.folder / "npmrc").write_text(settings)

    def with_settings(self, variables: dict[str, str]) -> "Installer":
        indexes = replace(self.indexes, variables=self.indexes.variables | variables)
        return replace(self, indexes=indexes)

    def inside(self, folder: Path) -> Path:
        """An install script could have put a link to any folder of the machine in its place."""
        if not folder.resolve().is_relative_to(self.folder):
            raise CannotRunError(f"installing made {folder.name} a link to somewhere else")
        return folder

    async def run(self, what: str, command: str) -> None:
        venv = self.folder / "venv"
        variables = _QUIET | dict(self.runtime.variables) | self.indexes.variables
        variables |= {
            "PATH": f"{venv}/bin:{self.runtime.path}",
            "VIRTUAL_ENV": str(venv),
            "DEVFARM_PACKAGES": str(self.kept),
            "NPM_CONFIG_USERCONFIG": str(self.folder / "npmrc"),
        }
        # On standard input, since a job's environment shows in the list of processes.
        exports = "".join(f"export {name}={shlex.quote(v)}\n" for name, v in variables.items())
        finished = await self.sandbox.run(
            Job(
                argv=["sh", "-ec", 'eval "$(cat)"'],
                stdin=f"exec 2>&1\n{exports}{command}".encode(errors="surrogateescape"),
                tree=self.tree,
                readable=[*self.runtime.readable, *self.indexes.readable],
                writable=[self.folder, self.kept],
                limits=_LIMITS,
                network=True,
            )
        )
        if finished.exceeded:
            raise CannotRunError(
                f"installing {what} went over the limit on {finished.exceeded.value}"
            )
        if finished.status:
            output = self.indexes.redacted(finished.stdout.decode(errors="replace"))
            raise CannotRunError(
                f"could not install {what} ({_cause(output) or f'status {finished.status}'}); "
                "check that and the package index's settings"
            )

    def python_packages(self, own: PythonProjects) -> Distributions:
        found: Distributions = {}
        trees = (self.tree / project.folder for project in reversed(own.installed))
        for venv in (self.folder / "venv", *(t / n for t in trees for n in ("venv", ".venv"))):
            found |= third_parties(self.python.site_in(venv), Bounds(self.folder), own)
        return found

    def node_packages(self, folders: Iterable[str], own_names: Collection[str]) -> NodePackages:
        real = {folder: (self.tree / folder / "node_modules").resolve() for folder in folders}
        inside = {f: p for f, p in real.items() if p.is_relative_to(self.folder) and p.is_dir()}
        return read_node_modules(inside, own_names)


def _cause(output: str) -> str:
    lines = output.strip().splitlines()
    errors = [line for line in lines if re.match(r"(?i)\s*(npm )?err(or|!)", line)]
    return one_line(" ".join(errors[:3] or lines[-3:]), 400)
