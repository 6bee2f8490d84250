"""What a tree's manifests say of its subprojects and of how it is tested."""

import configparser
import json
import posixpath
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from devfarm.core.conventions import is_in_test_folder
from devfarm.core.paths import matcher
from devfarm.core.trees import Trees

# A manifest in one of these is that of a sample or of a stranger.
is_not_the_projects = matcher(
    [
        *("example/", "examples/", "sample/", "samples/", "demo/", "doc/", "docs/", "templates/"),
        *("*fixtures*/", "bench/", "benchmark/", "benchmarks/", "vendor/", "_vendor/"),
        *("third_party/", "node_modules/", "site-packages/", ".*/"),
    ]
)
_is_workflow = matcher(["/.github/workflows/*", "/.gitlab-ci.yml", "/.travis.yml"])
# Only doctests cannot be found without being told, and a workflow's other steps may need anything.
_STEP = re.compile(r"(?m)^[ -]*(?:run: +)?([\w -]*py[^\n$]*doctest[^\n$\\]*?)\s*$")
_RECIPE = re.compile(r"(?m)^tests? *:(?!=)(.*)\n((?:\t.*\n?|#.*\n|\n)*)")
_KNOWN_TOOL = re.compile(
    r"py\.?test|unittest|doctest|\b(tox|nox|nose\w*|trial|npm|yarn|pnpm|jest|mocha|vitest|cargo)\b"
    r"|(setup|manage)\.py test|runtests|django|(?i:\bgo\)?) test|node --test"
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

    @property
    def has_own_make_test(self) -> bool:
        """One that starts a known tool adds nothing to asking that tool."""
        found = _RECIPE.search(self.text("", "Makefile"))
        if not found or not found[0].startswith("test:"):
            return False
        # With no recipe of its own, it leaves the work to other targets.
        return not _KNOWN_TOOL.search(found[2] if found[2].strip() else self.text("", "Makefile"))

    def declared_commands(self, folder: str) -> Iterator[str]:
        """The lines with which tox, `make test` and the forge's workflows run the tests."""
        yield from self._tox_commands(folder)
        if found := _RECIPE.search(self.text(folder, "Makefile")):
            recipe = re.sub(r"(?i)\$[({]python[)}]", "python", found[2].replace("\\\n", " "))
            yield from (line.strip().lstrip("@-") for line in recipe.splitlines())
        workflows = [] if folder else filter(_is_workflow, self.paths)
        for text in (self.text("", path) for path in workflows):
            if "working-directory" not in text and not re.search(r"\bcd ", text):
                yield from _STEP.findall(text)

    def _tox_commands(self, folder: str) -> list[str]:
        parser = configparser.RawConfigParser(strict=False)
        with suppress(configparser.Error):
            parser.read_string(self.text(folder, "tox.ini"))
        if not parser.has_section("testenv") or {"changedir", "change_dir"} & {*parser["testenv"]}:
            return []
        section = parser["testenv"]
        variables = section.get("setenv", "") + section.get("set_env", "")
        settings = re.search(r"DJANGO_SETTINGS_MODULE *= *([\w.]+)", variables)
        text = re.sub(r"\{posargs:?([^{}]*)\}|\[\]", r"\1", section.get("commands", ""))
        text = re.sub(r"\{(toxinidir|tox_root)\}", ".", text.replace("\\\n", " "))
        text = re.sub(r"\{env_?python\}", "python", re.sub(r"\{env_?bin_?dir\}/", "", text))
        text = re.sub(r"(?<!\S)--[\w-]+[= ]\S*\{\S*", "", text)
        prefix = f"DJANGO_SETTINGS_MODULE={settings[1]} " if settings else ""
        return [prefix + line.lstrip("- ") for line in text.splitlines() if "{" not in line]
