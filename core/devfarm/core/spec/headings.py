"""Finds what serves as a heading in a spec, and says whether it is a sealed one."""

import html
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from devfarm.core.spec.blocks import HEADING_MARK, PROMPT, TAG, Block, Kind

_LONGEST = 300
_LINK = re.compile(r"\[([^\[\]]*)\]\([^()]*\)")
_ASIDE = re.compile(r"\([^()]*\)|\[[^\[\]]*\]|\{[^{}]*\}|<!--.*?-->|(?<!\w):[a-z_+-]+:")
_NUMBERING = re.compile(
    r"^\W*(?:(?:part|section|step|appendix|chapter) \w{1,4}\b|(?:[ivx]+|[a-z])[.)])"
)
_SUBTITLE = re.compile(r":|\s-+\s|[\u2013\u2014/|,&]")
_UNSPACED = re.compile(r"(#{2,6}(?!#)|#(?=[^#\da-z!]))(.+)")
_HTML = re.compile(r"(?i)<(h[1-6]|summary)\b[^<>]*>")
_BOLD = re.compile(r"(?i)[^\w*<]*(\*\*|__|<b>|<strong>).+(\*\*|__|</b>|</strong>)\W*(\(.*\)\W*)?")
_KEY = re.compile(r"([\w -]+):(\s.*)?")


class Style(Enum):
    FIRM = auto()
    DOUBTFUL = auto()  # may be an accident, so it never ends the section of a firm heading
    LABEL = auto()  # a bold line, or one with a colon; ends nothing
    SUMMARY = auto()  # of an HTML <details>
    KEY = auto()  # in the front matter


@dataclass(frozen=True)
class Heading:
    text: str
    style: Style
    block: Block
    level: int = 0
    rest: str = ""  # prose after a label, on its line


