"""Reads a worker's reply as edits. What is unclear is refused, never guessed at."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from enum import IntEnum
from pathlib import PurePosixPath

from devfarm.execution.edits.applying import Deletion, Edit, Rename, Replacement, WholeFile
from devfarm.execution.edits.losses import DEFINITION, parse_python
from devfarm.execution.edits.paths import (
    checked_path,
    language_of,
    path_in_comment,
    path_in_info,
    path_in_sentence,
    path_on_line,
    suits,
)
from devfarm.execution.edits.refusal import USE_REPLACEMENTS, UnusableReplyError
from devfarm.execution.replies.blocks import FENCE, REPLACE, SEARCH, CodeBlock, split_reply

__all__ = ["UnusableReplyError", "parse_reply"]

_DIVIDER = re.compile(r"\s*={7}\s*")
_ORDER = re.compile(r"[-*` ]*(DELETE|RENAME):? (.{1,800})")
_ASIDE_INTRO = re.compile(r"(?i)\b(usage|output|prints?|run|tests?|use it|example|install)\b")
_TEST = re.compile(r"(?m)^(def test_|class Test|test\(|describe\()")
_UNCLEAR = "It is unclear which block is which file."


class _Rank(IntEnum):
    """How sure it is that a block is meant as a file."""

    REMARK = 0  # usage, output or the like
    POSSIBLE = 1
    LIKELY = 2
    CERTAIN = 3


def parse_reply(text: str, targets: Sequence[str]) -> list[Edit]:
    pieces = _unwrapped(split_reply(text, targets), targets)
    found: list[Edit | CodeBlock] = []
    for piece in pieces:
        if isinstance(piece, CodeBlock):
            found += _named_edits(piece, targets, found[-1] if found else None) or [piece]
        elif order := _order(piece, targets):
            found.append(order)
    if not found:
        found = [_bare_code([piece for piece in pieces if isinstance(piece, str)], targets)]
    return _without_repeats([_aimed(edit, found, targets) for edit in _placed(found, targets)])


def _how_to_answer(problem: str, targets: Sequence[str]) -> UnusableReplyError:
    example = f", such as {targets[0]}," if targets else ""
    return UnusableReplyError(
        f"{problem} For each file, write its path{example} on a line of its own, and then its "
        "code in one ``` block. Write no other blocks."
    )


def _unwrapped(pieces: list[str | CodeBlock], targets: Sequence[str]) -> list[str | CodeBlock]:
    """Undoes a fence round a path, or round a path and its block."""
    unwrapped: list[str | CodeBlock] = []
    intro = ""
    for index, piece in enumerate(pieces):
        if isinstance(piece, str):
            unwrapped.append(piece)
            continue
        piece, intro = replace(piece, intro=piece.intro or intro), ""
        lines = [line for line in piece.lines if line.strip()]
        is_named = path_on_line(piece.intro, targets)
        if is_named or not lines or lines[0].strip() not in targets:
            unwrapped.append(piece)
        elif len(lines) == 1 and index + 1 < len(pieces):
            intro = lines[0]
        elif len(lines) > 1 and FENCE.fullmatch(lines[1]):
            unwrapped += split_reply("\n".join(piece.lines), targets)
        else:
            unwrapped.append(piece)
    return unwrapped


def _order(line: str, targets: Sequence[str]) -> Edit | None:
    if not (order := _ORDER.fullmatch(line.strip())):
        return None
    names = [name.strip("`*\"' ") for name in re.split(r"->|=>|\u2192| to ", order[2])]
    # "DELETE /users/1" is HTTP, and "DELETE FROM users" SQL.
    if order[1] == "DELETE" and names[0].startswith("/") and not PurePosixPath(names[0]).suffix:
        return None
    if any(" " in name and not path_on_line(name.replace(" ", "_"), targets) for name in names):
        return None
    if len(names) != (1 if order[1] == "DELETE" else 2):
        raise UnusableReplyError("Write `DELETE path` or `RENAME old -> new`, one to a line.")
    paths = [checked_path(name) for name in names]
    return Deletion(*paths) if order[1] == "DELETE" else Rename(*paths)


def _named_edits(
    block: CodeBlock, targets: Sequence[str], previous: Edit | CodeBlock | None
) -> list[Edit]:
    """The block's edits, if the reply says outright which file they are for."""
    path = path_in_info(block.info, targets) or path_on_line(block.intro, targets)
    if any(map(SEARCH.fullmatch, block.lines)):
        path = path or path_in_sentence(block.intro, targets)
        if not path and isinstance(previous, Replacement):
            path = previous.path
        return list(_replacements(block.lines, path, targets))
    lines = [line for line in block.lines if line.strip()]
    if path:
        body = block.lines[1:] if block.lines[:1] == [path] else block.lines
        is_transcript = lines and lines[0].startswith(("$ ", ">>> ")) and path.endswith(".py")
        return [] if is_transcript else [_whole_file(path, body, block.label)]
    if lines and all(map(_ORDER.fullmatch, lines)):
        return [order for line in lines if (order := _order(line, targets))]
    return _files_under_comments(block.lines, targets)


