"""Cuts a reply into lines of prose and blocks of code, and drops the model's reasoning."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from devfarm.execution.edits.losses import DEFINITION
from devfarm.execution.edits.refusal import UnusableReplyError
from devfarm.execution.replies.names import path_in_comment, path_in_info, path_on_line

SEARCH = re.compile(r"\s*(?:<{4,9} ?(?i:SEARCH)>?|-{3,9} ?SEARCH)\s*")
REPLACE = re.compile(r"\s*(?:>{4,9} ?(?i:REPLACE)|\+{3,9} ?REPLACE)\s*")
FENCE = re.compile(r"(?P<indent>[ \t]*+)(?P<mark>`{3,}+|~{3,}+)(?P<info>[^`]*)")
_DIFF = re.compile(r"diff --git |--- .*\n\+\+\+ |@@( |\n)|\*\*\* (Begin Patch|\w+ File:)")
_OPENER = re.compile(rf"{SEARCH.pattern}|\*\*\* Begin Patch\s*")
_CLOSER = re.compile(rf"{REPLACE.pattern}|\*\*\* End Patch\s*")
_FENCE_AFTER_PROSE = re.compile(r"([^`]*(?:`[^`]+`[^`]*)?[:.] ?)(```\w+)")
_THINK = re.compile(r"(?i)\s*<(think|thinking|thought|reasoning)>")
_THINK_END = re.compile(r"(?i)</(think|thinking|thought|reasoning)>")
_TAG_IN_SENTENCE = re.compile(rf"""{_THINK_END.pattern}(?:["'`.,;:)]| [a-z]+(?:\W? |\.?$))""")
_PYTHON_TOKEN = re.compile(r"""\"\"\"|'''|"(?:\\.|[^"\\])*+"?|'(?:\\.|[^'\\])*+'?|#.*""")
_HEREDOC = re.compile(r"""<<[-~<]? ?["'\\]?([A-Z_]{2,})\b""")
LONGER_FENCE = "If a file holds ``` lines, open and close its block with four backticks: ````."


class Files(NamedTuple):
    targets: Sequence[str]
    # The lines that a file has now. They are never taken for markers.
    own_lines: Callable[[str], Sequence[str]] = lambda _: ()


@dataclass(frozen=True)
class CodeBlock:
    lines: list[str]
    info: str = ""  # what follows the opening fence
    intro: str = ""  # the last line of prose before it

    @property
    def label(self) -> str:
        return "".join(re.findall(r"^[\w+]+", self.info.lower()))

    @property
    def is_command(self) -> bool:
        """As in "run", and in "bash run" or "run sh"."""
        return set(self.info.lower().split()) - {"sh", "bash", "shell"} == {"run"}

    @property
    def text(self) -> str:
        return "".join(f"{line}\n" for line in self.lines)

    def path(self, targets: Sequence[str]) -> str | None:
        """The file that is named outright for it."""
        return path_in_info(self.info, targets) or path_on_line(self.intro, targets)

    def form(self, targets: Sequence[str]) -> str:
        """How it begins decides, so that a marker further down is only content."""
        lines = [line for line in self.lines[:20] if line.strip()]
        for start, line in enumerate(lines[:2]):
            if SEARCH.fullmatch(line):
                return "search"
            if self.label in ("diff", "patch") or _DIFF.match("\n".join([*lines[start:], ""])):
                return "diff"
            if not (path_on_line(line, targets) or path_in_comment(line, targets)):
                break
        return "text"


def split_reply(text: str, files: Files) -> list[str | CodeBlock]:
    lines = re.split(r"\r\n|\r|\n", text.removeprefix("\ufeff"))
    try:
        return _pieces(lines.copy(), files)
    except UnusableReplyError:
        # Reasoning that has no opening tag may have left a fence open.
        ends = [index for index, line in enumerate(lines) if _THINK_END.fullmatch(line.strip())]
        if not ends:
            raise
        return _pieces(lines[ends[0] + 1 :], files)


def _pieces(lines: list[str], files: Files) -> list[str | CodeBlock]:
    pieces: list[str | CodeBlock] = []
    index, intro, is_thinking = 0, "", False
    while index < len(lines):
        line = lines[index]
        if not is_thinking and (tag := _THINK.match(line)):
            lines[index] = line[tag.end() :]
            index, is_thinking = _skip_reasoning(lines, index)
        elif _THINK_END.search(line) and not _TAG_IN_SENTENCE.search(line):
            # The opening tag was part of the model's prompt.
            lines[index], pieces, intro = _THINK_END.split(line)[-1], [], ""
        elif FENCE.fullmatch(line) or _OPENER.fullmatch(line):
            block, index = _block(lines, index, intro, files)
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


def _block(lines: list[str], start: int, intro: str, files: Files) -> tuple[CodeBlock, int]:
    if not (fence := FENCE.fullmatch(lines[start])):
        end = closing_marker(lines, start) + 1
        return CodeBlock(lines[start:end], "", intro), end
    head = CodeBlock(lines[start + 1 : start + 20], fence["info"].strip(), intro)
    end = _closing_fence(lines, start, fence, head, files)
    body = lines[start + 1 : end]
    if all(line.startswith(fence["indent"]) for line in body if line.strip()):
        body = [line.removeprefix(fence["indent"]) for line in body]
    return CodeBlock(body, head.info, intro), end + 1


def closing_marker(lines: list[str], start: int) -> int:
    depth = 0
    for index in range(start, len(lines)):
        depth += bool(_OPENER.fullmatch(lines[index])) - bool(_CLOSER.fullmatch(lines[index]))
        if not depth:
            return index
    raise UnusableReplyError(
        "An edit is not finished. After <<<<<<< SEARCH write the old lines, then =======, "
        "then the new lines, then >>>>>>> REPLACE."
    )


def _closing_fence(
    lines: list[str], start: int, opening: re.Match[str], head: CodeBlock, files: Files
) -> int:
    """Models seldom lengthen the fence round a file that holds fences, so those are paired."""
    form, targets, mark = head.form(files.targets), files.targets, opening["mark"]
    path = head.path(targets) or (targets[0] if len(targets) == 1 and not head.label else "")
    form, path = ("text", "") if head.is_command else (form, path)
    is_python = form == "text" and (head.label.startswith("py") or path.endswith(".py"))
    own_fences = sum(line.startswith(mark) for line in files.own_lines(path))
    is_markdown = head.label in ("markdown", "md") or path.lower().endswith((".md", ".mdx"))
    may_nest = (
        form == "text" and not is_python and (own_fences > 0 or (is_markdown and len(mark) == 3))
    )
    slack = 0 if may_nest or form == "diff" else 3

    def rival(index: int) -> re.Match[str] | None:
        fence = FENCE.fullmatch(lines[index])
        is_level = fence and len(fence["indent"].expandtabs(4)) <= len(opening["indent"]) + slack
        return fence if fence and is_level and fence["mark"].startswith(mark) else None

    depth, quote, index = 0, "", start
    while (index := index + 1) < len(lines):
        if form == "search" and SEARCH.fullmatch(lines[index]):
            index = closing_marker(lines, index)
        elif form == "text" and not (is_python or is_markdown) and (end := _heredoc(lines, index)):
            index = end
        elif quote or not (fence := rival(index)):
            quote = _open_quote(lines[index], quote) if is_python else ""
        elif fence["info"].strip():
            depth += 1
        elif depth:
            depth -= 1
        elif may_nest and _opens_inner_block(lines, index, rival, targets):
            depth += 1
        elif (
            may_nest
            and sum(line.startswith(mark) for line in lines[start + 1 : index]) < own_fences
        ):
            break  # it may be one of the file's own
        else:
            return index
    raise UnusableReplyError(
        "A code block, or a string in it, is not closed. End each block with ``` on a line of "
        f"its own. {LONGER_FENCE if may_nest else ''}".strip()
    )


def _opens_inner_block(
    lines: list[str], at: int, rival: Callable[[int], re.Match[str] | None], targets: Sequence[str]
) -> bool:
    """Of two bare fences, the first opens a block in a document, or ends the document."""
    later = filter(rival, range(at + 1, len(lines)))
    second, third = next(later, 0), next(later, len(lines))
    if not second or lines[second].strip(" `~"):
        # No document ends with a colon.
        return "".join(lines[at - 2 : at]).rstrip().endswith(":")
    between, after = lines[at + 1 : second] or [""], lines[second + 1 : third] or [""]
    is_led_up_to = bool(re.fullmatch(r"|#.*|.*:", lines[at - 1].strip()))
    name = path_on_line(between[-1], targets)
    could_introduce = after[0].strip() and (name or between[-1].endswith(":"))
    if is_led_up_to and between[0].strip() and not could_introduce:
        return True
    is_code = name and len(between) <= 2 and after[0].strip() and DEFINITION.match(after[0])
    is_target = len(between) == 1 and name in targets and after[0].strip()
    if is_code or (not is_led_up_to and (is_target or not between[0].strip())):
        return False
    raise UnusableReplyError(f"It is unclear where a file ends. {LONGER_FENCE}")


def _heredoc(lines: list[str], start: int) -> int:
    """Where the here-document that this line opens ends, or 0."""
    if not (opening := _HEREDOC.search(lines[start])):
        return 0
    for index in range(start + 1, len(lines)):
        if lines[index].strip().removesuffix(";") == opening[1]:
            return index
        if opening[0] in lines[index]:
            break
    return 0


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
