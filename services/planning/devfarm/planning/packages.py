"""Picks the third-party packages out of a model's plan."""

import re
import sys
from collections.abc import Iterable, Sequence

from devfarm.core.models.json_replies import texts_in
from devfarm.core.paths import language_of
from devfarm.planning.plan_reply import Step, written_paths
from devfarm.v1.environment_pb2 import Packages

_NAME = re.compile(r"@?[A-Za-z0-9][\w./-]*")
_NODE_MODULES = frozenset(
    """assert buffer child_process crypto events fs http https net os path process readline stream
    test url util zlib""".split()  # noqa: SIM905
)
_NO_PACKAGE = frozenset({"python", "python3", "node", "nodejs", "none", "pytest"})


def packages_of(
    steps: Sequence[Step], existing: Iterable[str], likely: Sequence[str] = ()
) -> Packages:
    """A task that has no paths is in the language of the `likely` files."""
    paths = [path for step in steps for path in written_paths(step)]
    # Small models also list the standard library and the project's own modules.
    own = {part.partition(".")[0] for path in (*paths, *existing) for part in path.split("/")[:2]}
    packages = Packages()
    for step in steps:
        language = next(filter(None, map(language_of, written_paths(step) or likely)), "")
        if language not in ("python", "javascript", "typescript"):
            continue
        listed = packages.python if language == "python" else packages.node
        built_in = sys.stdlib_module_names if language == "python" else _NODE_MODULES
        for package in texts_in(step.get("packages")):
            name = _NAME.match(package)
            top = re.split("[./]", name[0].lower())[0] if name else "none"
            if package not in listed and top not in _NO_PACKAGE | built_in | own:
                listed.append(package)
    return packages