def _files_under_comments(lines: list[str], targets: Sequence[str]) -> list[Edit]:
    """Reads a block that starts with a target's name, and may go on to other targets."""
    files: list[tuple[str, list[str]]] = []
    for line in lines:
        path = line if line in targets else path_in_comment(line, targets)
        if path in targets and not line[0].isspace() and not (files and files[-1][0] == path):
            files.append((path or "", []))
        elif files:
            files[-1][1].append(line)
        elif line.strip():
            break
    return [_whole_file(path, "\n".join(body).strip("\n").split("\n")) for path, body in files]


def _whole_file(path: str, lines: Sequence[str], label: str = "") -> WholeFile:
    is_diff = label == "diff" or any(re.match(r"@@ .*@@|diff --git ", line) for line in lines[:4])
    if is_diff and not path.endswith((".diff", ".patch")):
        raise UnusableReplyError(f"Do not write a diff. {USE_REPLACEMENTS}")
    return WholeFile(checked_path(path), _text(lines) if any(lines) else "")


def _text(lines: Sequence[str]) -> str:
    return "".join(f"{line}\n" for line in lines)


def _replacements(lines: list[str], path: str | None, targets: Sequence[str]) -> Iterator[Edit]:
    start = None
    for index, line in enumerate(lines):
        if start is None and SEARCH.fullmatch(line):
            start = index + 1
        elif start is None:
            path = path_on_line(line, targets) or path
        elif REPLACE.fullmatch(line):
            dividers = [n for n in range(start, index) if _DIVIDER.fullmatch(lines[n])]
            if len(dividers) != 1 or any(map(SEARCH.fullmatch, lines[start:index])):
                raise UnusableReplyError(f"A SEARCH block is malformed. {USE_REPLACEMENTS}")
            if not path and len(targets) != 1:
                raise UnusableReplyError(f"A SEARCH block names no file. {USE_REPLACEMENTS}")
            old, new = lines[start : dividers[0]], lines[dividers[0] + 1 : index]
            yield Replacement(checked_path(path or targets[0]), _text(old), _text(new))
            start = None


def _bare_code(lines: list[str], targets: Sequence[str]) -> Edit:
    lines = "\n".join(lines).strip("\n").split("\n")
    if len(targets) == 1 and targets[0].endswith(".py"):
        lines = lines[1:] if path_on_line(lines[0], targets) == targets[0] else lines
        module = parse_python(_text(lines))
        # A word or two of chatter can be valid Python too.
        if module and any(not isinstance(s, ast.Expr | ast.AnnAssign) for s in module.body):
            return _whole_file(targets[0], lines)
    raise _how_to_answer("Your reply holds no code.", targets)


