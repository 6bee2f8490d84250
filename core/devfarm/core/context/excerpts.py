"""The lines of a long file that matter to a text, verbatim, cut to a budget."""

import re
from collections.abc import Container, Iterable
from itertools import groupby

from devfarm.core.context.outlines import Definition, Outline, outline_of
from devfarm.core.context.topic import OUTRIGHT, Topic, rarities, weight
from devfarm.core.grammars import grammar_of
from devfarm.core.models import estimate_tokens
from devfarm.core.paths import language_of

_SLASH_COMMENTS = {"javascript", "typescript", "c", "cpp", "go", "java", "rust"}
_IDENTIFIER = re.compile(r"[\w$]+")
_CHIEF_DEFINITIONS = 3
_WINDOWS = 12


def excerpt(path: str, source: str, text: str, budget_tokens: int) -> str | None:
    """None if the definition that the text names cannot be shown whole, or if no line fits."""
    if estimate_tokens(source) <= budget_tokens:
        return source
    comment = "//" if language_of(path) in _SLASH_COMMENTS else "#"
    page, topic = _Page(source, comment, budget_tokens), Topic(text)
    encoded = source.encode(errors="replace")
    outline = outline_of(grammar, encoded) if (grammar := grammar_of(path)) else Outline([], [])
    if not outline.definitions:
        _show_windows(page, topic, reaches=(0, 3, 10, 30, 100))
        return page.text()

    terms = [topic.terms_in("".join(page.lines[d.start : d.end])) for d in outline.definitions]
    scores = topic.scores(path, outline, encoded, rarities(terms))
    ranked = sorted(zip(scores, outline.definitions, strict=True), key=lambda pair: -pair[0])
    by_score = [each for _, each in ranked]
    named = _named(path, outline, topic, by_score)
    # A class that is named beside other things is where they belong, and need not be seen whole.
    is_needed = named and (named[0].kind != "class" or len(topic.names) == 1)
    if is_needed and not _show_whole(page, named[0]):
        return None
    likely = [each for score, each in ranked[:_CHIEF_DEFINITIONS] if score > ranked[0][0] / 2]
    chief = [each for each in named + likely if _show_whole(page, each)]
    for each in chief:
        page.show(_headers(outline.enclosing(each)))
    for statement in outline.imports:
        if not page.lines[statement.start][0].isspace():
            page.show(range(statement.start, statement.end))
    if not any(each in chief for each in named):
        # What matters may lie outside any definition, or inside one that is too long to show.
        too_long = [each for each in likely if each not in chief]
        others = (each for each in by_score if each.kind != "class" and each not in too_long)
        elsewhere = {line for each in others for line in range(each.start, each.end)}
        _show_windows(page, topic, reaches=(3, 10), avoiding=elsewhere)
    _show_surroundings(page, outline, chief, by_score)
    return page.text()


def _named(path: str, outline: Outline, topic: Topic, ranked: list[Definition]) -> list[Definition]:
    """Those named outright: functions first, in the order of the text."""
    order = {name: place for place, name in enumerate(topic.names)}
    named = [each for each in ranked if topic.naming(path, outline, each) >= OUTRIGHT]
    return sorted(named, key=lambda d: (d.kind != "function", d.kind == "class", order[d.name]))


def _show_whole(page: "_Page", definition: Definition) -> bool:
    return page.show(range(definition.start, definition.end)) or page.show(
        range(definition.header_start, definition.end)
    )


def _headers(definitions: Iterable[Definition]) -> list[int]:
    return [line for each in definitions for line in range(each.header_start, each.header_end)]


def _show_surroundings(
    page: "_Page", outline: Outline, chief: list[Definition], ranked: list[Definition]
) -> None:
    """What the chief definitions use, whole if it is short, and then every other signature."""
    names = {n for d in chief for n in _IDENTIFIER.findall("".join(page.lines[d.start : d.end]))}
    owners = {None, *(each.parent for each in chief)}
    if len(owners) > 1:
        names |= {"__init__", "constructor"}
    used = [each for each in ranked if each.name in names and each.parent in owners]
    for each in used:
        page.show(_headers([*outline.enclosing(each), each]))
    for each in used:
        if each.end - each.start <= 30:
            _show_whole(page, each)
    for each in ranked:
        page.show(_headers([*outline.enclosing(each), each]))


def _show_windows(
    page: "_Page", topic: Topic, reaches: tuple[int, ...], avoiding: Container[int] = ()
) -> None:
    """Windows that widen round the best lines, or the top of the file if no line matches."""
    terms = [topic.terms_in(line) for line in page.lines]
    rarity = rarities(terms)
    scores = {
        number: weight(terms[number], rarity)
        * (1 + 3 * max(topic.names.get(word, 0) for word in ["", *_IDENTIFIER.findall(line)]))
        for number, line in enumerate(page.lines)
        if terms[number]
    }
    best = sorted(scores, key=lambda number: -scores[number])[:_WINDOWS]
    centres = [number for number in best if scores[number] > scores[best[0]] / 2] or [0]
    centres = [number for number in centres if number not in avoiding]
    offers = [((n + 1) * (reach + 1), c, reach) for n, c in enumerate(centres) for reach in reaches]
    for _, centre, reach in sorted(offers):
        page.show(range(max(centre - reach, 0), min(centre + reach + 1, len(page.lines))))


class _Page:
    """The lines chosen so far. It counts the cost of the marks between them too."""

    def __init__(self, source: str, comment: str, budget_tokens: int) -> None:
        # Only a line feed ends a line, for git and tree-sitter alike.
        self.lines: list[str] = re.findall(r"[^\n]*\n|[^\n]+", source)
        self._comment = comment
        self._costs = [estimate_tokens("\n" + line.removesuffix("\n")) for line in self.lines]
        self._mark_cost = estimate_tokens(self._mark(len(self.lines), len(self.lines)))
        # Counted line by line, the first line's indent looks cheaper than it is.
        self._room = budget_tokens - self._mark_cost - 1
        # The two ends count as shown, so that a gap is any run of lines between shown ones.
        self._shown = {-1, len(self.lines)}

    def show(self, numbers: Iterable[int]) -> bool:
        """All of these lines and the blank ones after them, or none."""
        new = {number for number in numbers if number < len(self.lines)} - self._shown
        for number in list(new):
            while (number := number + 1) not in self._shown and self.lines[number].isspace():
                new.add(number)
        cost = 0
        for number in sorted(new):
            neighbours = (number - 1 in self._shown or number - 1 in new) + (
                number + 1 in self._shown
            )
            cost += self._costs[number] + (1 - neighbours) * self._mark_cost
        if cost > self._room:
            return False
        self._room -= cost
        self._shown |= new
        return True

    def text(self) -> str | None:
        if len(self._shown) == 2:
            return None
        parts = []
        for is_shown, run in groupby(range(len(self.lines)), self._shown.__contains__):
            first, *_, last = [*run] * 2
            if is_shown or sum(self._costs[first : last + 1]) < self._mark_cost:
                parts += self.lines[first : last + 1]
            else:
                parts.append(self._mark(first + 1, last + 1))
        return "".join(parts)

    def _mark(self, first: int, last: int) -> str:
        return f"{self._comment} [lines {first}-{last} not shown]\n"
