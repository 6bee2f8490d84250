"""Reads a reply as edits. Every block is understood, or the whole reply is refused."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import PurePosixPath
from typing import NamedTuple

from devfarm.execution.edits.applying import Deletion, Edit, Rename, Replacement, WholeFile
from devfarm.execution.edits.losses import parse_python
from devfarm.execution.edits.refusal import USE_REPLACEMENTS, UnusableReplyError
from devfarm.execution.edits.strays import MARKER
from devfarm.execution.replies.blocks import (
    FENCE,
    SEARCH,
    CodeBlock,
    Files,
    closing_marker,
    split_reply,
)
from devfarm.execution.replies.diffs import edits_in_diff
from devfarm.execution.replies.illustrations import illustrates, is_output_of, is_transcript
from devfarm.execution.replies.names import (
    kind_of,
    path_in_comment,
    path_on_line,
    paths_in_sentence,
    suits,
)

_COMMAND_BYTES = 100_000
_ORDER = re.compile(r"[-*` ]*(DELETE|RENAME):? (?:(.{1,800}) (?:FROM|from) )?(.{1,800})")


class Reading(NamedTuple):
    edits: list[Edit]
    # The blocks that only show the code in use.
    illustrations: list[str]
    commands: Sequence[str] = ()


def read_reply(text: str, files: Files, *, may_run: bool = False) -> Reading:
    """A worker that may run commands need not edit anything."""
    pieces = split_reply(text, files)
    runs = [each for each in pieces if isinstance(each, CodeBlock) and each.is_command]
    commands = [_command_in(block, may_run) for block in runs]
    pieces = _unwrapped([piece for piece in pieces if piece not in runs], files)
    if may_run and text.strip() and _is_talk(pieces, files.targets):
        return Reading([], [], commands)
    return _edits_in(pieces, files)._replace(commands=commands)


def _command_in(block: CodeBlock, may_run: bool) -> str:
    if not may_run:
        raise UnusableReplyError("You cannot run commands. Write only the code.")
    text = block.text.strip()
    if not text or re.search(r"[\0\ud800-\udfff]", text) or len(text.encode()) > _COMMAND_BYTES:
        raise UnusableReplyError("A `run` block must hold a command, of under 100 kB of text.")
    return text


def _is_talk(pieces: Sequence[str | CodeBlock], targets: Sequence[str]) -> bool:
    """Whether there is neither an edit nor anything that was meant for one."""
    prose = [piece for piece in pieces if isinstance(piece, str)]
    if len(prose) < len(pieces) or any(MARKER.match(e) or _orders(e, targets) for e in prose):
        return False
    try:
        _unfenced(prose, targets)
    except UnusableReplyError:
        return not set(prose) & set(targets)
    return False


def _edits_in(pieces: list[str | CodeBlock], files: Files) -> Reading:
    targets, prose = files.targets, [piece for piece in pieces if isinstance(piece, str)]
    if len(prose) == len(pieces) and not any(_orders(line, targets) for line in prose):
        pieces, prose = [_unfenced(prose, targets)], []
    edits: list[Edit] = []
    unnamed: list[CodeBlock] = []
    for piece in pieces:
        if isinstance(piece, str):
            edits += _orders(piece, targets)
        elif named := _named_edits(piece, files, edits[-1] if edits else None):
            edits += named
        else:
            unnamed.append(piece)
    blocks = [piece for piece in pieces if isinstance(piece, CodeBlock)]
    reading = _with_unnamed(_aimed(edits, files), unnamed, blocks, targets)
    reading = reading._replace(edits=_aimed(reading.edits, files))
    unwritten = set(targets) - {edit.path for edit in reading.edits}
    if not reading.edits or _holds_code(prose, sorted(unwritten)):
        raise _how_to_answer("Your reply has no code, or some outside a block.", targets)
    return reading


def _holds_code(prose: list[str], unwritten: Sequence[str]) -> bool:
    """An edit's marks, a quoted block, or a target's name with its text in no block."""
    lines = [line for line in prose if line.strip()]
    for line, following in zip(lines, [*lines[1:], ""], strict=False):
        is_named = not paths_in_sentence(line, unwritten).isdisjoint(unwritten)
        is_label = path_on_line(line, unwritten) in unwritten
        if (
            MARKER.match(line)
            or line in unwritten
            or re.match(r"\s*>[> ]*```", line)
            or (is_named and re.search(r"^\s*<\w+[ >]|: *```.+```$", line))
            or (is_label and re.match(r"(?: {4}|\t)\s*+(?![-*] )|```", following))
        ):
            return True
    return False


def _how_to_answer(problem: str, targets: Sequence[str]) -> UnusableReplyError:
    example = f", such as `{targets[0]}`," if targets else ""
    return UnusableReplyError(
        f"{problem} For each file, write its path in backticks{example} on a line of its own "
        "and then its code in one ``` block, and write no other blocks."
    )


def _unwrapped(pieces: list[str | CodeBlock], files: Files) -> list[str | CodeBlock]:
    """Undoes a fence round a path, or round a path and its block."""
    unwrapped: list[str | CodeBlock] = []
    intro = ""
    for index, piece in enumerate(pieces):
        if isinstance(piece, str):
            unwrapped.append(piece)
            continue
        piece, intro = replace(piece, intro=piece.intro or intro), ""
        lines = [line for line in piece.lines if line.strip()]
        if piece.path(files.targets) or not lines or lines[0].strip() not in files.targets:
            unwrapped.append(piece)
        elif len(lines) == 1 and index + 1 < len(pieces):
            intro = lines[0]
        elif len(lines) > 1 and FENCE.fullmatch(lines[1]):
            unwrapped += split_reply(piece.text, files)
        else:
            unwrapped.append(piece)
    return unwrapped


def _unfenced(lines: list[str], targets: Sequence[str]) -> CodeBlock:
    """A reply that is nothing but a diff, or the Python of the only target."""
    block = CodeBlock("\n".join(lines).strip("\n").split("\n"))
    if block.form(targets) == "diff":
        return block
    if len(targets) == 1 and targets[0].endswith(".py"):
        is_labelled = path_on_line(block.lines[0], targets) == targets[0]
        block = CodeBlock(block.lines[is_labelled:], intro=targets[0])
        module = parse_python(block.text)
        # A word or two of chatter can be valid Python too.
        if module and any(not isinstance(s, ast.Expr | ast.AnnAssign) for s in module.body):
            return block
    raise _how_to_answer("Your reply holds no code.", targets)


def _orders(line: str, targets: Sequence[str]) -> list[Edit]:
    if not (order := _ORDER.fullmatch(line.strip())):
        return []
    paths = [path.strip("`*\"' ") for path in re.split(r"->|=>|\u2192| to ", order[3])]
    # "DELETE /users/1" is HTTP, and "DELETE FROM users" SQL.
    is_route = paths[0].startswith("/") and not PurePosixPath(paths[0]).suffix
    if is_route or any(" " in path and not path_on_line(f"`{path}`", []) for path in paths):
        return []
    if len(paths) != (1 if order[1] == "DELETE" else 2):
        raise UnusableReplyError("Write `DELETE path` or `RENAME old -> new`, one to a line.")
    if order[1] == "RENAME":
        return [Rename(*paths)]
    return [Deletion(paths[0], name.strip("`() ")) for name in (order[2] or "").split(",")]


def _named_edits(block: CodeBlock, files: Files, previous: Edit | None) -> list[Edit]:
    """The block's edits, if its form or the reply says outright which file they are for."""
    targets, path, form = files.targets, block.path(files.targets), block.form(files.targets)
    own = files.own_lines(path) if path else ()
    lines = [line for line in block.lines if line.strip()]
    if form == "diff" and path and path.endswith((".diff", ".patch")):
        form = "diff" if any(line.endswith(path) for line in lines[:2]) else "text"
    if form != "text":
        last = [previous.path] if isinstance(previous, Replacement) else []
        likely = paths_in_sentence(block.intro, targets) or last or targets
        path = path or (next(iter(likely)) if len(likely) == 1 else None)
        return list(_changes(block, form, path, files))
    if path and not (is_transcript(block) and path.endswith(".py")):
        is_labelled = block.lines[:1] == [path] and path not in own
        return [_whole_file(path, block.lines[is_labelled:])]
    if lines and all(_orders(line, targets) for line in lines):
        return [order for line in lines for order in _orders(line, targets)]
    return _files_under_comments(block.lines, files)


