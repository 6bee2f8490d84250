"""Cuts Markdown into headings, code, comments and single lines of prose.

markdown-it reads lists, quotes and fences. The rules added here cover what people type and
CommonMark would read otherwise, such as a ">>>" line with no fence round it.
"""

import html
import re
import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.token import Token

PROMPT = re.compile(r">>>\s*[^\s>]|\$\s+[^\s\d]")
DIRECTIVE = re.compile(
    r"(?i)(?:\[[ x]\] )?[*_`]{0,3}"
    r"(must[-_ \u2011]?pass|retires?|preserves?(?=[\W_]+beh))[*_` ]{0,3}:"
)
TAG = re.compile(r"</?[a-zA-Z][^<>]*>")
_FENCE = re.compile(r"```|~~~")
HEADING_MARK = re.compile(r"#{2,6}[^#]|# |\*\*\w|<h[1-6]\b")
# These come in pairs, so taking one for output would change how the rest is read.
_ENDS_TRANSCRIPT = re.compile(r"```|~~~|</?(?:details|summary)\b")
_UNDERLINE = re.compile(r"={2,}|-{2,}")
_HTML_ENDS = {"<!--": "-->", "<pre": "</pre>"}
# markdown-it drops the rest of the text when it reaches its own limit on nesting.
_DEEPEST = 40


class Kind(Enum):
    HEADING = auto()
    PROSE = auto()
    FENCED = auto()
    INDENTED = auto()
    BARE = auto()
    COMMENT = auto()


@dataclass(frozen=True)
class Block:
    kind: Kind
    text: str  # without fences, or the marks of the lists and quotes round it
    start: int  # lines count from 0, and `end` is the first one after the block
    end: int
    mark: str = ""  # "##", a heading's underline, or a fence
    label: str = ""  # the language after a fence
    is_left_open: bool = False  # a fence with no end, or one that the next block's end closed
    is_nested: bool = False
    bullet: str = ""  # of the list item that the block begins
    item_end: int = 0

    @property
    def is_code(self) -> bool:
        return self.kind in (Kind.FENCED, Kind.INDENTED, Kind.BARE)

    @property
    def text_line(self) -> int:
        """Where the text starts, counted from 1."""
        return self.start + (2 if self.kind is Kind.FENCED else 1)


def with_plain_line_ends(text: str) -> str:
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def read_blocks(text: str, is_label: Callable[[str], bool] = lambda _: False) -> list[Block]:
    """A line that `is_label` ends the output of an example that has no fence."""
    parser = MarkdownIt("commonmark", {"maxNesting": 2 * _DEEPEST})
    parser.disable(["inline", "text_join", "html_block", "reference", "lheading", "paragraph"])
    parser.block.ruler.before("code", "typed", _typed_rule)
    # As the end of a quote, it stops lazy continuation, which takes quadratic time.
    parser.block.ruler.push("line", _line_rule, {"alt": ["blockquote"]})
    source = textwrap.dedent(with_plain_line_ends(text).replace("\ufeff", "")) + "\n"
    last_ends = {opener: source.rfind(closer) for opener, closer in _HTML_ENDS.items()}
    tokens = parser.parse(source, {**last_ends, "is_label": is_label})
    return [
        _block(tokens, index) for index, token in enumerate(tokens) if token.type in _TOKEN_KINDS
    ]


_TOKEN_KINDS = {
    "heading_open": Kind.HEADING,
    "fence": Kind.FENCED,
    "code_block": Kind.INDENTED,
    **{kind.name: kind for kind in Kind},
}


def _block(tokens: list[Token], index: int) -> Block:
    token, before = tokens[index], tokens[index - 1]
    start, end = token.map or (0, 0)
    kind = _TOKEN_KINDS[token.type]
    text = tokens[index + 1].content if token.type == "heading_open" else token.content
    if kind is Kind.INDENTED:
        text = re.sub(r"(?m)^ *(```|~~~).*", "", text)
    begins_item = before.type == "list_item_open"
    return Block(
        kind,
        text,
        start,
        end,
        mark=token.markup,
        label="".join(re.findall(r"[\w+-]+", token.info.lower())[:1]),
        is_left_open=kind is Kind.FENCED and _is_left_open(text, token.markup, end - start),
        is_nested=token.level > 0,
        bullet=before.markup if begins_item else "",
        item_end=before.map[1] if begins_item and before.map else 0,
    )


def _is_left_open(text: str, fence: str, height: int) -> bool:
    inner = re.findall(r"(?m)^ {0,3}(`{3,}+|~{3,}+) *\w", text)
    return text.count("\n") != height - 2 or any(mark.startswith(fence) for mark in inner)


def _line(state: StateBlock, number: int) -> str:
    return state.src[state.bMarks[number] + state.tShift[number] : state.eMarks[number]].strip()


def _push(state: StateBlock, kind: Kind, text: str, start: int, end: int, mark: str = "") -> bool:
    token = state.push(kind.name, "", 0)
    token.content, token.map, token.markup = text, [start, end], mark
    state.line = end
    return True


def _line_rule(state: StateBlock, start: int, limit: int, silent: bool) -> bool:
    if silent:
        return True
    below = _line(state, start + 1) if start + 1 < limit else ""
    if _UNDERLINE.fullmatch(below) and state.sCount[start + 1] >= state.blkIndent:
        return _push(state, Kind.HEADING, _line(state, start), start, start + 2, below)
    return _push(state, Kind.PROSE, _line(state, start), start, start + 1)


def _typed_rule(state: StateBlock, start: int, limit: int, silent: bool) -> bool:
    line = _line(state, start)
    follows_prose = bool(state.tokens) and state.tokens[-1].type == Kind.PROSE.name
    is_indented = state.is_code_block(start)
    if PROMPT.match(line) and not is_indented:
        end = _transcript_end(state, start, limit)
        text = state.getLines(start, end, state.sCount[start], True)
        return _push(state, Kind.BARE, text, start, end)
    for opener in _HTML_ENDS:
        if line.startswith(opener) and state.env[opener] > state.bMarks[start]:
            return _html_rule(state, start, limit, opener)
    is_wrapped = is_indented and follows_prose and not state.isEmpty(start - 1)
    is_code = PROMPT.match(line) or _FENCE.match(line) or line.startswith(("def ", "from "))
    if state.level >= _DEEPEST or (is_wrapped and not is_code):
        return _line_rule(state, start, limit, silent)
    return False


def _transcript_end(state: StateBlock, start: int, limit: int) -> int:
    prompt, end = _line(state, start)[0], start + 1
    for number in range(start + 1, limit):
        if not (line := _line(state, number)):
            continue
        if state.sCount[number] < state.blkIndent:
            break
        if _ENDS_TRANSCRIPT.match(line) or DIRECTIVE.match(line) or state.env["is_label"](line):
            break
        if number > end and not (PROMPT.match(line) and line[0] == prompt):
            break
        end = number + 1
    return end


def _html_rule(state: StateBlock, start: int, limit: int, opener: str) -> bool:
    closer = _HTML_ENDS[opener]
    last = next((n for n in range(start, limit) if closer in _line(state, n)), limit - 1)
    text = state.getLines(start, last + 1, state.blkIndent, True)
    if opener == "<pre":
        text = html.unescape(re.sub(r"</?(pre|code)\b[^<>]*>", "", text))
        return _push(state, Kind.BARE, text, start, last + 1)
    if last == start and not text.rstrip().endswith(closer):
        return _line_rule(state, start, limit, False)
    return _push(state, Kind.COMMENT, text, start, last + 1)
