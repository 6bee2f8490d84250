"""What a spec or a task is about: the names and paths that it gives, and its words."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from itertools import pairwise

from devfarm.core.context.outlines import Definition, Outline
from devfarm.core.paths import language_of

OUTRIGHT, IN_PASSING = 1.0, 0.5

_SEPARATORS = bytes(b if b > 127 or chr(b).isalnum() else ord(" ") for b in range(256))
_CAMEL_PART = re.compile(rb"[A-Z]+(?![a-z])|[A-Z]?[a-z\x80-\xff]+")
_CODE_SPAN = re.compile(r"(?<!`)`++([^`\n]+)`+")
_DOTTED_NAME = re.compile(r"(?<![\w$/])(?!\d)[\w$]+(?:\.(?!\d)[\w$]+)*")
_LOOKS_LIKE_CODE = re.compile(r"_|[a-z][A-Z]|\w\w\.\w\w")
_DECLARING = ("def ", "class ", "function ")
_PATH = re.compile(r"[\w@.-]+(?:/[\w@.-]+)*")
_ENDINGS = b"ations ation ions ion ing ies ied ie ers er ed es s e y".split()
_FILLER_WORDS = b"""
    an and any are as at be been but by can def do does each for from function has have if in into
    is it its may must no not of on only or param return returns self should so such than that the
    their them then there these they this those to was we when where which will with would you
"""
_FILLER = frozenset(_FILLER_WORDS.split())


class Topic:
    def __init__(self, text: str) -> None:
        self.paths = {path.rstrip(".").removeprefix("./") for path in _PATH.findall(text)}
        self.paths |= set(_CODE_SPAN.findall(text))
        # By name, in order of first mention: how plainly it is named, and what qualifies it.
        self.names: dict[str, float] = {}
        self.qualifiers: dict[str, set[str]] = {}
        for index, part in enumerate(_CODE_SPAN.split(text)):
            self._read_names(part, is_code=index % 2 == 1)
        encoded = text.encode(errors="replace")
        self._pairs = set(pairwise(_in_order(encoded)))
        # The text's words are inflected once, so that no word of the repository's need be stemmed.
        self._stems: dict[bytes, bytes] = {}
        for word in sorted(_words(encoded) - _FILLER):
            if len(word) > 1 and not word.isdigit():
                stem = _stem(word)
                forms = (word, stem, *(stem + ending for ending in _ENDINGS))
                self._stems |= dict.fromkeys(forms, stem)

    def _read_names(self, text: str, is_code: bool) -> None:
        for match in _DOTTED_NAME.finditer(text):
            dotted = match[0]
            if language_of(dotted) or text.startswith("/", match.end()):
                continue
            is_called = text.startswith("(", match.end())
            is_declared = is_called and text.endswith(_DECLARING, 0, match.start())
            # In `scale(width, height)` the parameters name no definition.
            is_quoted = is_code and "(" not in text[: match.start()]
            if is_quoted or is_called or _LOOKS_LIKE_CODE.search(dotted):
                parts = dotted.split(".")
                for qualifier, name in pairwise(["", *parts]):
                    is_outright = name == parts[-1] and (is_quoted or is_declared)
                    plainness = OUTRIGHT if is_outright else IN_PASSING
                    self.names[name] = max(plainness, self.names.get(name, 0))
                    self.qualifiers.setdefault(name, set()).add(qualifier)

    def terms_in(self, text: bytes | str) -> set[bytes]:
        encoded = text.encode(errors="replace") if isinstance(text, str) else text
        return {self._stems[word] for word in self._stems.keys() & _words(encoded)}

    def share_of(self, name: str) -> float:
        """How many of a name's parts the text has, from 0 to 1."""
        parts = [part.lower() for part in _CAMEL_PART.findall(name.encode(errors="replace"))]
        parts = [part for part in parts if part not in _FILLER]
        return sum(part in self._stems for part in parts) / max(len(parts), 1)

    def likeness(self, doc: str) -> float:
        """From 0 to 1, by the pairs of adjacent words that a docstring shares with the text."""
        pairs = set(pairwise(_in_order(doc.encode())))
        shared = len(pairs & self._pairs)
        return shared / (len(pairs) + 2) * min(1, 4 * shared / (len(self._pairs) + 1))

    def naming(self, path: str, outline: Outline, definition: Definition) -> float:
        """How plainly the text names it. `Queue.push` says little of the `push` in `Stack`."""
        if definition.name not in self.names:
            return 0
        owners = [outer.name for outer in outline.enclosing(definition)]
        qualifiers = self.qualifiers[definition.name]
        if qualifiers & set(owners or re.split(r"[/.]", path)):
            return 1.5 * self.names[definition.name]
        if any(owner in self.names for owner in owners) and "" in qualifiers:
            return 1.25 * self.names[definition.name]
        return self.names[definition.name] * (1 if "" in qualifiers else 0.4)

    def scores(
        self, path: str, outline: Outline, source: bytes, rarity: Mapping[bytes, float]
    ) -> list[float]:
        """How much the text is about each definition: about 1 if it has all of the rare words."""
        lines = source.split(b"\n")
        total = weight(rarity, rarity) or 1
        scores = []
        for each in outline.definitions:
            owners = " ".join(outer.name for outer in outline.enclosing(each))
            end = each.header_end if each.kind == "class" else each.end
            in_name = self.terms_in(each.name)
            in_header = self.terms_in(f"{owners} {each.signature} {each.doc}")
            in_body = self.terms_in(b"\n".join(lines[each.start : end])) - in_header
            words = (
                weight(in_name, rarity) * 1.5 * self.share_of(each.name)
                + weight(in_header, rarity) / (1 + len(each.doc) / 1500)
                + weight(in_body, rarity) * 0.5 / (1 + (end - each.start) / 100)
            )
            score = words / total + 2 * self.likeness(each.doc) + self.naming(path, outline, each)
            scores.append(score * (0.6 if each.kind == "value" else 1))
        return scores


def rarities(documents: Collection[Iterable[bytes]]) -> dict[bytes, float]:
    """Each term's inverse document frequency, as in BM25."""
    counts = Counter(term for terms in documents for term in terms)
    return {term: math.log((len(documents) + 1) / (count + 0.5)) for term, count in counts.items()}


def weight(terms: Iterable[bytes], rarity: Mapping[bytes, float]) -> float:
    # An exact sum, so that the order in which a set yields its terms cannot break a tie.
    return math.fsum(rarity.get(term, 0) for term in terms)


def _words(text: bytes) -> set[bytes]:
    """In lower case. A camel-case word counts both whole and by its parts."""
    distinct = set(text.translate(_SEPARATORS).split())
    mixed = b" ".join([word for word in distinct if not word.islower()])
    return distinct.union(b" ".join([mixed, *_CAMEL_PART.findall(mixed)]).lower().split())


def _in_order(text: bytes) -> list[bytes]:
    return text.translate(_SEPARATORS).lower().split()


def _stem(word: bytes) -> bytes:
    for ending in _ENDINGS:
        if word.endswith(ending) and len(word) >= len(ending) + 3 and not word.endswith(b"ss"):
            return word.removesuffix(ending)
    return word
