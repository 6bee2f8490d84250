"""Finds the packages that the user has already installed for a repository.

The workbench is slow to load, so each part of it is imported only where it has something to do.
"""

import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from devfarm.core.paths import is_inside_tree, matcher
from devfarm.core.trees.git import Git, GitError
from devfarm.gateway.repository import Repository, common_folder
from devfarm.v1.environment_pb2 import Environment, Loan
from devfarm.v1.run_pb2 import Project

_USUAL_NAMES = (".venv", "venv", "env", ".env", ".virtualenv")
_VARIABLES = ("UV_PROJECT_ENVIRONMENT", "VIRTUAL_ENV")


def local_environment(root: Path, toolchains: Sequence[Path] = ()) -> Environment:
    # A linked worktree often has no packages of its own.
    common = common_folder(root)
    main = common.resolve().parent if common.name == ".git" else root
    checkouts = list(dict.fromkeys([root, main]))
    for toolchain in toolchains:
        from devfarm.core.workbench.environments.toolchains import refuse_toolchain_around

        refuse_toolchain_around(toolchain, *checkouts)
    nested = os.fsdecode(Git(root).run("ls-files", "-z", "--", "*/*")).split("\0")[:-1]
    venvs = (each for each in _venv_folders(checkouts, nested) if (each / "pyvenv.cfg").is_file())
    environment = Environment(
        virtual_environment=_first_untracked(venvs, checkouts),
        node_modules=_node_modules("", checkouts),
        checkouts=filter(str.isprintable, map(str, [*checkouts, common.resolve()])),
    )
    for folder in _subprojects(nested, ["package.json"]):
        if source := _node_modules(folder, checkouts):
            environment.more_node_modules.add(path=f"{folder}/node_modules", source=source)
    return environment


def generated_files(repository: Repository, commit: str, project: Project) -> list[Loan]:
    """The worker's sandbox gets these too, so none is a path that the project withholds."""
    # A folder that is ignored whole is named as one, and is not searched.
    listing = ("--others", "--ignored", "--exclude-standard", "--directory")
    ignored = repository.listed(*listing) if repository.untracked else []
    if all(path.endswith("/") for path in ignored):
        return []
    from devfarm.core.workbench.environments.files import Bounds
    from devfarm.core.workbench.environments.generated import generated_among, stale_among
    from devfarm.core.workbench.environments.manifests import Manifests
    from devfarm.core.workbench.environments.python_projects import PythonProjects

    manifests = Manifests(repository.trees, repository.tree(commit))
    paths = generated_among(ignored, manifests.paths, PythonProjects(manifests).installed)

    def unlike_the_commit() -> list[str]:
        head = repository.commit("HEAD") or commit
        return repository.uncommitted_paths() + repository.trees.changed_paths(commit, head)

    stale = stale_among(paths, unlike_the_commit)
    is_withheld = matcher([*project.test_patterns, *project.withheld_patterns])
    sources = {path: str(repository.root / path) for path in paths if path not in stale}
    return [
        Loan(path=path, source=source)
        for path, source in sources.items()
        if not is_withheld(path) and source.isprintable() and Bounds(repository.root).file(source)
    ]


def _subprojects(paths: Sequence[str], manifests: Sequence[str]) -> list[str]:
    split = (path.rpartition("/") for path in paths)
    folders = {folder for folder, _, name in split if name in manifests}
    return sorted(filter(is_inside_tree, folders))


def _node_modules(folder: str, checkouts: list[Path]) -> str:
    found = (checkout / folder / "node_modules" for checkout in checkouts)
    return _first_untracked(filter(Path.is_dir, found), checkouts)


def _venv_folders(checkouts: list[Path], nested: Sequence[str]) -> Iterator[Path]:
    root, *others = checkouts
    yield from (root / name for name in _USUAL_NAMES)
    for variable in filter(os.environ.get, _VARIABLES):
        folder = root / os.environ[variable]
        if folder.resolve() != Path(sys.prefix).resolve() or _is_of_project(folder, checkouts):
            yield folder
    yield from (checkout / name for checkout in others for name in _USUAL_NAMES)
    if not nested:
        return
    from devfarm.core.workbench.environments.manifests import is_aside
    from devfarm.core.workbench.environments.python_projects import PROJECT_FILES

    subprojects = _subprojects(nested, [*PROJECT_FILES, "requirements.txt"])
    for subproject in sorted(subprojects, key=is_aside):
        yield from (checkout / subproject / name for checkout in checkouts for name in _USUAL_NAMES)


def _is_of_project(venv: Path, checkouts: list[Path]) -> bool:
    origins = [each.read_bytes() for each in venv.glob("lib/*/site-packages/*/direct_url.json")]
    return any(
        venv.is_relative_to(checkout)
        or any(f'"{checkout.as_uri()}"'.encode() in origin for origin in origins)
        for checkout in checkouts
    )


def _first_untracked(folders: Iterator[Path], checkouts: list[Path]) -> str:
    """What a clone brought along, be it only a link, is not the user's own choice."""
    for folder in folders:
        real = folder.resolve()
        is_tracked = any(_tracks(each, path) for each in checkouts for path in {folder, real})
        holds_checkout = any(each.is_relative_to(real) for each in checkouts)
        if not is_tracked and not holds_checkout and str(real).isprintable():
            return str(real)
    return ""


def _tracks(checkout: Path, path: Path) -> bool:
    if not path.is_relative_to(checkout):
        return False
    try:
        return bool(Git(checkout).run("ls-files", "--", f":(literal){path.relative_to(checkout)}"))
    except GitError:
        return True
