"""The commands that installing a tree's project would make, leading to that tree's code."""

import re
import tomllib
from pathlib import Path

_NAME = re.compile(r"\w[\w.-]{0,99}", re.ASCII)
_TARGET = re.compile(r"([\w.]+) *: *([\w.]+) *(\[.*\])?")
_SCRIPT = """\
#!/usr/bin/env python
import pkgutil, sys
if __name__ == "__main__":
    sys.exit(pkgutil.resolve_name("{}:{}")())
"""


def write_scripts(pyproject: str, folder: Path) -> None:
    folder.mkdir()
    for name, target in _declared(pyproject).items():
        if _NAME.fullmatch(name) and (found := _TARGET.fullmatch(str(target).strip())):
            (folder / name).write_text(_SCRIPT.format(found[1], found[2]), "utf-8")
            (folder / name).chmod(0o700)


def _declared(pyproject: str) -> dict[str, object]:
    try:
        settings = tomllib.loads(pyproject)
    except (ValueError, RecursionError):
        return {}
    match settings:
        case {"project": {"scripts": dict(scripts)}} | {
            "tool": {"poetry": {"scripts": dict(scripts)}}
        }:
            return scripts
    return {}
