"""Reads the sealed line that calls a change a refactoring."""

import re
from difflib import SequenceMatcher

from devfarm.core.errors import InputError

LINE = "preserves: behaviour"

_MARKUP = re.compile(r"""^\[[ x]\] |[*_`"']|[.;,]\W*$""")
_EXACT = re.compile(r"preserves? ?: ?behaviou?rs?")
_OTHER_VALUE = re.compile(r"preserves? ?: ?(\S+|.*\bbehav.*)")
_LIKENESS = 0.85


def says_refactoring(text: str, line: int) -> bool:
    """A near miss is refused: as prose, it would have the change judged by another rule."""
    plain = _plain(text)
    if _EXACT.fullmatch(plain):
        return True
    is_alike = len(plain) < 2 * len(LINE) and SequenceMatcher(None, plain, LINE).ratio() > _LIKENESS
    if is_alike or _OTHER_VALUE.fullmatch(plain):
        raise InputError(
            f"line {line}: for a refactoring, write just `{LINE}`; otherwise, write a sentence"
        )
    return False


def hints_at_refactoring(text: str) -> bool:
    return bool(re.search(r"^preserves? ?:|preserves? ?: ?behav", _plain(text)))


def _plain(text: str) -> str:
    return " ".join(_MARKUP.sub("", text.lower()).split())
