"""Notes which lines of the changed files run. Every Python in the sandbox starts this."""

from __future__ import annotations

import builtins
import os
import sys
import threading
from contextlib import suppress
from pathlib import Path
from types import FrameType
from typing import Any

# A function is watched for this many lines and then left to run at full speed.
_PATIENCE = 20_000


def start(folder: str) -> None:
    # Taken now, before a test can mock them.
    open_file, write, close, normalised = os.open, os.write, os.close, os.path.normpath
    noted: set[object] = set()

    def note(what: object) -> None:
        if what not in noted:
            noted.add(what)
            # Opened each time: a descriptor kept open could be closed or reused under us.
            with suppress(OSError):
                notes = open_file(f"{folder}/reached", os.O_WRONLY | os.O_APPEND)
                write(notes, f"{what}\n".encode())
                close(notes)

    builtins.__devfarm_mark__ = note  # type: ignore[attr-defined]
    paths = os.fsdecode(Path(folder, "watched").read_bytes()).split("\0")
    if paths == [""]:
        return
    watched = {path: number for number, path in enumerate(paths)}
    start_folder = Path.cwd()
    file_numbers: dict[str, int | None] = {}
    lines_run: dict[object, int] = {}
    seen: set[tuple[str, int]] = set()

    def on_call(frame: FrameType, event: str, argument: Any) -> Any:
        name = frame.f_code.co_filename
        if name not in file_numbers:
            file_numbers[name] = watched.get(
                normalised(name if name[:1] == "/" else f"{start_folder}/{name}")
            )
        if file_numbers[name] is None or lines_run.get(frame.f_code, 0) > _PATIENCE:
            return None
        return on_line

    def on_line(frame: FrameType, event: str, argument: Any) -> Any:
        code = frame.f_code
        lines_run[code] = lines_run.get(code, 0) + 1
        if event == "line" and (code.co_filename, frame.f_lineno) not in seen:
            seen.add((code.co_filename, frame.f_lineno))
            note(f"{file_numbers[code.co_filename]}:{frame.f_lineno}")
        if lines_run[code] > _PATIENCE:
            frame.f_trace = None
            return None
        return on_line

    threading.settrace(on_call)
    sys.settrace(on_call)