class SealedNames:
    """The sealed headings, however they are spelled or decorated."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = {_spelling(name) for name in names} - {""}
        self._phrases = tuple(_spelling(name) for name in names if len(_words(name)) > 1)

    def match_exactly(self, text: str) -> bool:
        return _spelling(text) in self._names

    def match_among_output(self, text: str) -> bool:
        """A command may well print "tests", so that name needs the marks of a label."""
        if HEADING_MARK.match(text):
            return self.match(text)
        is_marked = text.endswith((":", "_"))
        is_name = not PROMPT.match(text) and self.match_exactly(text)
        return is_name and (is_marked or not is_plain_tests(text))

    def match(self, text: str) -> bool:
        """Also takes "Tests: edge cases" and "Acceptance criteria for login"."""
        before_subtitle = _SUBTITLE.split(_unnumbered(text).lstrip(":- "))[0]
        return (
            self.match_exactly(text)
            or self.match_exactly(before_subtitle)
            or _spelling(text).startswith(self._phrases)
        )


def is_plain_tests(text: str) -> bool:
    """Of the sealed names, this one alone is common in text that is no spec."""
    return _words(text)[:1] == ["test"]


def plain_text(text: str) -> str:
    text = html.unescape(TAG.sub("", _LINK.sub(r"\1", text[:_LONGEST])))
    return " ".join(re.sub(r"\{#[^{}]*\}|\*+", "", text).strip("# ").split())


def _unnumbered(text: str) -> str:
    text = unicodedata.normalize("NFKC", plain_text(text)).casefold()
    bare = _ASIDE.sub(" ", text)
    return _NUMBERING.sub("", bare if any(map(str.isalpha, bare)) else text)


def _words(text: str) -> list[str]:
    words = re.findall(r"[^\W\d_]+", _unnumbered(text))
    return [word.removesuffix("s").replace("criterion", "criteria") for word in words]


def _spelling(text: str) -> str:
    return "".join(_words(text)) or text.strip()


def front_matter_end(lines: Sequence[str]) -> int:
    """The line that closes the front matter, or 0."""
    if lines[0].strip() not in ("---", "+++"):
        return 0
    for number, line in enumerate(lines[1:], 1):
        if line.strip() in ("---", "+++", "..."):
            return number
        if not re.match(r"[\w\"' .-]+[:=]|[\s\[\]-]|#(?!#)|$", line):
            break
    return 0


def find_headings(
    lines: Sequence[str], blocks: Sequence[Block], names: SealedNames
) -> Iterator[Heading]:
    body_start = front_matter_end(lines)
    for index, block in enumerate(blocks):
        before = blocks[index - 1] if index else None
        is_wrapped = bool(
            before and before.kind is Kind.PROSE and before.end == block.start and not block.bullet
        )
        heading = None
        if block.start < body_start:
            heading = _in_front_matter(block, lines[block.start], names)
        elif block.kind is Kind.HEADING:
            heading = _marked(block, is_wrapped, _is_comment(blocks, index))
        elif before and before.text.lower().endswith("<summary>") and is_wrapped:
            continue
        elif block.kind is Kind.PROSE:
            heading = _typed(block, lines) or _label(block, names, is_wrapped)
        if heading:
            yield heading


def _in_front_matter(block: Block, line: str, names: SealedNames) -> Heading | None:
    if key := _KEY.fullmatch(line):
        return Heading(key[1], Style.KEY, block, rest=(key[2] or "").strip(" |>-"))
    # The "---" at the top may have been a rule after all.
    is_sealed = block.kind is Kind.HEADING and names.match_exactly(block.text)
    return Heading(block.text, Style.LABEL, block) if is_sealed else None


def _marked(block: Block, is_wrapped: bool, is_comment: bool) -> Heading:
    if block.mark.startswith("#"):
        level = len(block.mark)
        is_doubtful = level == 1 and is_comment
    else:
        level = 1 if block.mark.startswith("=") else 2
        # Prose with a rule straight under it.
        is_sentence = block.text.endswith(".") or len(block.text.split()) > len(block.mark)
        is_doubtful = is_wrapped or is_sentence or "::" in block.text
    style = Style.DOUBTFUL if is_doubtful or block.is_nested else Style.FIRM
    return Heading(block.text, style, block, level)


def _is_comment(blocks: Sequence[Block], index: int) -> bool:
    """Is this "# line" in the midst of code that has no fence?"""
    if not 0 < index < len(blocks) - 1:
        return False
    before, block, after = blocks[index - 1 : index + 2]
    precedes_code = after.kind is Kind.BARE or after.text.startswith("def test")
    return precedes_code and (after.start == block.end or before.kind is Kind.BARE)


def _typed(block: Block, lines: Sequence[str]) -> Heading | None:
    if unspaced := _UNSPACED.match(block.text):
        level = len(unspaced[1])
        style = Style.DOUBTFUL if level == 1 or block.is_nested else Style.FIRM
        return Heading(unspaced[2], style, block, level)
    if not block.text.startswith("<") or not (tag := _HTML.search(block.text)):
        return None
    name = tag[1].lower()
    following = " ".join([block.text[tag.end() :], *lines[block.end : block.end + 3]])
    text = re.split(f"(?i)</{name}>", following)[0]
    if name == "summary":
        return Heading(text, Style.SUMMARY, block)
    return Heading(text, Style.DOUBTFUL if block.is_nested else Style.FIRM, block, int(name[1]))


def _label(block: Block, names: SealedNames, is_wrapped: bool) -> Heading | None:
    line = block.text
    name, colon, rest = line.replace("\uff1a", ":").partition(":")
    rest = rest.strip("*_ ") if any(map(str.isalnum, TAG.sub("", rest))) else ""
    if len(name) > 80 or line.startswith("|") or _LINK.search(name):
        return None
    if (len(line) < _LONGEST and _BOLD.fullmatch(line)) or (colon and not rest):
        return Heading(line, Style.LABEL, block)
    if rest:
        # "Tests: use pytest" is a remark, not the start of a section.
        is_label = names.match_exactly(name) and not is_plain_tests(name)
    elif block.bullet:
        is_label = names.match_exactly(name) and not is_plain_tests(name) and block.bullet in ".)"
    else:
        is_label = names.match_exactly(name) and not (is_wrapped and name[:1].islower())
    return Heading(name, Style.LABEL, block, rest=rest) if is_label else None
