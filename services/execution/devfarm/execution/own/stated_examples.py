"""Finds the examples that a task states in passing: in a docstring, a list or a line of prose."""

import ast
import re
import warnings
from collections.abc import Iterator

_MOST_EXAMPLES = 50
_LONGEST_LINE = 500
# It must fill its line. Inside a sentence, it may be what happens now, or what must not.
_STATED = re.compile(
    r"(?:>>>|[-*+]|\d+[.)])?\s*`?(?P<call>[^\W\d]\w*\(.*?\))`?\s*(?:# ?)?"
    r"(?:={1,3}>?|--?>|[\u2192\u279e\u21d2]|(?:should |must )?(?:returns?|gives?))"
    r"\s*`?(?P<result>.+?)`?[.,;]?"
)
_PROMPTED = re.compile(r">>> (?P<call>[^\W\d]\w*\(.*\))\n(?P<result>.+)")


def stated_examples(text: str) -> list[str]:
    """Each is one call on literals and its literal result, written as for doctest."""
    return list(dict.fromkeys(_examples(text)))[:_MOST_EXAMPLES]


def _examples(text: str) -> Iterator[str]:
    lines = [line.strip() if len(line) <= _LONGEST_LINE else "" for line in text.splitlines()]
    for line, below in zip(lines, [*lines[1:], ""], strict=False):
        found = _STATED.fullmatch(line) or _PROMPTED.fullmatch(f"{line}\n{below}")
        if found and (example := _example(found["call"], found["result"])):
            yield example


def _example(call: str, result: str) -> str | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            node, value = ast.parse(call, mode="eval").body, ast.literal_eval(result)
        if not isinstance(node, ast.Call) or not isinstance(node.func, ast.Name) or value is ...:
            return None
        ast.literal_eval(ast.List([*node.args, *(each.value for each in node.keywords)]))
        return f">>> {ast.unparse(node)}\n{value!r}\n"
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        return None
