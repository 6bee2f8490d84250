"""What a tree's manifests say of its subprojects and of how it is tested."""

import posixpath
from collections.abc import Mapping

from devfarm.core.paths import matcher
from devfarm.core.trees.conventions import is_in_test_folder
from devfarm.core.workbench.environments.manifests import Manifests
from devfarm.core.workbench.environments.tables import json_table, table

# A manifest in one of these is that of a sample or of a stranger.
is_not_the_projects = matcher(
    [
        *("example/", "examples/", "sample/", "samples/", "demo/", "doc/", "docs/", "*{{*/"),
        *("*fixtures*/", "bench/", "benchmark/", "benchmarks/", "vendor/", "_vendor/"),
        *("third_party/", "node_modules/", "site-packages/", ".*/"),
    ]
)


class Project(Manifests):
    def folders_with(self, *names: str) -> list[str]:
        """The deepest first, so that a subproject gets its own tests."""
        found = {
            posixpath.dirname(path)
            for path in self.paths
            if posixpath.basename(path) in names
            and not (is_not_the_projects(path) or is_in_test_folder(path))
        }
        return sorted(found, key=lambda folder: (-folder.count("/") - bool(folder), folder))

    def scripts(self, folder: str) -> Mapping[str, str]:
        scripts = table(json_table(self.text(folder, "package.json")), "scripts")
        return {name: str(script) for name, script in scripts.items()}
