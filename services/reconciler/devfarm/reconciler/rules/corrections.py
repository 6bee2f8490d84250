"""Puts another expected result in the place of one that a check has."""

from devfarm.core.errors import InputError
from devfarm.core.examples.commands import parse_commands
from devfarm.core.examples.node import NODE_LANGUAGES, parse_node_examples
from devfarm.core.examples.python import parse_examples
from devfarm.v1.checks_pb2 import FORM_EXAMPLES, Check


def corrected(check: Check, line: int, correction: str) -> str:
    """The source, with that result for the example or command that starts on that line."""
    if check.form in NODE_LANGUAGES:
        return _for_node(check.source, NODE_LANGUAGES[check.form], line, correction)
    if check.form == FORM_EXAMPLES:
        example = next(each for each in parse_examples(check.source) if each.line == line)
        code, end_line = example.source, example.end_line
        if correction.startswith("raises "):
            correction = f"Traceback (most recent call last):\n{correction.removeprefix('raises ')}"
    else:
        command = next(each for each in parse_commands(check.source) if each.line == line)
        code, end_line = command.command, command.end_line
    source = _spliced(check.source, line + len(code.splitlines()), end_line, correction)
    parse = parse_examples if check.form == FORM_EXAMPLES else parse_commands
    _refuse_further_probes(len(parse(source)) != len(parse(check.source)))
    return source


def _for_node(source: str, language: str, line: int, correction: str) -> str:
    examples = parse_node_examples(source, language)
    *before, example = (each for each in examples if each.line == line)
    if correction.startswith("raises "):
        correction = f"Uncaught {correction.removeprefix('raises ')}"
    if example.is_prompted:
        written = "> " + example.source.replace("\n", "\n... ") + f"\n{correction}"
    else:
        results = (f"// => {text}" for text in correction.splitlines())
        written = "\n".join([" ".join(each.source for each in [*before, example]), *results])
    source = _spliced(source, line, example.end_line, written)
    _refuse_further_probes(len(parse_node_examples(source, language)) != len(examples))
    return source


def _spliced(source: str, first_line: int, last_line: int, text: str) -> str:
    lines = source.removesuffix("\n").split("\n")
    return "\n".join([*lines[: first_line - 1], *text.splitlines(), *lines[last_line:]]) + "\n"


def _refuse_further_probes(has_more: bool) -> None:
    if has_more:
        raise InputError("a correction is the expected result alone, with no further probe")
