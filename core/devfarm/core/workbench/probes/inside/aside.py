"""Looks at a value without changing it, though any of its methods might."""

from __future__ import annotations

import copy
import json
import threading
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress

# Taken now, before a test can mock them.
from os import _exit, close, fork, pipe, read, waitpid, write
from typing import Any


def aside(look: Callable[[], Any]) -> Any:
    """The result, which must suit JSON, of running it in a copy of this process."""
    if threading.active_count() > 1:
        # The copy would lack the other threads, and might wait for them for ever.
        return look()
    reading, writing = pipe()
    if not (child := fork()):
        try:
            write_all(writing, json.dumps(look()).encode())
        finally:
            _exit(0)
    close(writing)
    result = b"".join(iter(lambda: read(reading, 1 << 16), b""))
    close(reading)
    with suppress(ChildProcessError):
        waitpid(child, 0)
    if not result:
        raise RuntimeError("the value ended the process that looked at it")
    return json.loads(result)


def write_all(descriptor: int, content: bytes) -> None:
    rest = memoryview(content)
    while rest:
        rest = rest[write(descriptor, rest) :]


def may_be_used_up(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, Collection)


def spare(value: Any) -> Any:
    """A copy, if the value may be used up and can be copied. Otherwise the value itself."""
    with suppress(Exception):
        if may_be_used_up(value):
            return copy.deepcopy(value)
    return value
