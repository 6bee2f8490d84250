"""Applies a reply's edits, all or none, and loses nothing that was not meant to go."""

import ast
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from devfarm.execution.edits.indents import converted, units
from devfarm.execution.edits.lines import LinedFile, Splice
from devfarm.execution.edits.losses import defined_names, entries, parse_python, refuse_broken_data
from devfarm.execution.edits.merge import Merge
from devfarm.execution.edits.omissions import is_part, without
from devfarm.execution.edits.python import CannotMergeError, bound_names, python_names, string_lines
from devfarm.execution.edits.refusal import USE_REPLACEMENTS, UnusableReplyError
from devfarm.execution.edits.removals import Removals, names_file
from devfarm.execution.edits.search import divided, locate
from devfarm.execution.edits.strays import (
    refuse_gaps,
    refuse_instructions,
    refuse_line_numbers,
    refuse_markers,
    refuse_placeholders,
)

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
    # From a diff: it has no divider, and never means the end of the file.
    is_hunk: bool = False


@dataclass(frozen=True)
class Deletion:
    path: str
    # A definition or an entry in the file. If it is empty, the file itself goes.
    name: str = ""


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
    removals: Removals,
    shown: Collection[str],
) -> dict[str, File | None]:
    """The files that changed, with None for one that is gone."""
    edits = _checked(edits)
    files: dict[str, File | None] = {}
    before_edits: dict[str, File | None] = {}

    def current(path: str) -> File | None:
        return files[path] if path in files else read(path)

    for edit in sorted(edits, key=lambda edit: not (isinstance(edit, Deletion) and edit.name)):
        path, file = edit.path, current(edit.path)
        if isinstance(edit, WholeFile | Replacement):
            before_edits.setdefault(path, file)
            files[path] = _edited(edit, file, removals, is_known=path in shown or path in files)
        elif file and isinstance(edit, Deletion) and edit.name:
            before_edits.setdefault(path, file)
            removals.meant[path].add(edit.name)
        else:
            files |= _moved(edit, file, removals, current)
    for path, old in before_edits.items():
        if old and (new := current(path)):
            files[path] = _settled(path, old, new, removals)
    for order in (edit for edit in edits if isinstance(edit, Deletion) and edit.name):
        _refuse_unless_gone(order, before_edits[order.path], current(order.path), edits)
    for path in filter(files.get, files):
        if folder := next(filter(current, map(str, PurePosixPath(path).parents[:-1])), None):
            raise UnusableReplyError(f"{folder} is a file, so {path} cannot be made in it.")
    removals.insist_on_answers()
    return {path: file for path, file in files.items() if file != read(path)}


def _checked(edits: Sequence[Edit]) -> list[Edit]:
    edits = list(dict.fromkeys(replace(edit, path=checked_path(edit.path)) for edit in edits))
    if len(edits) > MAX_EDITS:
        raise UnusableReplyError(f"Make at most {MAX_EDITS} edits in one reply.")
    for number, edit in enumerate(edits):
        earlier = [e.path for e in edits[:number] if isinstance(e, WholeFile | Replacement)]
        if isinstance(edit, WholeFile) and edit.path in earlier:
            raise UnusableReplyError(f"You wrote {edit.path} twice. Write each file once.")
    return edits


def checked_path(path: str) -> str:
    parts = [part for part in path.replace("\\", "/").split("/") if part not in ("", ".")]
    if (
        not parts
        or not path.isprintable()
        or re.match(r"[/\\]|~/|[a-zA-Z]:", path)
        or any(part == ".." or part.lower().rstrip(". ") == ".git" for part in parts)
        or any(len(part.encode()) > 255 for part in parts)
    ):
        raise UnusableReplyError(
            f"The path {path[:100]!r} is not allowed. Write a plain path from the project's "
            "root, with no leading /, no .. and no .git."
        )
    return "/".join(parts)


def _moved(
    edit: Deletion | Rename,
    file: File | None,
    removals: Removals,
    current: Callable[[str], File | None],
) -> dict[str, File | None]:
    if file is None:
        raise UnusableReplyError(f"There is no {edit.path} to delete or rename.")
    if not names_file(removals.task_text, edit.path):
        raise UnusableReplyError(
            f"The task does not ask to delete or rename {edit.path}. Leave it."
        )
    if isinstance(edit, Deletion):
        # A task also names the files that it only uses.
        removals.ask(f"deletes {edit.path}")
        return {edit.path: None}
    if current(new_path := checked_path(edit.new_path)):
        raise UnusableReplyError(f"{new_path} exists. RENAME first, and then edit it.")
    return {edit.path: None, new_path: file}


