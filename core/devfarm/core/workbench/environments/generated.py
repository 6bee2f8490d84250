"""The files that a build writes among the source, which git ignores and the code imports.

They are told by an allow-list, since what git ignores may as well be a key, an answer, or a stale
copy of the source that would hide a change to it.
"""

import os
import posixpath
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path

from devfarm.core.paths import is_inside_tree, matcher
from devfarm.core.trees.conventions import looks_like_test
from devfarm.core.workbench.environments.python_projects import PythonProject

_VERSION_FILE = r"_*(?:[a-z]+_)?version(?:_[a-z]+)?_*\.py"
_NAMED_VERSION_FILE = r"""(?:version[-_]file|write_to|versionfile_source)["']?\s*[=:]\s*["']?"""
_is_protobuf = matcher(["*_pb2.py", "*_pb2_grpc.py", "*.pb.go"])
is_native_source = matcher(
    [
        *("*.[ch]", "*.cc", "*.hh", "*.[ch]pp", "*.cxx", "*.cu", "*.[fF]", "*.[fF]90", "*.[sS]"),
        *("*.pyx", "*.px[di]", "*.i", "*.rs", "*.zig", "*.in", "!MANIFEST.in", "!*requirements*"),
    ]
)


def generated_among(
    untracked: Iterable[str], tracked: Collection[str], projects: Iterable[PythonProject]
) -> list[str]:
    """Each lies beside tracked files, which those of `build/` and `dist/` do not."""
    folders = set(map(posixpath.dirname, tracked))
    named = {name for project in projects for name in _version_files(project)}

    def is_generated(path: str) -> bool:
        folder, name = posixpath.split(path)
        is_version = name in named or re.fullmatch(rf"{_VERSION_FILE}|version\.[cm]?[jt]s", name)
        return (
            bool(is_version or name == "Cargo.lock" or _sources_of(path))
            and folder in folders
            and is_inside_tree(path)
            and not looks_like_test(f"{_stem(path)}.py")
            and not hides_source(path, tracked)
        )

    return sorted(filter(is_generated, untracked))


def hides_source(path: str, tracked: Collection[str]) -> bool:
    """Whether it would be loaded in place of a tracked module, which it may be compiled from."""
    endings = (".py", "/__init__.py", ".ts", ".mts", ".cts", ".tsx")
    return path in tracked or any(_stem(path) + ending in tracked for ending in endings)


def stale_among(generated: Iterable[str], changed: Callable[[], Iterable[str]]) -> list[str]:
    """Those that may be compiled from a file that has changed."""
    compiled = {path: is_source for path in generated if (is_source := _sources_of(path))}
    sources = [path for path in changed() if not looks_like_test(path)] if compiled else []
    return [path for path, is_source in compiled.items() if any(map(is_source, sources))]


def needs_building(project: PythonProject, present: Iterable[str]) -> bool:
    """Whether its build says that it writes a version file or an extension that is not there."""
    names = {posixpath.basename(path) for path in present if path.startswith(project.path(""))}
    has_extension = (
        "ext_modules" in project.texts["setup.py"]
        or "rust_extensions" in project.texts["setup.py"]
        or "ext-modules" in project.tool("setuptools")
        or project.tool("maturin").get("python-source")
    )
    lacks_extension = has_extension and not any(name.endswith(".so") for name in names)
    return bool(lacks_extension or set(_version_files(project)) - names)


def files_under(tree: Path) -> Iterator[str]:
    for folder, folders, names in os.walk(tree):
        folders[:] = [name for name in folders if name not in ("node_modules", ".venv", "venv")]
        yield from (os.path.relpath(f"{folder}/{name}", tree) for name in names)


def _version_files(project: PythonProject) -> Iterator[str]:
    for name in ("pyproject.toml", "setup.cfg", "setup.py"):
        paths = re.findall(rf"{_NAMED_VERSION_FILE}([\w./-]+\.py)\b", project.texts[name])
        yield from map(posixpath.basename, paths)
    yield from re.findall(rf"""["'/]({_VERSION_FILE})["']""", project.texts["setup.py"])


def _sources_of(path: str) -> Callable[[str], bool] | None:
    if path.endswith(".mo"):
        return lambda source: source.endswith(".po")
    if _is_protobuf(path):
        return lambda source: source.endswith(".proto")
    return is_native_source if path.endswith(".so") else None


def _stem(path: str) -> str:
    folder, name = posixpath.split(path)
    return posixpath.join(folder, name.partition(".")[0])
