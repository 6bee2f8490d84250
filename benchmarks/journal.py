"""Keeps each measurement as it is made, so that a benchmark that was stopped goes on from there."""

import hashlib
import json
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from tests.farm import ROOT

FOLDER = ROOT / ".bench"
_PRODUCT = ("core/**/*", "gateway/**/*", "proto/**/*", "services/**/*")


class Journal:
    def __init__(self, name: str, measured: Sequence[str] = _PRODUCT) -> None:
        self._path = FOLDER / "results" / _digest(measured) / f"{name.replace('/', '-')}.json"
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._found = json.loads(self._path.read_text()) if self._path.exists() else {}
        if self._found:
            print(f"Going on from {self._path}; remove it to start afresh.", file=sys.stderr)

    def measure(self, key: str, how: Callable[..., Any], *arguments: object) -> Any:
        if key not in self._found:
            try:
                self._found[key] = how(*arguments)
            except KeyboardInterrupt:
                raise SystemExit(f"Stopped. The same command goes on from {key}.") from None
            print(f"{key}: {str(self._found[key])[:160]}", file=sys.stderr, flush=True)
            draft = Path(f"{self._path}.new")
            draft.write_text(json.dumps(self._found, indent=1))
            draft.replace(self._path)
        return self._found[key]


def _digest(measured: Sequence[str]) -> str:
    """So that what has changed is measured afresh."""
    paths = sorted(path for pattern in measured for path in ROOT.glob(pattern))
    sources = (path.read_bytes() for path in paths if path.is_file() and path.suffix != ".pyc")
    return hashlib.sha256(b"".join(sources)).hexdigest()[:8]


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n{title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(map(str, row))} |", flush=True)
