"""Reads a block of ">>>" examples."""

import ast
import doctest
import re
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from devfarm.core.errors import InputError

_RAISED = re.compile(r"([^\W\d][\w.]*)(?:[:(].*)?")
_RAISED_WITHOUT_HEADER = re.compile(
    r"(?:[Rr]aises? )?([\w.]*(?:\wError|Exception|SystemExit|StopIteration|Interrupt))(?::.*)?"
)
# doctest turns tabs into spaces, after which no output with a tab in it could match.
_TAB = "\udc09"


@dataclass(frozen=True)
class Example:
    source: str
    want: str
    exception: str | None  # the type's name as written
    options: Mapping[int, bool]  # doctest's flags
    line: int
    end_line: int


def parse_examples(source: str, first_line: int = 1) -> list[Example]:
    """Lines are numbered from `first_line`, in the examples and in errors."""
    lines = source.split("\n")
    for number, line in enumerate(lines, first_line):
        # doctest takes quadratic time over many on a line.
        if line.count("doctest:") > 4:
            raise InputError(f"line {number}: put all the options in one '# doctest:' comment")
    try:
        parsed = doctest.DocTestParser().get_examples("\n".join(map(_for_doctest, lines)), "it")
    except ValueError as error:
        raise _explained(error, first_line) from error
    examples = [_example(example, lines, first_line) for example in parsed]
    if not examples:
        raise InputError(f"line {first_line}: this block has no example; start each with '>>> '")
    for number, line in ignored_lines(source, examples, first_line):
        if line.startswith(("Traceback", "...")) or not syntax_error(line):
            raise InputError(
                f"line {number}: this belongs to no example; start code with '>>> ', put its "
                "result straight under it, and write an empty line of output as <BLANKLINE>"
            )
    return examples


def ignored_lines(
    source: str, examples: list[Example], first_line: int
) -> Iterator[tuple[int, str]]:
    """The text between examples, which doctest passes over."""
    used = {n for example in examples for n in range(example.line, example.end_line + 1)}
    for number, line in enumerate(source.split("\n"), first_line):
        if number not in used and not re.match(r"\s*(>>>\s*)?(#|$)", line.strip()):
            yield number, line.strip()


def syntax_error(source: str, allow_await: bool = True) -> SyntaxError | None:
    flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT if allow_await else 0
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(source, "<spec>", "exec", flags, dont_inherit=True)
    except SyntaxError as error:
        return error
    except (ValueError, RecursionError, MemoryError):
        return SyntaxError("Python cannot read it")
    return None


def _for_doctest(line: str) -> str:
    text = line.lstrip(" \t")
    indent = line[: len(line) - len(text)]
    return indent + re.sub(r"^(>>>|\.\.\.)\s", r"\1 ", text).replace("\t", _TAB)


def _explained(error: ValueError, first_line: int) -> InputError:
    found = re.match(r"line (\d+) of the \w+ for it ([^:]*)", str(error))
    offset, problem = (int(found[1]) - 1, found[2]) if found else (0, "is malformed")
    problem = problem.replace("lacks blank", "needs a space")
    return InputError(f"line {first_line + offset}: the example {problem}")


def _example(parsed: doctest.Example, lines: list[str], first_line: int) -> Example:
    line = first_line + parsed.lineno
    source, want = parsed.source.replace(_TAB, "\t"), parsed.want.replace(_TAB, "\t")
    if parsed.options.get(doctest.SKIP):
        raise InputError(f"line {line}: a skipped example never passes; remove it or its +SKIP")
    if error := syntax_error(source):
        raise InputError(
            f"line {line + (error.lineno or 1) - 1}: the example is not valid Python "
            f"({error.msg}); further lines of a statement start with '... '"
        )
    # doctest leaves a closing "..." out of the source.
    end = parsed.lineno + source.count("\n")
    if end < len(lines) and lines[end].strip() == "...":
        end += 1
    end_line = first_line + end + want.count("\n") - 1
    return Example(source, want, _exception(source, want, line), parsed.options, line, end_line)


def _exception(source: str, want: str, line: int) -> str | None:
    lines = [text.rstrip() for text in want.split("\n")]
    headers = [n for n, text in enumerate(lines) if re.match(r"Traceback ?(\(|\.\.\.|:|$)", text)]
    if not headers:
        raised = None if "print(" in source else _RAISED_WITHOUT_HEADER.fullmatch(lines[0])
        return raised[1] if raised else None
    for text in lines[headers[-1] + 1 :]:
        if raised := _RAISED.fullmatch(text) or _RAISED_WITHOUT_HEADER.fullmatch(text.strip()):
            return raised[1].rstrip(".")
    raise InputError(f"line {line}: the traceback names no exception; end it with the type")
