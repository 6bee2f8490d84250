"""Runs the probes of one block, read from standard input, in one namespace."""

from __future__ import annotations

import ast
import builtins
import functools
import io
import json
import os
import sys
from contextlib import suppress
from types import CoroutineType
from typing import Any

from . import imports, observing, wildcards


class _Capture(io.BytesIO):
    def close(self) -> None:
        """Code that wraps standard output anew would close it by dropping the old wrapper."""


_printed = _Capture()


@functools.cache
def _event_loop() -> Any:
    import asyncio

    return asyncio.new_event_loop()


def _run(source: str, namespace: dict[str, Any]) -> dict[str, object]:
    shown: list[object] = []

    def display(value: object) -> None:
        shown.append(value)
        if value is not None:
            builtins._ = value  # type: ignore[attr-defined]
            if not is_expression:
                print(repr(value))

    sys.displayhook = display
    outcome: dict[str, object]
    try:
        tree = ast.Interactive(ast.parse(source).body)
        is_expression = bool(tree.body) and isinstance(tree.body[-1], ast.Expr)
        wildcards.guard_comparisons(tree, in_asserts_only=False)
        code = compile(tree, "<example>", "single", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, True)
        wildcards.note_names(code)
        if isinstance(started := eval(code, namespace), CoroutineType):
            _event_loop().run_until_complete(started)
        outcome = {"value": observing.describe_value(shown[-1] if is_expression else None)}
    except BaseException as error:
        outcome = {"error": observing.describe_error(error)}
    with suppress(Exception):
        sys.stdout.flush()
    printed = _printed.getvalue().decode(errors="replace")
    _printed.seek(0)
    _printed.truncate()
    return {**outcome, "printed": printed}


def main() -> None:
    sources = json.load(sys.stdin)
    observing.open_channel()
    imports.enter_tree()
    sys.stdout = io.TextIOWrapper(_printed, "utf-8", write_through=True)
    namespace: dict[str, Any] = {"__name__": "__main__"}
    for site, source in enumerate(sources):
        observing.report(site=site, **_run(source, namespace))
    # A thread that the code left running must not hold the verdict up.
    os._exit(0)


if __name__ == "__main__":
    main()
