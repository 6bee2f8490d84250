"""Notices what a file would lose, and what would get into it that is no content."""

import ast
import json
import re
import tomllib
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from markdown_it import MarkdownIt

from devfarm.core.paths import language_of
from devfarm.execution.edits.refusal import USE_REPLACEMENTS, UnusableReplyError

MARKER = re.compile(
    r"\s*(?:[<>]{4,9} ?[A-Za-z]|[<>]{7}$|-{3,9} ?SEARCH\s*$|\+{3,9} ?REPLACE\s*$)"
    r"|\*\*\* (?:(?:Begin|End) Patch|\w+ File:)|@@ .*@@|@@$|diff --git "
)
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
_PROSE = (".md", ".rst", ".txt")
_COMMENT = re.compile(r"(?:^|\s)(?:#|//|\{?/\*|<!--|--\s)(.*)")
_ELLIPSIS = re.compile(r"\s*[\[(]?((?:\.\.\.|\u2026) [a-zA-Z (]+[ .\u2026)\]]*)")
_CODE = r"(?:code|file|class|module|functions?|methods?|implementation|imports|content|logic)"
_PLACEHOLDER = re.compile(
    rf"(?i)^\W*(?:keep |the |your |all )*(?:rest|remainder) (?:of (?:\w+ ){{0,2}}{_CODE}\W*$|"
    rf"(?:of (?:\w+ ){{1,3}})?(?:is |remains? |stays? )?(?:unchanged|the same|as before|here))"
    rf"|^\W*(?:keep |the |your |all )*(?:existing|previous|original|remaining"
    r"|other(?!(?: \w+){1,2}$)) "
    rf"(?:\w+ )?{_CODE}(?:\W*$|.{{0,20}}\b(?:here|unchanged|same|omitted|as before|as is)\b)"
    r"|(?:\.\.\.|\u2026)\W*(?:the )?(?:rest|existing|unchanged|same as|previous|other|remaining)\b"
    r"|^\W*(?:unchanged|same as before|no changes?(?: here)?)\W*$|omitted for brevity"
    r"|\[lines \d+-\d+ not shown\]"
)
# What a kind of file is a list of: packages, patterns, headings, targets or top-level calls.
_ENTRIES = {
    r"(requirements|constraints).*\.(txt|in)": r"^\w[\w.-]*",
    r"\.\w+ignore": r"^[^#\s]\S*",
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


def refuse_markers(path: str, old: Sequence[str], new: Sequence[str]) -> None:
    """The marks of an edit get into a file only where it quotes them."""
    if path.endswith((".diff", ".patch")):
        return
    is_prose = path.endswith(_PROSE)
    own, has_plus = set(old), any(line.startswith("+") for line in new)

    def marks(lines: Sequence[str]) -> Counter[str]:
        tokens = MarkdownIt().parse("\n".join(lines)) if path.endswith(".md") else []
        quoted = {n for each in tokens if each.type == "fence" for n in range(*each.map or [0])}
        return Counter(
            line
            for number, line in enumerate(lines)
            if number not in quoted
            if MARKER.match(line)
            or (
                line.strip() == "=======" and not (is_prose and len(lines[number - 1]) == len(line))
            )
            or (has_plus and line[:1] == "-" and line[1:].strip("- ") and line[1:] in own)
        )

    stray = marks(new) - marks(old)
    if stray and not (path.endswith(".py") and parse_python("\n".join(new))):
        raise UnusableReplyError(
            f"Your edit is malformed, and would put `{next(iter(stray))[:80]}` into {path}. "
            f"{USE_REPLACEMENTS}"
        )


def refuse_placeholders(path: str, old: Sequence[str], new: Sequence[str]) -> None:
    known = {line.strip() for line in old}
    for line in new:
        comment = _COMMENT.search(line[:300]) or _ELLIPSIS.fullmatch(line[:300])
        if not comment or line.strip() in known:
            continue
        words = comment[1]
        is_only_dots = bool(old) and words.strip(" */->}") in ("...", "\u2026")
        is_heading = path.endswith(".md") and line.startswith("#") and "..." not in line
        if (_PLACEHOLDER.search(words) or is_only_dots) and not is_heading:
            raise UnusableReplyError(
                f"{path} has a placeholder: {line.strip()[:100]}\n"
                f"Write out all of the code instead. {USE_REPLACEMENTS}"
            )


def defined_names(path: str, lines: Sequence[str]) -> list[str]:
    """A guess that serves for most languages."""
    is_prose = path.endswith(_PROSE)
    return [] if is_prose else ["".join(names) for names in DEFINITION.findall("\n".join(lines))]


def entries(path: str, lines: Sequence[str]) -> list[str]:
    """What a model may forget when it writes the file out again from memory."""
    name, text = PurePosixPath(path).name, "\n".join(lines)
    if name.endswith((".json", ".toml")):
        try:
            return list(_keys(json.loads(text) if name.endswith(".json") else tomllib.loads(text)))
        except (ValueError, RecursionError):
            return []
    if name.endswith((".yml", ".yaml", ".ini", ".cfg", ".properties")):
        return list(_indented_keys(lines))
    text = text.replace('"', "'") if language_of(path) else text
    patterns = [pattern for kind, pattern in _ENTRIES.items() if re.fullmatch(kind, name)]
    listed = [entry for pattern in patterns for entry in re.findall(f"(?m){pattern}", text)]
    return [*defined_names(path, lines), *listed]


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