def _edited(
    edit: WholeFile | Replacement, file: File | None, removals: Removals, *, is_known: bool
) -> File:
    path, text = edit.path, edit.text if isinstance(edit, WholeFile) else edit.new
    if re.search(r"[\0\ud800-\udfff]", text) or (file and b"\0" in file.content):
        raise UnusableReplyError(f"{path} is not plain text. Write only text files.")
    old = LinedFile(path, file.content if file else b"")
    new = old.as_shown(text)
    refuse_placeholders(path, old.lines, new)
    refuse_line_numbers(path, old.lines, new)
    if isinstance(edit, WholeFile):
        refuse_markers(path, old.lines, new)
        refuse_instructions(path, old.lines, new)
        content = _rewritten(edit, old, new, removals, is_known=is_known)
    else:
        wanted = old.as_shown(edit.old)
        if edit.old.strip() and not file:
            raise UnusableReplyError(f"There is no {path} to search. Write the whole file.")
        if edit.is_hunk and old.lines and not edit.old.strip():
            raise UnusableReplyError(f"Give each hunk for {path} some unchanged lines round it.")
        sides = (wanted, new) if edit.is_hunk else divided(old.lines, wanted, new)
        content = old.spliced([locate(path, old.lines, *sides, is_hunk=edit.is_hunk)])
        if file and content == file.content and (edit.is_hunk or edit.old != edit.new):
            raise UnusableReplyError(
                f"An edit to {path} has no effect. A file keeps its line ends, its last newline "
                "or lack of one, and what is not UTF-8."
            )
        if not edit.is_hunk:
            refuse_markers(path, old.lines, LinedFile(path, content).lines)
    return replace(file, content=content) if file else File(content, content.startswith(b"#!"))


def _rewritten(
    edit: WholeFile, old: LinedFile, new: list[str], removals: Removals, *, is_known: bool
) -> bytes:
    path = edit.path
    old_module, new_module = _module(path, old.lines), _module(path, new)
    if is_indented := not new_module:
        match _module(path, ["if 1:", *new]):
            case ast.Module([ast.If() as wrapper]):
                new_module = ast.Module(ast.increment_lineno(wrapper, -1).body, [])
    style = units(path, old.lines, new, widths=bool(new_module))
    own = set(old.lines)
    data = string_lines(new_module) if new_module else {n for n, x in enumerate(new) if x in own}
    restyled = [line if n in data else converted(line, *style) for n, line in enumerate(new)]
    # If only the indentation differs, that is the change.
    new = new if restyled == old.lines else restyled
    if not (old_module and old_module.body and new_module and new_module.body):
        _guard_text(path, old.lines, new, removals, is_known=is_known)
    elif edit.is_part or is_indented or is_part(path, old_module, new_module, removals):
        merge = Merge(old.lines, new, removals.meant[path])
        content = old.spliced(merge.modules(old_module, new_module))
        if not _module(path, LinedFile(path, content).lines):
            raise CannotMergeError
        return content
    # A model is not shown the blank lines at a file's end.
    end = max((n + 1 for n, line in enumerate(old.lines) if line.strip()), default=0)
    return old.spliced([Splice(0, end if new and new[-1].strip() else len(old.lines), new)])


def _guard_text(
    path: str, old: list[str], new: list[str], removals: Removals, *, is_known: bool
) -> None:
    if not is_known and {*map(str.strip, old)} - {"", *map(str.strip, new)}:
        raise UnusableReplyError(
            f"{path} exists already, and your version would lose what is in it. Leave it alone."
        )
    had, has = entries(path, old), set(entries(path, new))
    before, after = (sum(1 for line in lines if line.strip()) for lines in (old, new))
    lost = [entry for entry in had if entry not in has]
    has_shrunk = after * 2 < before and (before >= 6 or not after)
    # Only its entries can show that a much shorter text is the whole file, and not a piece.
    if has_shrunk and not (after and had and not path.endswith(".py")):
        raise UnusableReplyError(
            f"Your {path} has {after} lines where there were {before}, so most of the file would "
            f"be lost. Write all of it. {USE_REPLACEMENTS}"
        )
    removals.settle(path, lost, may_be_meant=len(set(lost)) > 1 or len(lost) < len(had))
    # A short file can be no shorter than a piece of it.
    is_other = after <= before > 1 and {*map(str.strip, old)} & {*map(str.strip, new)} <= {""}
    if (has_shrunk and not lost) or (is_other and not had):
        removals.ask(f"removes most of {path}")


def _settled(path: str, old: File, new: File, removals: Removals) -> File:
    """The file without what is meant to go, and with all else that it defined."""
    before, after = LinedFile(path, old.content).lines, LinedFile(path, new.content)
    old_module, new_module = _module(path, before), _module(path, after.lines)
    meant = removals.meant[path]
    refuse_broken_data(path, before, after.lines)
    if old_module and new_module:
        refuse_gaps(path, old_module, new_module)
        names, kept = list(python_names(old_module)), bound_names(new_module)
        new = replace(new, content=after.spliced(without(new_module, after.lines, meant)))
    else:
        names, kept = defined_names(path, before), set(defined_names(path, after.lines))
    removals.settle(path, [name for name in names if name not in kept])
    return new


def _refuse_unless_gone(
    order: Deletion, old: File | None, new: File | None, edits: Sequence[Edit]
) -> None:
    def has(content: bytes) -> bool:
        lines = LinedFile(order.path, content).lines
        module = _module(order.path, lines)
        return order.name in (bound_names(module) if module else entries(order.path, lines))

    is_rewritten = any(
        isinstance(edit, WholeFile) and edit.path == order.path and has(edit.text.encode())
        for edit in edits
    )
    if not (old and has(old.content)) or is_rewritten or (new and has(new.content)):
        raise UnusableReplyError(
            f"`{order.name[:80]}` cannot be deleted from {order.path} like that. {USE_REPLACEMENTS}"
        )


def _module(path: str, lines: Sequence[str]) -> ast.Module | None:
    return parse_python("\n".join(lines)) if path.endswith((".py", ".pyi")) else None
