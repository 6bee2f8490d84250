"""The sandbox's languages: this Python with pytest alone, and Node.js if there is one.

None of devfarm's other dependencies is in it. Code that leaned on them would pass here and fail
in the user's project.
"""

import functools
import importlib.util
import shutil
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from devfarm.core.scratch import held_folder

_PYTEST = ("pytest", "_pytest", "py", "pluggy", "iniconfig", "packaging", "pygments")
_SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin"
_START_REACH = (
    "import os; 'DEVFARM_REACH' in os.environ and "
    "__import__('devfarm_probe.reach').reach.start(os.environ['DEVFARM_REACH'])\n"
)


@dataclass(frozen=True)
class Runtime:
    path: str
    readable: tuple[Path, ...]


@functools.cache
def own_runtime() -> Runtime:
    """A virtual environment made of links, so that making it copies nothing."""
    root = held_folder(Path(tempfile.gettempdir())) / "runtime"
    python = Path(sys.executable).resolve()
    if not python.is_relative_to(Path(sys.base_prefix).resolve()):
        python = Path(sys._base_executable).resolve()  # type: ignore[attr-defined]
    packages = root / "lib" / f"python3.{sys.version_info.minor}" / "site-packages"
    links = {root / "bin/python": python, root / "bin/python3": python}
    links[packages / "devfarm_probe"] = Path(__file__).resolve().with_name("inside")
    for name in _PYTEST:
        found: Any = importlib.util.find_spec(name)
        source = Path(found.origin).resolve()
        source = source.parent if found.submodule_search_locations else source
        links[packages / source.name] = source
    if node := shutil.which("node"):
        links[root / "bin/node"] = Path(node).resolve()
    for link, source in links.items():
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(source)
    (root / "pyvenv.cfg").write_text(f"home = {python.parent}\n")
    (packages / "devfarm_reach.pth").write_text(_START_REACH)
    (root / "bin/pytest").write_text('#!/bin/sh\nexec python -m pytest "$@"\n')
    (root / "bin/pytest").chmod(0o700)
    libraries = [Path(sys.base_prefix, name).resolve() for name in {"lib", sys.platlibdir}]
    readable = (root, *filter(Path.exists, libraries), *dict.fromkeys(links.values()))
    return Runtime(f"{root / 'bin'}:{_SYSTEM_PATH}", readable)
