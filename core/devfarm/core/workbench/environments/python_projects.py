"""A tree's Python projects, as far as their manifests tell without being run."""

import ast
import configparser
import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import Any

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from devfarm.core.workbench.environments.manifests import Manifests, is_aside, path_within
from devfarm.core.workbench.environments.tables import strings, table, tables, toml_table

PROJECT_FILES = ("pyproject.toml", "setup.cfg", "setup.py", "manage.py")


class PythonProject:
    def __init__(self, manifests: Manifests, folder: str, texts: dict[str, str]) -> None:
        self._manifests, self.folder = manifests, folder
        self.texts = {name: texts.get(self.path(name), "") for name in (*PROJECT_FILES, "PKG-INFO")}
        self.pyproject = toml_table(self.texts["pyproject.toml"])
        self._setup_cfg = _ini(self.texts["setup.cfg"])
        self._setup_py = _setup_arguments(self.texts["setup.py"])
        self.is_installed = not is_aside(folder)

    def path(self, name: str) -> str:
        return posixpath.join(self.folder, name)

    def tool(self, *keys: str) -> dict[str, Any]:
        return table(self.pyproject, "tool", *keys)

    @cached_property
    def name(self) -> str:
        """Empty if it has none."""
        named = re.search(r"""\bname *= *["']([\w.-]+)""", self.texts["setup.py"])
        name = self._fact("name") or (named[1] if named else "")
        return canonicalize_name(name) if re.fullmatch(r"[\w.-]+", name) else ""

    @property
    def version(self) -> str:
        released = re.findall(r"(?m)^Version: *(\S+)", self.texts["PKG-INFO"])
        stated = (self._fact("version"), *released)
        return next((each for each in stated if re.fullmatch(r"\d[\w.!+-]*", each)), "0")

    @property
    def python_versions(self) -> SpecifierSet:
        try:
            return SpecifierSet(str(table(self.pyproject, "project").get("requires-python", "")))
        except ValueError:
            return SpecifierSet()

    @cached_property
    def roots(self) -> list[str]:
        """The folders that an editable install would put on the import path."""
        stated = (path_within(self.folder, each) for each in self._stated_roots())
        roots = [root for root in stated if root is not None]
        source = self.path("src")
        if not self._manifests.has(f"{source}/__init__.py"):
            # The root's even if it is not there, since a command may make it.
            roots += [source] * (not self.folder or self._manifests.has_folder(source))
        return list(dict.fromkeys(roots or [self.folder]))

    @property
    def renamed_packages(self) -> dict[str, str]:
        """The folders that are imported under another name than their own."""
        return {
            name: path
            for name, folder in self._package_dir.items()
            if name.isidentifier()
            and (path := path_within(self.folder, folder)) is not None
            and posixpath.basename(path) != name
        }

    @cached_property
    def entry_points(self) -> dict[str, dict[str, str]]:
        project, older = table(self.pyproject, "project"), self._setup_py.get("entry_points")
        found: dict[str, dict[str, str]] = {}
        for groups in (
            _ini(older) if isinstance(older, str) else table(older),
            table(self._setup_cfg, "options.entry_points"),
            self.tool("poetry", "plugins"),
            {"console_scripts": self.tool("poetry", "scripts")},
            table(project, "entry-points"),
            {"console_scripts": project.get("scripts"), "gui_scripts": project.get("gui-scripts")},
        ):
            for group, entries in groups.items():
                if pairs := _pairs(entries):
                    found.setdefault(str(group), {}).update(pairs)
        return found

    def _fact(self, key: str) -> str:
        places = (table(self.pyproject, "project"), self.tool("poetry"), self._setup_py)
        values = (place.get(key) for place in (*places, table(self._setup_cfg, "metadata")))
        return next((value for value in values if isinstance(value, str)), "")

    @property
    def _package_dir(self) -> dict[str, str]:
        return (
            _pairs(table(self._setup_cfg, "options").get("package_dir"))
            | _pairs(self._setup_py.get("package_dir"))
            | _pairs(self.tool("setuptools", "package-dir"))
        )

    def _stated_roots(self) -> Iterator[str]:
        for name, folder in self._package_dir.items():
            if f"/{folder.rstrip('/')}".endswith(
                ending := f"/{name.replace('.', '/')}".rstrip("/")
            ):
                yield f"./{folder.rstrip('/')}".removesuffix(ending)
        yield from strings(self.tool("setuptools", "packages", "find").get("where"))
        yield from table(self._setup_cfg, "options.packages.find").get("where", "").split()
        for hatch in (self.tool("hatch", "build"), self.tool("hatch", "build", "targets", "wheel")):
            yield from strings(hatch.get("dev-mode-dirs")) + strings(hatch.get("sources"))
            yield from (posixpath.dirname(p.rstrip("/")) for p in strings(hatch.get("packages")))
        yield from (
            str(each.get("from", "")) for each in tables(self.tool("poetry").get("packages"))
        )
        yield from strings(
            [
                self.tool("pdm", "build").get("package-dir"),
                self.tool("maturin").get("python-source"),
                self.tool("uv", "build-backend").get("module-root"),
            ]
        )


