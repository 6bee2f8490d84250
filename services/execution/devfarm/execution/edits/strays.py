"""Notices what would get into a file and is no content: marks, placeholders and instructions."""

import ast
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from markdown_it import MarkdownIt

from devfarm.core.paths import language_of
from devfarm.execution.edits.losses import PROSE, parse_python
from devfarm.execution.edits.python import Function
from devfarm.execution.edits.refusal import USE_REPLACEMENTS, UnusableReplyError

MARKER = re.compile(
    r"\s*(?:[<>]{4,9} ?[A-Za-z]|[<>]{7}$|-{3,9} ?SEARCH\s*$|\+{3,9} ?REPLACE\s*$)"
    r"|\*\*\* (?:(?:Begin|End) Patch|\w+ File:)|@@ .*@@|@@$|diff --git "
)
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
_WRITES = r"""\w.*(?:[^-=]>|\btee(?: -a)?|(?<=sed) -i.*) *["']?(?:\./)?"""
_DOTS = ("...", "\u2026")
_NUMBERED = re.compile(r" *\d{1,6}(?: ?[|:\u2502\u2192]|\t|$)(.*)")
# How an edit begins in the forms that are not read: labelled halves, and the older diffs.
_OTHER_EDIT = re.compile(
    r"(?i:[\W_]*(?:search|find|old|before)(?:_\w+)?\W*\n(?:.*\n)*?"
    r"[^\w\n]*(?:replace|new|after)(?:[_ ]\w+)?[^\w\n]*\n)"
    r"|\d+(?:,\d+)?[acd]\d+(?:,\d+)?\n[<>] |\*\*\* .*\n--- .*\n\*{15}"
)


def refuse_markers(path: str, old: Sequence[str], new: Sequence[str]) -> None:
    """The marks of an edit get into a file only where it quotes them."""
    if path.endswith((".diff", ".patch")):
        return
    is_prose = path.endswith(PROSE)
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
    is_code = bool(old) and not path.endswith(PROSE)
    # Python, which a script may be, has `...` for a body, and YAML for a document's end.
    has_no_dots = is_code and PurePosixPath(path).suffix not in ("", ".py", ".pyi")
    for number, line in enumerate(new, 1):
        if line.strip() in known:
            continue
        if has_no_dots and line.strip() in _DOTS and (line != "..." or number < len(new)):
            raise _placeholder(path, line.strip())
        if not (comment := _COMMENT.search(line[:300]) or _ELLIPSIS.fullmatch(line[:300])):
            continue
        words = comment[1].strip(" */->}")
        # Dots say it in any language.
        is_dotted = (bool(old) and words in _DOTS) or (
            is_code and line.strip()[0] in "#/<{-" and words.partition(" ")[0] in _DOTS
        )
        is_heading = path.endswith(".md") and line.startswith("#") and "..." not in line
        if (_PLACEHOLDER.search(comment[1]) or is_dotted) and not is_heading:
            raise _placeholder(path, line.strip())


def refuse_instructions(path: str, old: Sequence[str], new: Sequence[str]) -> None:
    """For a block that was given as the whole file, and only says how to change it."""
    lines, own = [line for line in new if line.strip()], set(old)
    if not lines or lines[0] in own or path.endswith((".diff", ".patch")):
        return
    writes_it = rf"{_WRITES}{re.escape(path)}(?![^\s\"'])"
    quotes_it = any(line in own or line[2:] in own for line in lines)
    is_signed = {line[0] for line in lines} == {" ", "+"} and all(
        line[1:] in own for line in lines if line[0] == " "
    )
    is_edit = quotes_it and _OTHER_EDIT.match("\n".join([*lines, ""]))
    if is_signed or is_edit or re.match(writes_it, lines[0][:300]):
        raise UnusableReplyError(
            f"Your block says how to change {path}, and is not its text. {USE_REPLACEMENTS}"
        )


def refuse_line_numbers(path: str, old: Sequence[str], new: Sequence[str]) -> None:
    """As a listing has them. Data may be numbered too, unless the file has it without."""
    rows = [_NUMBERED.fullmatch(line) for line in new if line.strip()]
    texts = {row[1].strip() for row in rows if row} - {""}
    if not (all(rows) and texts) or any(map(_NUMBERED.fullmatch, old)):
        return
    if language_of(path) or not texts.isdisjoint(map(str.strip, old)):
        raise UnusableReplyError(f"Write the lines of {path} with no line numbers before them.")


def refuse_gaps(path: str, old: ast.Module, new: ast.Module) -> None:
    """In a function that has other code, `...` stands for lines that were left out."""

    def with_gaps(module: ast.Module) -> set[str]:
        return {
            node.name
            for node in _statements(module)
            if isinstance(node, Function) and len(node.body) > 1 + bool(ast.get_docstring(node))
            if any(map(_is_dots, node.body))
        }

    if names := with_gaps(new) - with_gaps(old):
        raise _placeholder(path, f"... in {min(names)}")


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    """Far fewer than all the nodes of a long file."""
    for part in ("body", "orelse", "finalbody", "handlers", "cases"):
        for child in getattr(node, part, ()):
            yield child
            yield from _statements(child)


def _is_dots(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and getattr(statement.value, "value", None) is ...


def _placeholder(path: str, text: str) -> UnusableReplyError:
    return UnusableReplyError(
        f"{path} has a placeholder: {text[:100]}\n"
        f"Write out all of the code instead. {USE_REPLACEMENTS}"
    )
