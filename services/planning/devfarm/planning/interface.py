"""Makes declarations of what a model listed as an interface: bodies, calls and imports too."""

import ast
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from devfarm.core.declarations import declared_name
from devfarm.core.text import one_line

_DEFINITION = re.compile(r"((?:async )?def |class |)([\w.]+)(.*)")
_VARIABLE = re.compile(r"\w+ *($|[:=])")


def signatures_in(listed: Iterable[str], language: str) -> Iterator[str]:
    lines = (one_line(each.partition("\n")[0]).rstrip(":") for each in listed)
    return filter(declared_name, _python_headers(lines) if language == "python" else lines)


def _python_headers(lines: Iterable[str]) -> Iterator[str]:
    owner = ""
    for line in lines:
        if _VARIABLE.match(line):
            yield line
        elif definition := _DEFINITION.fullmatch(line):
            kind, name = definition[1] or "def ", definition[2]
            if (rest := _without_body(kind, definition[3])) is None:
                continue
            if kind == "class ":
                owner = name
            elif owner and "." not in name and re.match(r"\((self|cls)\b", rest):
                name = f"{owner}.{name}"
            yield f"{kind}{name}{rest}"


def _without_body(kind: str, rest: str) -> str | None:
    """What follows the name, up to the colon that ends a header. None if it is no header."""
    for colon in re.finditer(":|$", rest):
        with suppress(SyntaxError, ValueError):
            ast.parse(f"{kind}name{rest[: colon.start()]}: pass")
            return rest[: colon.start()].rstrip()
    return None