class PythonProjects:
    """The root is always the first, even with no manifest."""

    def __init__(self, manifests: Manifests) -> None:
        self._manifests = manifests
        texts = manifests.named(*PROJECT_FILES, "PKG-INFO")
        marked = {posixpath.dirname(path) for path in texts if not path.endswith("PKG-INFO")}
        # In a package, `setup.py` is only a module.
        folders = sorted(
            {"", *(each for each in marked if not manifests.has(f"{each}/__init__.py"))}
        )
        self.all = [PythonProject(manifests, folder, texts) for folder in folders]
        self.installed = [project for project in self.all if project.is_installed]
        self.versions = {each.name: each.version for each in self.installed if each.name}

    @property
    def python_versions(self) -> SpecifierSet:
        """One environment serves them all."""
        return SpecifierSet(",".join(str(each.python_versions) for each in self.installed))

    def has_module(self, name: str) -> bool:
        return name in self._modules

    @cached_property
    def _modules(self) -> set[str]:
        roots = {root for project in self.installed for root in (project.folder, *project.roots)}
        sources = (path for path in self._manifests.paths if path.endswith(".py"))
        places = (path[: -len(".py")].removesuffix("/__init__").rpartition("/") for path in sources)
        renamed = (name for project in self.installed for name in project.renamed_packages)
        return {*renamed, *(name for root, _, name in places if root in roots and name)}


def _pairs(value: object) -> dict[str, str]:
    """From a table, or from lines of `name = value`."""
    if isinstance(value, dict):
        return {str(name): each for name, each in value.items() if isinstance(each, str)}
    lines = value.splitlines() if isinstance(value, str) else strings(value)
    split = (line.partition("=") for line in lines)
    return {name.strip(): each.strip() for name, equals, each in split if equals}


def _ini(text: str) -> dict[str, Any]:
    parser = configparser.ConfigParser(interpolation=None, strict=False, delimiters=["="])
    parser.optionxform = str  # type: ignore[assignment, method-assign]
    with suppress(configparser.Error):
        parser.read_string(text)
    return {name: dict(parser[name]) for name in parser.sections()}


@lru_cache(64)  # every step of a worker asks again
def _setup_arguments(source: str) -> dict[str, Any]:
    """Those that are literals, or names of literals."""
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return {}
    assigned = {ast.unparse(n.targets[0]): n.value for n in nodes if isinstance(n, ast.Assign)}
    calls = (n for n in nodes if isinstance(n, ast.Call))
    setups = (call for call in calls if ast.unparse(call.func).endswith(("setup", "dict")))
    arguments = {}
    for keyword in (keyword for call in setups for keyword in call.keywords):
        with suppress(ValueError, TypeError, RecursionError):
            value = assigned.get(ast.unparse(keyword.value), keyword.value)
            arguments[str(keyword.arg)] = ast.literal_eval(value)
    return arguments
