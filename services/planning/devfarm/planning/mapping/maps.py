"""A map of a repository as text, cut to a budget."""

from collections.abc import Sequence
from dataclasses import dataclass

from devfarm.core.models import estimate_tokens

# Where a line stands in its file's part of the map, and its text.
MapLine = tuple[int, str]
_PATH, _IMPORTS = -2, -1


@dataclass(frozen=True)
class MappedFile:
    path: str
    # False for a file that is only central.
    relevant: bool
    imports: tuple[str, ...] = ()
    # Best first. Each signature comes after those of the definitions that enclose it.
    signatures: tuple[tuple[MapLine, ...], ...] = ()


def render_map(files: Sequence[MappedFile], budget_tokens: int) -> str:
    """The better a file ranks, the more is shown of it."""
    offers = [
        ((rank + 1) * (place + 0.7) * (1 if file.relevant else 2), rank, lines)
        for rank, file in enumerate(files)
        for place, lines in enumerate(_pieces(file))
    ]
    shown: set[tuple[int, MapLine]] = set()
    for _, rank, lines in sorted(offers):
        new = {(rank, line) for line in lines} - shown
        # An indent is no dearer after a line feed, so the whole costs at most the sum of its lines.
        cost = sum(estimate_tokens(f"{text}\n") for _, (_, text) in new)
        if cost <= budget_tokens:
            budget_tokens -= cost
            shown |= new
    return "\n".join(text for _, (_, text) in sorted(shown))


def _pieces(file: MappedFile) -> list[tuple[MapLine, ...]]:
    path = (_PATH, file.path)
    pieces = [(path,), *((path, *lines) for lines in file.signatures)]
    if file.imports:
        pieces.insert(3, (path, (_IMPORTS, f"  imports {', '.join(file.imports)}")))
    return pieces