def _changes(block: CodeBlock, form: str, path: str | None, files: Files) -> Iterator[Edit]:
    lines, index = block.lines, 0
    while index < len(lines):
        line = lines[index]
        name = path_on_line(line, files.targets) or path_in_comment(line, files.targets)
        if form == "diff" and line.strip() and not (name and line[0] not in " +-@*"):
            yield from edits_in_diff(CodeBlock(lines[index:]).text, path)
            return
        if SEARCH.fullmatch(line):
            start, index = index + 1, closing_marker(lines, index)
            divider = line[: -len(line.lstrip())] + "======="
            body = [each.rstrip() for each in lines[start:index]]
            if not path or divider not in body:
                problem = "is malformed" if path else "names no file"
                raise UnusableReplyError(f"A SEARCH block {problem}. {USE_REPLACEMENTS}")
            if line in files.own_lines(path)[:1]:
                raise UnusableReplyError(f"Write your change to {path} as a unified diff.")
            middle = start + body.index(divider)
            old, new = CodeBlock(lines[start:middle]), CodeBlock(lines[middle + 1 : index])
            yield Replacement(path, old.text, new.text)
        elif line.strip() and not name:
            raise UnusableReplyError(f"`{line[:80]}` is in no SEARCH block. {USE_REPLACEMENTS}")
        path, index = name or path, index + 1


