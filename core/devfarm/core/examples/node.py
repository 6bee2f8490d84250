"""Reads a block of JavaScript or TypeScript: a session at a prompt, or code with `// =>`."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING

from devfarm.core.errors import InputError
from devfarm.core.examples import node_syntax as syntax
from devfarm.core.examples.node_values import is_unfinished, is_value
from devfarm.v1.checks_pb2 import FORM_JAVASCRIPT_EXAMPLES, FORM_TYPESCRIPT_EXAMPLES

if TYPE_CHECKING:
    from tree_sitter import Node

NODE_LANGUAGES = {FORM_JAVASCRIPT_EXAMPLES: "javascript", FORM_TYPESCRIPT_EXAMPLES: "typescript"}

_PROMPT = re.compile(r"(>>>|>)(?![>=])\s*")
_BANNER = re.compile(r'(?m)^(Welcome to Node\.js|Type "\.help").*')
_CONTINUATION = re.compile(r"\.{3,}(\s|$)")
_TYPE = r"(?:[\w$]+\.)*([A-Z][\w$]*)"
_THROWS = re.compile(
    rf"(?m)(?:^Uncaught\b|\A(?:[Tt]hrows|Thrown|raises)(?=:?\s+(?:an? |new )?(?:[\w$]+\.)*[A-Z'\"]"
    rf"|\W*$| an error)):?\s*(?:an error.*|\.$|(?:an? |new )?\[?{_TYPE})?"
)
_RESULT_MARK = re.compile(r"(?:=+>|-+>|[\u2192\u21d2])\s*")
_ERROR = re.compile(rf"(?=[\w$.]*(?:Error|Exception)\b){_TYPE}(?: \[\w+\])?(?::|$)", re.M)
_LONGEST_RESULT = 500  # lines of comments


@dataclass(frozen=True)
class NodeExample:
    source: str  # without comments
    want: str  # with an exception, what is printed before it
    exception: str | None  # the name of its class, or empty for any
    message: str
    is_prompted: bool
    line: int
    end_line: int

    @property
    def has_result(self) -> bool:
        return bool(self.want) or self.exception is not None


def parse_node_examples(source: str, language: str, first_line: int = 1) -> list[NodeExample]:
    """Lines are numbered from `first_line`, in the examples and in errors."""
    examples = []
    for each in _read(source, language, first_line):
        if isinstance(each, InputError):
            raise each
        examples.append(each)
    if not any(each.is_prompted or each.has_result for each in examples):
        raise InputError(
            f"line {first_line}: this block has no example; start each with '> ', "
            "or follow it with '// => ' and its result"
        )
    return examples


def unchecked_remarks(source: str, language: str, first_line: int) -> Iterator[int]:
    """The lines on which a call has a comment that is not read as its result."""
    lines = source.split("\n")
    for each in parse_node_examples(source, language, first_line):
        is_call = re.match(r"(await )?[\w$.]+\(", each.source)
        is_remarked = re.search(r"\);? *//", lines[each.end_line - first_line])
        if is_call and is_remarked and not each.has_result and not each.is_prompted:
            yield each.end_line


def has_node_example(source: str, language: str) -> bool:
    """An arrow that points at prose, as in a sketch of an interface, is not enough."""
    return any(
        each.is_prompted
        or each.exception is not None
        or is_value(each.want)
        or (each.want and "console." in each.source)
        for each in _read(source, language, 1)
        if isinstance(each, NodeExample)
    )


def _read(source: str, language: str, first_line: int) -> Iterator[NodeExample | InputError]:
    lines = _BANNER.sub("", textwrap.dedent(source)).split("\n")
    prompts = [number for number, line in enumerate(lines) if _PROMPT.match(line)]
    # After unfinished code, such as half a template string, a ">" is no prompt.
    if prompts and syntax.parsed("\n".join(lines[: prompts[0]]), language).has_error:
        prompts = []
    bounds = [*prompts, len(lines)]
    yield from _commented("\n".join(lines[: bounds[0]]), language, first_line)
    for start, end in pairwise(bounds):
        yield from _prompted(lines[start:end], language, first_line + start)


def _prompted(lines: list[str], language: str, line: int) -> Iterator[NodeExample | InputError]:
    code = [_PROMPT.sub("", lines[0], count=1)]
    # Newer releases of Node.js continue with "|", which may also begin a line of output.
    is_open = syntax.parsed(code[0], language).has_error
    for text in lines[1:]:
        if not (mark := _CONTINUATION.match(text) or (is_open and re.match(r"\|( |$)", text))):
            break
        code.append(text[mark.end() :])
    end = next((n for n in range(len(code), len(lines)) if not lines[n].strip()), len(lines))
    source, below = "\n".join(code), lines[len(code) : end]
    root = syntax.parsed(source, language)
    if root.has_error:
        yield _invalid(root, language, line, "; further lines of a statement start with '... '")
    elif syntax.parts(root):
        comments = [syntax.text(node) for node in syntax.walk(root) if node.type == "comment"]
        stated = (
            _marked(_uncommented(text))
            for text in (*comments[-1:], "\n".join(below))
            if text.startswith("/")
        )
        want = next(filter(None, stated), "\n".join(below).replace("<BLANKLINE>", ""))
        yield _example(source, want, language, True, (line, line + end - 1))
    else:
        end = len(code)
    for number, text in enumerate(lines[end:], line + end):
        if text.strip() and (not text.startswith("//") or _marked(_uncommented(text)) is not None):
            yield InputError(
                f"line {number}: this belongs to no example; start code with '> ', put its "
                "result straight under it, and write an empty line of output as <BLANKLINE>"
            )


def _commented(source: str, language: str, first_line: int) -> Iterator[NodeExample | InputError]:
    root = syntax.parsed(source, language)
    groups: list[tuple[Node, list[Node]]] = []
    has_marks = False
    for statement in root.named_children:
        if statement.type not in ("comment", "empty_statement"):
            groups.append((statement, []))
        for comment in (node for node in syntax.walk(statement) if node.type == "comment"):
            is_marked = _marked(_uncommented(syntax.text(comment))) is not None
            has_marks |= is_marked
            if groups and comment.start_byte >= _code_end(groups[-1][0]).end_byte:
                groups[-1][1].append(comment)
            elif is_marked and statement.type != "comment":
                yield InputError(
                    f"line {first_line + comment.start_point[0]}: this result would not be "
                    "checked; put it after a whole statement that is inside no other"
                )
    for statement, comments in groups:
        if statement.has_error:
            yield _invalid(statement, language, first_line)
        else:
            yield _statement(statement, comments, language, first_line, has_marks)


def _code_end(statement: Node) -> Node:
    """Where there is no semicolon, the parser counts the comment after a statement into it."""
    while inner := [child for child in statement.children if child.type != "comment"]:
        statement = inner[-1]
    return statement


def _statement(
    statement: Node, comments: Sequence[Node], language: str, first_line: int, has_marks: bool
) -> NodeExample | InputError:
    source, row = syntax.text(statement), _code_end(statement).end_point[0]
    # Beside results that have arrows, a comment that is only a value is one too.
    may_be_unmarked = has_marks and statement.type == "expression_statement"
    results: list[str] = []
    last_row = row
    for comment in comments:
        text, start = _uncommented(syntax.text(comment)), comment.start_point[0]
        is_open = 0 < len(results) < _LONGEST_RESULT and is_unfinished("\n".join(results))
        if (is_open or results == [""]) and start == last_row + 1:
            results.append(_marked(text) or text)
        elif (result := _marked(text)) is not None:
            if start > last_row + 1 and "throws" in text.lower():
                break  # a remark about what follows
            results.append(result)
        elif may_be_unmarked and start <= row + 1 and (is_value(text) or text[:1] in ("[", "{")):
            results.append(text)
        else:
            continue
        last_row = comment.end_point[0]
    lines = (first_line + statement.start_point[0], first_line + last_row)
    if results and not any(results):
        return InputError(f"line {lines[1]}: write the result after the arrow")
    return _example(source, "\n".join(results), language, False, lines)


def _uncommented(comment: str) -> str:
    if comment.startswith("/*"):
        return comment[2:].removesuffix("*/").strip()
    return re.sub(r"(?m)^// ?", "", comment).strip("\n")


def _marked(comment: str) -> str | None:
    """The result that a comment states, if it is marked as one."""
    if mark := _RESULT_MARK.match(comment := comment.strip()):
        return comment[mark.end() :]
    return comment if _THROWS.match(comment) else None


def _example(
    source: str, want: str, language: str, is_prompted: bool, lines: tuple[int, int]
) -> NodeExample:
    source, want = syntax.without_comments(source, language).strip(), want.strip("\n").rstrip()
    thrown = _THROWS.search(want) or (None if "console." in source else _ERROR.match(want))
    if not thrown:
        return NodeExample(source, want, None, "", is_prompted, *lines)
    before, message = want[: thrown.start()].rstrip(), want[thrown.end() :]
    return NodeExample(source, before, thrown[1] or "", message, is_prompted, *lines)


def _invalid(code: Node, language: str, first_line: int, advice: str = "") -> InputError:
    culprit = next((node for node in syntax.walk(code) if node.is_error or node.is_missing), code)
    name = "TypeScript" if language == "typescript" else "JavaScript"
    return InputError(
        f"line {first_line + culprit.start_point[0]}: the example is not valid {name}{advice}"
    )
