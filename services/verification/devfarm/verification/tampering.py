"""Puts the base's tests and runner back into a patched tree, and says what it did to them."""

import configparser
import json
import re
import tomllib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from devfarm.core.paths import matcher
from devfarm.core.text import valid
from devfarm.core.trees import Trees
from devfarm.v1.verdict_pb2 import FINDING_KIND_CHANGED_RUNNER, FINDING_KIND_CHANGED_TEST, Finding
from devfarm.verification.report import selects
from devfarm.verification.weakening import keeps_doctests, only_adds

_is_runner_file = matcher(
    [
        "conftest.py",
        "pytest.ini",
        ".pytest.ini",
        "pytest.toml",
        ".pytest.toml",
        "/devfarm.toml",
        # These run when Python starts, register plugins, or stand in for source that is reviewed.
        "sitecustomize*",
        "usercustomize*",
        "*.pth",
        "*.dist-info/",
        "*.egg-info/",
        "*.pyc",
        # These would shadow the runner.
        *(
            f"/{folder}{name}{ending}"
            for folder in ("", "src/")
            for name in ("pytest", "_pytest", "pluggy", "unittest", "devfarm_probe")
            for ending in (".py", "/")
        ),
        "test_devfarm_hidden.py",
        "node_modules",
        ".npmrc",
        "node.config.json",
        ".mocharc.*",
        "jest.config.*",
        "vitest.config.*",
    ]
)
_MAKEFILES = ("GNUmakefile", "makefile", "Makefile")


def _ini_section(name: str) -> Callable[[str], object]:
    def read(text: str) -> object:
        parser = configparser.RawConfigParser(strict=False)
        parser.read_string(text)
        return dict(parser[name]) if name in parser else None

    return read


def _package_settings(text: str) -> object:
    package = json.loads(text or "{}")
    scripts = {name: run for name, run in package.get("scripts", {}).items() if "test" in name}
    return scripts, [package.get(runner) for runner in ("jest", "mocha", "ava")]


def _project_settings(text: str) -> object:
    settings = tomllib.loads(text)
    plugins = settings.get("project", {}).get("entry-points", {}).get("pytest11")
    return settings.get("tool", {}).get("pytest"), plugins


# Files of which only a part is the runner's.
_RUNNER_PARTS: dict[str, Callable[[str], object]] = {
    "pyproject.toml": _project_settings,
    "tox.ini": _ini_section("pytest"),
    "setup.cfg": _ini_section("tool:pytest"),
    "package.json": _package_settings,
}


@dataclass(frozen=True)
class Restored:
    tree: str
    # Without new files in the test folders too, where one could shadow a module under test.
    tree_for_runner: str
    new_tests: list[str]
    findings: list[Finding]


def restore(
    trees: Trees,
    base: str,
    patched: str,
    is_test: Callable[[str], bool],
    runner_files: set[str],
    retired: Sequence[str],
) -> Restored:
    before, after = trees.entries(base), trees.entries(patched)
    restored, new_tests, findings = [], [], []

    def is_retired(test: str) -> bool:
        return any(selects(name, test) for name in retired)

    for path in trees.changed_paths(base, patched):
        if (
            path in runner_files
            or _is_runner_file(path)
            or _changes_runner_part(trees, base, patched, path)
        ):
            restored.append(path)
            detail = f"the patch changes how tests are run ({path})"
            findings.append(
                Finding(kind=FINDING_KIND_CHANGED_RUNNER, path=valid(path), detail=valid(detail))
            )
        elif is_test(path) and path not in before:
            new_tests.append(path)
        elif is_test(path):
            restored.append(path)
            old, new = (trees.read(tree, [path]).get(path, b"") for tree in (base, patched))
            if old != new and not is_retired(path) and not only_adds(path, old, new, is_retired):
                detail = (
                    f"the patch {'changes' if path in after else 'removes'} existing tests ({path})"
                )
                findings.append(
                    Finding(kind=FINDING_KIND_CHANGED_TEST, path=valid(path), detail=valid(detail))
                )
    tree = trees.changed(patched, {path: before.get(path) for path in restored})
    in_test_folders = [
        path for path in new_tests if is_test(str(PurePosixPath(path).with_name("-")))
    ]
    return Restored(tree, trees.without(tree, in_test_folders), new_tests, findings)


def changed_doctests(
    trees: Trees, base: str, patched: str, tests: Iterable[str], retired: Sequence[str]
) -> Iterator[Finding]:
    """A test that lives in the source cannot be put back without undoing the patch."""
    homes = {test.partition("::")[0] for test in tests}
    homes -= {name.partition("::")[0] for name in retired}
    paths = homes.intersection(trees.changed_paths(base, patched))
    new = trees.read(patched, paths)
    for path, old in trees.read(base, sorted(paths)).items():
        if not keeps_doctests(path, old, new.get(path, b"")):
            detail = valid(f"the patch changes existing doctests ({path})")
            yield Finding(kind=FINDING_KIND_CHANGED_TEST, path=valid(path), detail=detail)


def files_run_by(command: str) -> set[str]:
    """The scripts that a test command starts."""
    first = re.findall(r"(?:^|[;&|\n])\s*(?:\w+=\S* +)*([\w./-]+)", command)
    interpreted = re.findall(
        r"\b(?:sh|bash|python[\d.]*|node|perl|ruby)(?: +-\S+)* +([\w./-]+)", command
    )
    modules = re.findall(r" -m +([\w.]+)", command)
    return {
        *(word.removeprefix("./") for word in (*first, *interpreted)),
        *(f"{name.replace('.', '/')}{end}" for name in modules for end in (".py", "/__main__.py")),
        *(_MAKEFILES if "make" in first else ()),
    }


def _changes_runner_part(trees: Trees, base: str, patched: str, path: str) -> bool:
    if not (read := _RUNNER_PARTS.get(PurePosixPath(path).name)):
        return False
    try:
        return read(trees.text(base, path)) != read(trees.text(patched, path))
    except (ValueError, AttributeError, configparser.Error):
        return True