def _files_under_comments(lines: list[str], files: Files) -> list[Edit]:
    """Reads a block that starts with a target's name, and may go on to other targets."""
    found: list[tuple[str, list[str]]] = []
    for line in lines:
        path = line if line in files.targets else path_in_comment(line, files.targets)
        is_content = found and (found[-1][0] == path or line in files.own_lines(found[-1][0]))
        if path and path in files.targets and not line[0].isspace() and not is_content:
            found.append((path, [line] if line in files.own_lines(path) else []))
        elif found:
            found[-1][1].append(line)
        elif line.strip():
            break
    return [_whole_file(path, "\n".join(body).strip("\n").split("\n")) for path, body in found]


def _whole_file(path: str, lines: list[str]) -> WholeFile:
    return WholeFile(path, CodeBlock(lines).text if any(lines) else "")


def _with_unnamed(
    edits: list[Edit], unnamed: list[CodeBlock], blocks: list[CodeBlock], targets: Sequence[str]
) -> Reading:
    """Each block is an illustration, a repeat, or the one file that it can be."""
    shown: list[CodeBlock] = []
    for before, block in zip([None, *unnamed], unnamed, strict=False):
        others = [other for other in blocks if other.lines != block.lines]
        is_output = before and before in shown and is_output_of(block, before)
        if is_transcript(block) or is_output or illustrates(block, others, targets):
            shown.append(block)
    reading = Reading(edits.copy(), [])
    for block in sorted(unnamed, key=shown.__contains__):
        if any(isinstance(each, WholeFile) and each.text == block.text for each in reading.edits):
            continue
        written = {edit.path for edit in reading.edits}
        is_alone = len(blocks) - len(shown) == 1 and block not in shown
        paths, lines = _possible_files(block, targets, written, is_alone)
        if block in shown and (not paths or is_transcript(block)):
            reading.illustrations.append(block.text)
        elif not block.text.strip() and not "".join(paths).endswith("__init__.py"):
            raise _how_to_answer("Your code block is empty.", targets)
        elif len(paths) == 1 and (block not in shown or paths[0] in block.intro):
            reading.edits.append(_whole_file(paths[0], lines))
        else:
            first = block.text.strip().split("\n")[0][:60]
            raise _how_to_answer(f"It is unclear which file the block with `{first}` is.", targets)
    return reading


def _possible_files(
    block: CodeBlock, targets: Sequence[str], written: set[str], is_alone: bool
) -> tuple[list[str], list[str]]:
    """The files that are left for it to be, and its lines without the label."""
    label = block.label
    if block.lines and (path := path_in_comment(block.lines[0], targets)):
        return [path] if path not in written else [], block.lines[1:]
    left = [path for path in targets if path not in written]
    if is_alone:
        left = [p for p in left if suits(label, p) or not kind_of(PurePosixPath(p).suffix[1:])]
    else:
        left = [path for path in left if kind_of(label) and suits(label, path)]
    mentioned = paths_in_sentence(block.intro, targets) - written
    if suited := sorted(path for path in mentioned if suits(label, path)):
        # "It needs `util.py`:" and "Now `util.py`:" differ only in their words.
        is_sure = suited[0] in targets or (not left and f"`{suited[0]}`" in block.intro)
        return suited if is_sure else [*suited, ""], block.lines
    return left, block.lines


def _aimed(edits: list[Edit], files: Files) -> list[Edit]:
    """Models drop a target's folder, or make one up, when they write one file."""
    paths = {e.path if isinstance(e, WholeFile | Replacement) else "" for e in edits}
    if len(paths) != 1 or (path := paths.pop()) in files.targets or files.own_lines(path):
        return edits
    meant = [t for t in files.targets if f"/{t}".endswith("/" + path.removeprefix("path/to/"))]
    return [replace(edit, path=meant[0]) for edit in edits] if len(meant) == 1 else edits
