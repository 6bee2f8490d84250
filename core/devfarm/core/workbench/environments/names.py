"""A plan's packages come from a model, so each must be a plain name in an index."""

import re

from packaging.requirements import InvalidRequirement, Requirement

from devfarm.core.errors import InputError
from devfarm.core.text import one_line
from devfarm.v1.environment_pb2 import Packages

_NODE_PACKAGE = re.compile(
    r"(?P<name>(@[a-z0-9][\w.-]*/)?[a-z0-9][\w.-]*)(@[\w^~<>=*][\w.^~<>=*| -]*)?", re.ASCII | re.I
)
# Installers take these for files.
_ARCHIVE = re.compile(r"\.(whl|zip|tar|tgz|tbz|txz|tlz|gz|bz2|xz|lz|lzma)\s*(\[.*\])?\s*$", re.I)


def check_names(packages: Packages) -> None:
    refused = [each for each in packages.python if not _is_python_package(each)]
    refused += (each for each in packages.node if not _NODE_PACKAGE.fullmatch(each))
    refused += filter(_ARCHIVE.search, [*packages.python, *packages.node])
    if refused:
        raise InputError(
            f"the plan asks for {one_line(refused[0], 80)!r}, which is not a package's name with "
            "at most a version; edit the plan, or plan again"
        )


def node_name(package: str) -> str:
    found = _NODE_PACKAGE.fullmatch(package)
    assert found
    return found["name"]


def _is_python_package(text: str) -> bool:
    try:
        wanted = Requirement(text)
    except InvalidRequirement:
        return False
    return not (wanted.url or wanted.marker or "/" in text)
