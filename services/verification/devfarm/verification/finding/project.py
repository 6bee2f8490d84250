"""What a tree's manifests say of its subprojects and of how it is tested."""

import json
import posixpath
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from devfarm.core.paths import matcher
from devfarm.core.trees import Trees
from devfarm.core.trees.conventions import is_in_test_folder

# A manifest in one of these is that of a sample or of a stranger.
is_not_the_projects = matcher(
    [
        *("example/", "examples/", "sample/", "samples/", "demo/", "doc/", "docs/", "*{{*/"),
        *("*fixtures*/", "bench/", "benchmark/", "benchmarks/", "vendor/", "_vendor/"),
        *("third_party/", "node_modules/", "site-packages/", ".*/"),
    ]
)


class Project:
    def __init__(self, trees: Trees, tree: str) -> None:
        self.trees, self.tree, self.paths = trees, tree, trees.entries(tree)

    def text(self, folder: str, name: str) -> str:
        return self.trees.text(self.tree, posixpath.join(folder, name))

    def has(self, folder: str, name: str) -> bool:
        return posixpath.join(folder, name) in self.paths

    def folders_with(self, *names: str) -> list[str]:
        """The deepest first, so that a subproject gets its own tests."""
        found = {
            posixpath.dirname(path)
            for path in self.paths
            if posixpath.basename(path) in names
            and not (is_not_the_projects(path) or is_in_test_folder(path))
        }
        return sorted(found, key=lambda folder: (-folder.count("/") - bool(folder), folder))

    def package(self, folder: str) -> dict[str, Any]:
        with suppress(ValueError, RecursionError):
            if isinstance(package := json.loads(self.text(folder, "package.json")), dict):
                return package
        return {}

    def scripts(self, folder: str) -> Mapping[str, str]:
        scripts = self.package(folder).get("scripts")
        return {k: str(v) for k, v in scripts.items()} if isinstance(scripts, dict) else {}
