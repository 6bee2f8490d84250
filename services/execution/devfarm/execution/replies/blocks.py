"""Cuts a reply into lines of prose and blocks of code, and drops the model's reasoning."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from devfarm.execution.edits.paths import path_in_info, path_on_line
from devfarm.execution.edits.refusal import UnusableReplyError

SEARCH = re.compile(r"(?i)\s*<{4,9} ?SEARCH>?\s*")
REPLACE = re.compile(r"(?i)\s*>{4,9} ?REPLACE\s*")
FENCE = re.compile(r"(?P<indent>[ \t]*+)(?P<mark>`{3,}+|~{3,}+)(?P<info>[^`]*)")
_FENCE_AFTER_PROSE = re.compile(r"([^`]*(?:`[^`]+`[^`]*)?[:.] ?)(```\w+)")
_THINK = re.compile(r"(?i)\s*<(think|thinking|thought|reasoning)>")
_THINK_END = re.compile(r"(?i)</(think|thinking|thought|reasoning)>")
_PYTHON_TOKEN = re.compile(r"""\"\"\"|'''|"(?:\\.|[^"\\])*+"?|'(?:\\.|[^'\\])*+'?|#.*""")
_DOCUMENTS = (".md", ".mdx", ".markdown", ".rst", ".txt")


@dataclass(frozen=True)
class CodeBlock:
    lines: list[str]
    info: str  # what follows the opening fence
    intro: str  # the last line of prose before it

    @property
    def label(self) -> str:
        return "".join(re.findall(r"^[\w+]+", self.info.lower()))


def split_reply(text: str, targets: Sequence[str]) -> list[str | CodeBlock]:
    lines = re.split(r"\r\n|\r|\n", text.removeprefix("\ufeff"))
    try:
        return _pieces(lines.copy(), targets)
    except UnusableReplyError:
        # Reasoning that has no opening tag may have left a fence open.
        ends = [index for index, line in enumerate(lines) if _THINK_END.fullmatch(line.strip())]
        if not ends:
            raise
        return _pieces(lines[ends[0] + 1 :], targets)


def _pieces(lines: list[str], targets: Sequence[str]) -> list[str | CodeBlock]:
    pieces: list[str | CodeBlock] = []
    index, intro, is_thinking = 0, "", False
    while index < len(lines):
        line = lines[index]
        if not is_thinking and (tag := _THINK.match(line)):
            lines[index] = line[tag.end() :]
            index, is_thinking = _skip_reasoning(lines, index)
        elif (tag := _THINK_END.search(line)) and not re.search(r"[\"'`]", line[tag.end() :][:1]):
            # The opening tag was part of the model's prompt.
            lines[index], pieces, intro = _THINK_END.split(line)[-1], [], ""
        elif FENCE.fullmatch(line) or SEARCH.fullmatch(line):
            block, index = _block(lines, index, intro, targets)
            pieces.append(block)
            intro = ""
        elif glued := _FENCE_AFTER_PROSE.fullmatch(line[:400]):
            intro, lines[index] = glued.groups()
        else:
            pieces.append(line)
            index, intro = index + 1, line.strip() or intro
    last = next((piece for piece in reversed(pieces) if piece), "")
    if is_thinking and not isinstance(last, CodeBlock):
        raise UnusableReplyError("Your reply ended while you were thinking. Write only the code.")
    return pieces


def _skip_reasoning(lines: list[str], start: int) -> tuple[int, bool]:
    """Where the reply goes on, and whether the reasoning was left open."""
    for index in range(start, len(lines)):
        if _THINK_END.search(lines[index]):
            lines[index] = _THINK_END.split(lines[index])[-1]
            return index, False
    return start, True


def _block(
    lines: list[str], start: int, intro: str, targets: Sequence[str]
) -> tuple[CodeBlock, int]:
    fence = FENCE.fullmatch(lines[start])
    if not fence:
        end = _replacement_end(lines, start) + 1
        return CodeBlock(lines[start:end], "", intro), end
    block = CodeBlock([], fence["info"].strip(), intro)
    path = path_in_info(block.info, targets) or path_on_line(intro, targets)
    path = path or (targets[0] if len(targets) == 1 and not block.label else "")
    end = _closing_fence(
        lines,
        start,
        fence,
        is_python=block.label in ("python", "py", "python3") or path.endswith(".py"),
        is_document=block.label in ("markdown", "md") or path.lower().endswith(_DOCUMENTS),
        targets=targets,
    )
    body = lines[start + 1 : end]
    if all(line.startswith(fence["indent"]) for line in body if line.strip()):
        body = [line.removeprefix(fence["indent"]) for line in body]
    return CodeBlock(body, block.info, intro), end + 1


def _replacement_end(lines: list[str], start: int) -> int:
    for index in range(start + 1, len(lines)):
        if REPLACE.fullmatch(lines[index]):
            return index
    raise UnusableReplyError(
        "A SEARCH block is not finished. After the old lines write =======, then the new lines, "
        "then >>>>>>> REPLACE."
    )


def _closing_fence(
    lines: list[str],
    start: int,
    opening: re.Match[str],
    *,
    is_python: bool,
    is_document: bool,
    targets: Sequence[str],
) -> int:
    """Models seldom lengthen the fence round a file that holds fences, so those are paired."""
    depth, quote, index = 0, "", start
    while (index := index + 1) < len(lines):
        line = lines[index]
        fence = None if quote else _rival_fence(line, opening)
        if SEARCH.fullmatch(line) and not quote:
            index = _replacement_end(lines, index)
        elif not fence:
            quote = _open_quote(line, quote) if is_python else ""
        elif fence["info"].strip():
            depth += 1
        elif depth:
            depth -= 1
        elif is_document and _opens_inner_block(lines, index, opening, targets):
            depth += 1
        else:
            return index
    raise UnusableReplyError(
        "A code block, or a string in it, is not closed; the reply may have been cut off. "
        "Answer again, more briefly, and end each block with ``` on a line of its own."
    )


def _rival_fence(line: str, opening: re.Match[str]) -> re.Match[str] | None:
    fence = FENCE.fullmatch(line)
    if not fence or not fence["mark"].startswith(opening["mark"]):
        return None
    return fence if len(fence["indent"].expandtabs(4)) < len(opening["indent"]) + 4 else None


def _opens_inner_block(
    lines: list[str], start: int, opening: re.Match[str], targets: Sequence[str]
) -> bool:
    """A bare fence opens a block if text follows at once, and another bare fence ends that."""
    if len(opening["mark"]) > 3 or start + 1 == len(lines) or not lines[start + 1].strip():
        return False
    above = ""
    for index in range(start + 1, len(lines)):
        if fence := _rival_fence(lines[index], opening):
            introduces = above.endswith(":") or path_on_line(above, targets)
            return not fence["info"].strip() and not introduces
        above = lines[index].strip() or above
    return False


def _open_quote(line: str, quote: str) -> str:
    """The triple quote that is open after this line of Python."""
    position = 0
    while True:
        if quote:
            closed = re.compile(rf"(?:\\.|[^\\])*?{quote}").match(line, position)
            if not closed:
                return quote
            position = closed.end()
        if not (token := _PYTHON_TOKEN.search(line, position)):
            return ""
        position, quote = token.end(), token[0] if token[0] in ('"""', "'''") else ""
