"""Notices what a file would lose."""

import ast
import json
import re
import tomllib
import warnings
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from devfarm.core.paths import language_of
from devfarm.execution.edits.refusal import USE_REPLACEMENTS, UnusableReplyError

DEFINITION = re.compile(
    r"(?m)^(?:[ \t]*+"
    r"(?:(?:export|default|async|pub(?:\(\w+\))?|public|private|static|abstract) ){0,4}"
    r"(?:def|class|function\*?|fn|func(?: \([^()\n]*\))?|interface|struct|enum|trait) ([\w$]+)"
    r"|(?:export )?(?:const|let|var|type) ([\w$]+)"
    r"|(?:module\.)?exports\.([\w$]+) ="
    r"|[ \t]*+(?:[\w<>\[\]*]++ ){0,4}\*?(?!(?:if|for|while|switch|catch|with|function)\b)"
    r"([\w$]++)\([^()\n]*+\)(?:: [^{}\n]{1,80}| )?\{)"
)
_KEY = re.compile(r"\[(?P<section>.+)\]$|[ \t]*(?:- +)?(?P<key>[\w.-]+) *(?:=|:(?= |$))")
PROSE = (".md", ".rst", ".txt")
# What a kind of file is a list of: packages, patterns, rules, headings, targets or top-level calls.
_ENTRIES = {
    r"(requirements|constraints).*\.(txt|in)": r"^\w[\w.-]*",
    r"\.\w+ignore": r"^[^#\s]\S*",
    r".*\.(s?css|less)": r"^[^\s{}/][^{}\n]*?(?= *\{)",
    r".*\.md": r"^#{2,6} +(.*\S)",
    r"(GNUm|[Mm])akefile|.*\.mk": r"^[\w./%-]+(?= *[?+]?[:=])",
    r".*\.[cm]?[jt]sx?": r"^(?!console\.)[\w$]+\.[\w$.]+(?=\()(?:\('/[^'\n]*')?",
}


def parse_python(source: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def defined_names(path: str, lines: Sequence[str]) -> list[str]:
    """A guess that serves for most languages."""
    is_prose = path.endswith(PROSE)
    return [] if is_prose else ["".join(names) for names in DEFINITION.findall("\n".join(lines))]


def entries(path: str, lines: Sequence[str]) -> list[str]:
    """What a model may forget when it writes the file out again from memory."""
    name, text = PurePosixPath(path).name, "\n".join(lines)
    if name.endswith((".json", ".toml")):
        return list(_keys(_data(path, lines)))
    if name.endswith((".yml", ".yaml", ".ini", ".cfg", ".properties")):
        return list(_indented_keys(lines))
    text = text.replace('"', "'") if language_of(path) else text
    patterns = [pattern for kind, pattern in _ENTRIES.items() if re.fullmatch(kind, name)]
    listed = [entry for pattern in patterns for entry in re.findall(f"(?m){pattern}", text)]
    return [*defined_names(path, lines), *listed]


def refuse_broken_data(path: str, old: Sequence[str], new: Sequence[str]) -> None:
    if not path.endswith((".json", ".toml")) or isinstance(_data(path, old), Exception):
        return
    if isinstance(error := _data(path, new), Exception):
        raise UnusableReplyError(f"{path} could no longer be read: {error}. {USE_REPLACEMENTS}")


def _data(path: str, lines: Sequence[str]) -> object:
    """What a JSON or TOML file holds, or why it cannot be read."""
    try:
        return (json.loads if path.endswith(".json") else tomllib.loads)("\n".join(lines))
    except (ValueError, RecursionError) as error:
        return error


def _indented_keys(lines: Sequence[str]) -> Iterator[str]:
    owners: list[tuple[int, str]] = []
    for key in filter(None, map(_KEY.match, lines)):
        depth = -1 if key["section"] else key.start("key")
        owners = [*(each for each in owners if each[0] < depth), (depth, key[key.lastgroup or 0])]
        yield ".".join(name for _, name in owners)


def _keys(value: object, prefix: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield f"{prefix}{key}"
            yield from _keys(inner, f"{prefix}{key}.")
