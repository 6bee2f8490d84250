"""Applies a reply's edits, all or none, and loses nothing that the task did not ask to remove."""

import re
import textwrap
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from devfarm.execution.edits.entries import refuse_lost_entries, refuse_lost_lines
from devfarm.execution.edits.lines import LinedFile, Splice, split_lines
from devfarm.execution.edits.losses import (
    Removals,
    defined_names,
    parse_python,
    refuse_lost_names,
    refuse_placeholders,
    refuse_shrinking,
)
from devfarm.execution.edits.merge import (
    CannotMergeError,
    Merge,
    bound_names,
    is_partial,
    python_names,
)
from devfarm.execution.edits.paths import checked_path, path_in_comment
from devfarm.execution.edits.refusal import USE_REPLACEMENTS, UnusableReplyError
from devfarm.execution.edits.search import locate

# Each edit reads its whole file.
MAX_EDITS = 100


@dataclass(frozen=True)
class WholeFile:
    path: str
    text: str
    # It is known to hold only some of a Python file's definitions.
    is_part: bool = False


@dataclass(frozen=True)
class Replacement:
    path: str
    old: str
    new: str


@dataclass(frozen=True)
class Deletion:
    path: str


@dataclass(frozen=True)
class Rename:
    path: str
    new_path: str


Edit = WholeFile | Replacement | Deletion | Rename


@dataclass(frozen=True)
class File:
    content: bytes
    executable: bool


def apply_edits(
    edits: Sequence[Edit],
    read: Callable[[str], File | None],
    task_text: str,
    shown: Collection[str],
) -> dict[str, File | None]:
    """The files that changed, with None for one that is gone."""
    if len(edits) > MAX_EDITS:
        raise UnusableReplyError(f"Make at most {MAX_EDITS} edits in one reply.")
    removals = Removals(task_text)
    files: dict[str, File | None] = {}
    before_edits: dict[str, File] = {}

    def current(path: str) -> File | None:
        return files[path] if path in files else read(path)

    for edit in edits:
        path = checked_path(edit.path)
        file = current(path)
        if isinstance(edit, WholeFile | Replacement):
            if file:
                before_edits.setdefault(path, file)
            files[path] = _edited(edit, file, removals, is_known=path in shown or path in files)
            continue
        # A task also names the files that it only uses.
        may_go = isinstance(edit, Rename) or removals.are_asked
        _refuse_unasked_removal(path, file, task_text if may_go else "")
        files[path] = None
        if isinstance(edit, Rename):
            if current(new_path := checked_path(edit.new_path)):
                raise UnusableReplyError(f"{new_path} exists. RENAME first, and then edit it.")
            files[new_path] = file
    for path, old in before_edits.items():
        if new := files[path]:
            refuse_lost_names(path, _lost_names(path, old, new, removals))
    _refuse_files_as_folders(files, current)
    return {path: file for path, file in files.items() if file != read(path)}


def _refuse_unasked_removal(path: str, file: File | None, task_text: str) -> None:
    if file is None:
        raise UnusableReplyError(f"There is no {path} to delete or rename.")
    names = "|".join(map(re.escape, (path, PurePosixPath(path).name)))
    if not re.search(rf"(?<![\w./-])(\./)?({names})(?![\w/-]|\.\w)", task_text):
        raise UnusableReplyError(f"The task does not ask to delete or rename {path}. Leave it.")


def _refuse_files_as_folders(
    files: dict[str, File | None], current: Callable[[str], File | None]
) -> None:
    for path in filter(files.get, files):
        for folder in PurePosixPath(path).parents[:-1]:
            if current(str(folder)):
                raise UnusableReplyError(f"{folder} is a file, so {path} cannot be made in it.")


def _edited(
    edit: WholeFile | Replacement, file: File | None, removals: Removals, *, is_known: bool
) -> File:
    text = edit.text if isinstance(edit, WholeFile) else edit.new
    if re.search(r"[\0\ud800-\udfff]", text) or (file and b"\0" in file.content):
        raise UnusableReplyError(f"{edit.path} is not plain text. Write only text files.")
    old, new = LinedFile(file.content if file else b""), split_lines(text)
    refuse_placeholders(edit.path, old.lines, new)
    if isinstance(edit, WholeFile):
        splices = _rewritten(edit, old.lines, new, removals, is_known=is_known)
    elif file or not edit.old.strip():
        splices = [locate(edit.path, old.lines, split_lines(edit.old), new)]
    else:
        raise UnusableReplyError(f"There is no {edit.path} to search. Write the whole file.")
    content = old.spliced(splices)
    if (
        isinstance(edit, WholeFile)
        and len(splices) > 1
        and not _is_python(LinedFile(content).lines)
    ):
        raise _incomplete(edit.path)
    return replace(file, content=content) if file else File(content, content.startswith(b"#!"))


def _rewritten(
    edit: WholeFile, old: list[str], new: list[str], removals: Removals, *, is_known: bool
) -> list[Splice]:
    path, is_package = edit.path, edit.path.endswith("__init__.py")
    old_module = parse_python("\n".join(old)) if path.endswith((".py", ".pyi")) else None
    if old_module and old_module.body:
        dedented = new if _is_python(new) else split_lines(textwrap.dedent("\n".join(new)))
        new_module = parse_python("\n".join(dedented))
        if new_module and new_module.body:
            try:
                if edit.is_part or is_partial(old_module, new_module, removals, is_package):
                    return list(Merge(old, dedented, removals).modules(old_module, new_module))
            except (CannotMergeError, RecursionError) as error:
                raise _incomplete(path) from error
            return [_all_lines(path, old, dedented)]
    if not is_known:
        refuse_lost_lines(path, old, new)
    if not removals.are_asked:
        refuse_shrinking(path, old, new)
    refuse_lost_entries(path, old, new, removals)
    return [_all_lines(path, old, new)]


def _all_lines(path: str, old: list[str], new: list[str]) -> Splice:
    # A first-line comment with the file's name was taken for the reply's label.
    is_label = old and path_in_comment(old[0], [path]) == path and new[:1] != old[:1]
    return Splice(1 if is_label else 0, len(old), new)


def _is_python(lines: Sequence[str]) -> bool:
    return parse_python("\n".join(lines)) is not None


def _incomplete(path: str) -> UnusableReplyError:
    return UnusableReplyError(f"Your {path} is only a part of the file. {USE_REPLACEMENTS}")


def _lost_names(path: str, old_file: File, new_file: File, removals: Removals) -> list[str]:
    old, new = LinedFile(old_file.content).lines, LinedFile(new_file.content).lines
    is_python = path.endswith((".py", ".pyi"))
    old_module = parse_python("\n".join(old)) if is_python else None
    new_module = parse_python("\n".join(new)) if is_python else None
    if old_module and new_module:
        names, kept = list(python_names(old_module)), bound_names(new_module)
    elif path.endswith((".md", ".rst", ".txt")):
        return []
    else:
        names, kept = defined_names(old), set(defined_names(new))
    return [name for name in names if name not in kept and not removals.include(name)]
