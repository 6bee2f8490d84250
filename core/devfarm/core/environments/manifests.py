"""What a tree says of itself: its own names, and the packages that it needs."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from fnmatch import fnmatch
from functools import cached_property
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from devfarm.core.environments.tables import json_table, strings, table, toml_table
from devfarm.core.paths import is_inside_tree, matcher
from devfarm.core.trees import Trees

_FOR_TESTING = ("test", "tests", "testing", "dev", "develop", "development", "lint")
_PYTHON_PROJECT_FILES = ("pyproject.toml", "setup.cfg", "setup.py")
_is_requirements_file = matcher(
    ["/requirements.txt", "/requirements/base.txt"]
    + [
        f"/{name}.txt"
        for use in _FOR_TESTING
        for name in (f"requirements[-_.]{use}", f"{use}[-_]requirements", f"requirements/{use}")
    ]
)
_decides_packages = matcher(
    [
        *_PYTHON_PROJECT_FILES,
        *("*requirements*", "*constraints*", "Pipfile", "*.whl", "*.tgz", "*.lock", "*-lock.*"),
        *("package.json", "npm-shrinkwrap.json", ".npmrc", "Makefile", "go.*"),
        *("Cargo.toml", "Gemfile", "pom.xml", "*.gradle", "*.gradle.kts", "composer.json"),
    ]
)
_is_foreign = matcher(["vendor/", "node_modules/", "testdata/", "fixtures/", "__fixtures__/"])
_NODE_NAME = re.compile(r"(@\w[\w.-]*/)?\w[\w.-]*")


class Manifests:
    """A manifest that cannot be read says nothing: mending it may be the very task."""

    def __init__(self, trees: Trees, tree: str) -> None:
        self._trees, self._tree = trees, tree
        self._entries = trees.entries(tree)

    def has(self, path: str) -> bool:
        return path in self._entries

    def text(self, path: str) -> str:
        return self._trees.text(self._tree, path)

    def named(self, *names: str) -> dict[str, str]:
        """The text of the files of these names, at any depth, but for those of other projects."""
        paths = (p for p in self._entries if p.rpartition("/")[2] in names and not _is_foreign(p))
        contents = self._trees.read(self._tree, paths)
        return {path: content.decode("utf-8-sig", "replace") for path, content in contents.items()}

    def write_tree(self, folder: Path) -> None:
        self._trees.write_out(self._tree, folder)

    @cached_property
    def python_project(self) -> dict[str, str]:
        """The project's name, if it has one, and its version."""
        project = table(self._pyproject, "project") or table(self._pyproject, "tool", "poetry")
        older = self.text("setup.cfg") + self.text("setup.py")
        found = re.search(r"""(?m)(?:^name *= *|\bname *= *["'])([\w.-]+)""", older)
        name, version = (
            str(project.get("name") or (found[1] if found else "")),
            project.get("version"),
        )
        if not re.fullmatch(r"[\w.-]+", name):
            return {}
        return {canonicalize_name(name): str(version or 0)}

    @property
    def python_versions(self) -> SpecifierSet:
        try:
            return SpecifierSet(str(table(self._pyproject, "project").get("requires-python", "")))
        except ValueError:
            return SpecifierSet()

    def has_module(self, name: str) -> bool:
        return any(
            posixpath.join(root, file) in self._entries
            for root in self._import_roots
            for file in (f"{name}.py", f"{name}/__init__.py")
        )

    @cached_property
    def pip_arguments(self) -> dict[str, list[str]]:
        """For each manifest that names packages, what installs them."""
        arguments = {"pyproject.toml": list(self._declared_requirements())}
        poetry = table(self._pyproject, "tool", "poetry", "dependencies").keys() - {"python"}
        is_dynamic = "dependencies" in strings(table(self._pyproject, "project").get("dynamic"))
        for name in _PYTHON_PROJECT_FILES:
            if (is_dynamic or poetry) if name.endswith(".toml") else self._is_computed_in(name):
                # Only building the project tells what it needs. It is left out afterwards.
                arguments.setdefault(name, []).append(f".[{','.join(_FOR_TESTING)}]")
                break
        for path in filter(_is_requirements_file, self._entries):
            if re.search(r"(?m)^\s*[^#\s]", self.text(path)):
                arguments[path] = ["--requirement", path]
        return {name: words for name, words in arguments.items() if words}

    @cached_property
    def node_projects(self) -> dict[str, str]:
        """The names of the project and its workspaces, and their folders."""
        listed = self._package.get("workspaces")
        patterns = strings(listed.get("packages") if isinstance(listed, dict) else listed)
        if "pnpm-workspace.yaml" in self._entries:
            patterns += re.findall(
                r"""(?m)^\s*- *["']?([^\s"']+)""", self.text("pnpm-workspace.yaml")
            )
        folders = [
            folder
            for folder, _, name in (path.rpartition("/") for path in self._entries)
            if name == "package.json"
            and (not folder or any(fnmatch(folder, posixpath.normpath(p)) for p in patterns))
        ]
        names = {
            str(self._json(posixpath.join(f, "package.json")).get("name", "")): f for f in folders
        }
        return {n: f for n, f in names.items() if _NODE_NAME.fullmatch(n)}

    @property
    def needs_node_modules(self) -> bool:
        kinds = ("dependencies", "devDependencies", "workspaces")
        is_committed = any(path.startswith("node_modules/") for path in self._entries)
        return any(self._package.get(kind) for kind in kinds) and not is_committed

    @property
    def has_npm_lock(self) -> bool:
        return not self._entries.keys().isdisjoint(["package-lock.json", "npm-shrinkwrap.json"])

    def deciding_files(self, command: str) -> dict[str, str]:
        """The object ids of the manifests, and of the files that they or the command name."""
        paths = set(filter(_decides_packages, self._entries))
        texts = [("", command), *((p, self.text(p)) for p in paths if p.endswith(".txt"))]
        while texts:
            path, text = texts.pop()
            for word in re.findall(r"[\w./-]+", text):
                named = posixpath.normpath(posixpath.join(posixpath.dirname(path), word))
                if named not in paths and named in self._entries and is_inside_tree(named):
                    paths.add(named)
                    texts.append((named, self.text(named)))
        return {path: self._entries[path].object_id for path in sorted(paths)}

    def _declared_requirements(self) -> Iterator[str]:
        project = table(self._pyproject, "project")
        extras = _by_plain_name(table(project, "optional-dependencies"))
        groups = _by_plain_name(table(self._pyproject, "dependency-groups"))
        waiting = [
            project.get("dependencies"),
            table(self._pyproject, "tool", "uv").get("dev-dependencies"),
        ]
        waiting += (each.pop(use, None) for each in (extras, groups) for use in _FOR_TESTING)
        while waiting:
            for item in listed if isinstance(listed := waiting.pop(0), list) else []:
                if isinstance(item, dict):
                    waiting.append(
                        groups.pop(canonicalize_name(str(item.get("include-group"))), None)
                    )
                    continue
                with suppress(ValueError):
                    wanted = Requirement(str(item))
                    if canonicalize_name(wanted.name) in self.python_project:
                        waiting += (
                            extras.pop(canonicalize_name(e), None) for e in sorted(wanted.extras)
                        )
                        continue
                # One that is malformed too, so that pip says what is wrong with it.
                yield str(item).lstrip("-")

    def _is_computed_in(self, name: str) -> bool:
        return bool(re.search("install_requires|extras_require", self.text(name)))

    @cached_property
    def _import_roots(self) -> set[str]:
        split = map(posixpath.split, self._entries)
        folders = {"", *(folder for folder, name in split if name in _PYTHON_PROJECT_FILES)}
        return {posixpath.join(folder, under) for folder in folders for under in ("", "src")}

    @cached_property
    def _pyproject(self) -> dict[str, Any]:
        return toml_table(self.text("pyproject.toml"))

    @cached_property
    def _package(self) -> dict[str, Any]:
        return self._json("package.json")

    def _json(self, path: str) -> dict[str, Any]:
        return json_table(self.text(path))


def _by_plain_name(table: Mapping[str, Any]) -> dict[str, Any]:
    return {canonicalize_name(name): value for name, value in table.items()}