def _placed(found: list[Edit | CodeBlock], targets: Sequence[str]) -> list[Edit]:
    """Gives each block that names no file to its target, or drops it as a remark."""
    named = [edit for edit in found if not isinstance(edit, CodeBlock)]
    blocks = [block for block in found if isinstance(block, CodeBlock)]
    if not named and len(blocks) == len(targets) == 1:
        return [_lone_file(blocks[0], targets[0])]
    written = {edit.path for edit in named if isinstance(edit, WholeFile | Replacement)}
    repeats = {edit.text for edit in named if isinstance(edit, WholeFile)}
    rivals: dict[str | None, dict[_Rank, list[list[str]]]] = {}
    for block in blocks:
        path, lines = _likely_file(block, targets, written)
        rank = _rank(block, path, targets)
        is_weak = rank is _Rank.POSSIBLE and named and not language_of(block.label)
        if rank and not is_weak and _text(lines) not in repeats:
            rivals.setdefault(path, {}).setdefault(rank, []).append(lines)
    placed: list[Edit] = []
    for path, ranked in rivals.items():
        first, *others = ranked[max(ranked)]
        if path and path not in written and all(lines == first for lines in others):
            placed.append(_whole_file(path, first))
        elif max(ranked) is _Rank.CERTAIN:
            raise _how_to_answer(_UNCLEAR, targets)
    if not named and not placed:
        raise _how_to_answer(_UNCLEAR, targets)
    return [*named, *placed]


def _lone_file(block: CodeBlock, target: str) -> WholeFile:
    if not "".join(block.lines).strip() and not target.endswith("__init__.py"):
        raise _how_to_answer("Your code block is empty.", [target])
    return _whole_file(target, block.lines, block.label)


def _likely_file(
    block: CodeBlock, targets: Sequence[str], written: set[str]
) -> tuple[str | None, list[str]]:
    if block.lines and (path := path_in_comment(block.lines[0], targets)):
        return path, block.lines[1:]
    path = path_in_sentence(block.intro, targets)
    if path and suits(block.label, path):
        return path, block.lines
    suited = [target for target in targets if suits(block.label, target)]
    suited = [target for target in suited if target not in written] or suited
    return suited[0] if len(suited) == 1 else None, block.lines


def _rank(block: CodeBlock, path: str | None, targets: Sequence[str]) -> _Rank:
    text = _text(block.lines)
    is_suited = any(suits(block.label, name) for name in ([path] if path else targets))
    if not is_suited or not text.strip() or text.lstrip().startswith(("$ ", ">>> ")):
        return _Rank.REMARK
    is_aside = _ASIDE_INTRO.search(block.intro)
    if path and path not in targets:
        return _Rank.REMARK if is_aside else _Rank.CERTAIN
    if _TEST.search(text) and "test" not in (path or ""):
        return _Rank.REMARK
    if any(_imports(text, name) for name in ([path] if path else targets)):
        return _Rank.REMARK if path else _Rank.POSSIBLE
    if DEFINITION.search(text):
        return _Rank.LIKELY if is_aside else _Rank.CERTAIN
    return _Rank.REMARK if is_aside else _Rank.POSSIBLE


def _imports(code: str, path: str) -> bool:
    stem = re.escape(PurePosixPath(path).stem)
    statement = rf"(?m)^(from|import) (\S*\.)?{stem}\b(?!\.)|['\"]\./{stem}(\.\w+)?['\"]"
    return bool(re.search(statement, code))


def _aimed(edit: Edit, found: list[Edit | CodeBlock], targets: Sequence[str]) -> Edit:
    """Models drop a target's folder, or make one up, when they write one file."""
    if len(found) > 1 or edit.path in targets or not isinstance(edit, WholeFile | Replacement):
        return edit
    name = re.sub(r"^path/to/", "", edit.path)
    meant = [target for target in targets if f"/{target}".endswith(f"/{name}")]
    return replace(edit, path=meant[0]) if len(meant) == 1 else edit


def _without_repeats(edits: list[Edit]) -> list[Edit]:
    edits = list(dict.fromkeys(edits))
    written: set[str] = set()
    for edit in edits:
        if isinstance(edit, WholeFile):
            if edit.path in written:
                raise UnusableReplyError(f"You wrote {edit.path} twice. Write each file once.")
            written.add(edit.path)
    return edits
