"""The files in which a tree speaks of itself and of the packages that it needs."""

import posixpath
import re
from collections.abc import Iterable
from pathlib import Path

from devfarm.core.paths import is_inside_tree, matcher
from devfarm.core.trees import Trees

_decides_packages = matcher(
    [
        *("pyproject.toml", "setup.cfg", "setup.py", "*requirements*", "*constraints*", "Pipfile"),
        *("*.whl", "*.tgz", "*.lock", "*-lock.*", "*.patch", "Makefile", "go.*", "Cargo.toml"),
        *("package.json", "npm-shrinkwrap.json", ".npmrc", ".yarnrc*", "pnpm-workspace.yaml"),
        *("Gemfile", "pom.xml", "*.gradle", "*.gradle.kts", "composer.json"),
    ]
)
_is_foreign = matcher(["vendor/", "node_modules/", "testdata/", "fixtures/", "__fixtures__/"])
_is_aside = matcher(["test/", "tests/", "__tests__/", "example/", "examples/", "doc/", "docs/"])


def is_aside(folder: str) -> bool:
    """Whether a project there only shows or tries the real one, and so is not installed."""
    return bool(folder) and _is_aside(f"{folder}/")


class Manifests:
    def __init__(self, trees: Trees, tree: str) -> None:
        self.trees, self.tree, self.paths = trees, tree, trees.entries(tree)

    def has(self, *parts: str) -> bool:
        return posixpath.join(*parts) in self.paths

    def has_folder(self, folder: str) -> bool:
        start = f"{folder}/"
        return any(path.startswith(start) for path in self.paths)

    def text(self, *parts: str) -> str:
        return self.trees.text(self.tree, posixpath.join(*parts))

    def named(self, *names: str) -> dict[str, str]:
        """The text of the files of these names, at any depth, but for those of other projects."""
        found = (path for path in self.paths if path.rpartition("/")[2] in names)
        paths = (path for path in found if is_inside_tree(path) and not _is_foreign(path))
        contents = self.trees.read(self.tree, paths)
        return {path: content.decode("utf-8-sig", "replace") for path, content in contents.items()}

    def write_tree(self, folder: Path) -> None:
        self.trees.write_out(self.tree, folder)

    def deciding_files(self, command: str = "", more: Iterable[str] = ()) -> dict[str, str]:
        """The object ids of the manifests, and of the files that they or the command name."""
        paths = {*filter(_decides_packages, self.paths), *more}
        texts = [("", command), *((p, self.text(p)) for p in paths if p.endswith(".txt"))]
        while texts:
            path, text = texts.pop()
            for word in re.findall(r"[\w./-]+", text):
                named = posixpath.normpath(posixpath.join(posixpath.dirname(path), word))
                if named not in paths and named in self.paths and is_inside_tree(named):
                    paths.add(named)
                    texts.append((named, self.text(named)))
        return {path: self.paths[path].object_id for path in sorted(paths)}


def path_within(folder: str, path: str) -> str | None:
    """From the tree's root, which is "". None if it leads out of the tree."""
    joined = posixpath.normpath(posixpath.join(folder, path))
    return "" if joined == "." else joined if is_inside_tree(joined) else None
