"""Outlines on disk, a file for each blob. Any process may add or drop one at any time."""

import json
import os
import tempfile
from contextlib import suppress
from pathlib import Path

from devfarm.core.context.outlines import Definition, Import, Outline, outline_of

MAX_BYTES = 64 << 20
_DISK_BLOCK = 4096
# Raise it whenever the same source would get a different outline.
_FORMAT = 1


class OutlineCache:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._has_grown = False

    def outline(self, grammar: str, blob: str, source: bytes) -> Outline:
        path = self._folder / f"{blob}.{grammar}.{_FORMAT}.json"
        with suppress(OSError, ValueError, TypeError):
            imports, definitions = json.loads(path.read_bytes())
            path.touch()
            return Outline([Import(*i) for i in imports], [Definition(*d) for d in definitions])
        outline = outline_of(grammar, source)
        with suppress(OSError):  # a cache that cannot be written costs only time
            self._folder.mkdir(parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile("w", dir=self._folder, delete=False) as file:
                file.write(json.dumps(outline))
            Path(file.name).replace(path)
            self._has_grown = True
        return outline

    def close(self) -> None:
        """Drops the oldest, if there are too many now."""
        if not self._has_grown:
            return
        files = []
        with suppress(OSError):
            for file in os.scandir(self._folder):
                with suppress(FileNotFoundError):
                    files.append((file.stat().st_mtime_ns, file.stat().st_size, file.path))
            room = MAX_BYTES
            for _, size, path in sorted(files, reverse=True):
                room -= max(size, _DISK_BLOCK)
                if room < 0:
                    Path(path).unlink(missing_ok=True)
