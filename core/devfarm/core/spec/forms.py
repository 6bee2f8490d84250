"""Says which form of check a code block is, by its text more than by its label."""

import re
import textwrap

from devfarm.core.errors import InputError
from devfarm.core.examples.commands import parse_commands
from devfarm.core.examples.node import NODE_LANGUAGES, has_node_example, parse_node_examples
from devfarm.core.examples.python import parse_examples, syntax_error
from devfarm.core.spec.blocks import Block
from devfarm.v1 import checks_pb2

TEST_FUNCTION = re.compile(r"(?m)^[ \t]*(?:async +)?def +test(?:_\w*|[A-Z]\w*)? *\(")
_PROMPT = re.compile(r"(?m)^[ \t]*(>>>(?!>)|\$[^\S\n])")
_PYTHON_LABELS = {"", "python", "python3", "py", "py3", "pytest", "text", "txt", "plaintext"}
_FORM_OF_LABEL = {
    "pycon": checks_pb2.FORM_EXAMPLES,
    "doctest": checks_pb2.FORM_EXAMPLES,
    "console": checks_pb2.FORM_COMMANDS,
    "shell-session": checks_pb2.FORM_COMMANDS,
}
NODE_LABELS = {
    **dict.fromkeys(
        ("js", "javascript", "mjs", "cjs", "node", "nodejs", "node-repl"),
        checks_pb2.FORM_JAVASCRIPT_EXAMPLES,
    ),
    **dict.fromkeys(("ts", "typescript", "mts", "cts"), checks_pb2.FORM_TYPESCRIPT_EXAMPLES),
}
_LOADS = re.compile(r"\b(import|require)\b")


def form_of(block: Block) -> checks_pb2.Form.ValueType:
    """FORM_UNSPECIFIED if the block is no check."""
    if not block.is_code or not block.text.strip():
        return checks_pb2.FORM_UNSPECIFIED
    if (form := NODE_LABELS.get(block.label)) and _is_for_node(source_of(block), form):
        return form
    prompt, test = _PROMPT.search(block.text), TEST_FUNCTION.search(block.text)
    if test and prompt and test.start() < prompt.start():
        prompt = None
    # In valid Python, a prompt can only be inside a string.
    if prompt and syntax_error(source_of(block)):
        return checks_pb2.FORM_EXAMPLES if prompt[1] == ">>>" else checks_pb2.FORM_COMMANDS
    if test and (block.label in _PYTHON_LABELS or block.label in _FORM_OF_LABEL):
        return checks_pb2.FORM_PYTEST
    return _FORM_OF_LABEL.get(block.label, checks_pb2.FORM_UNSPECIFIED)


def _is_for_node(source: str, form: checks_pb2.Form.ValueType) -> bool:
    # Much Python is valid JavaScript, but not its imports, which outweigh a wrong label.
    is_python = re.search(r"(?m)^>>> (from [\w.]+ import |import [\w.]+( as \w+)?$)", source)
    return not is_python and has_node_example(source, NODE_LANGUAGES[form])


def loads_nothing(form: checks_pb2.Form.ValueType, source: str) -> bool:
    """Whether these are examples for Node.js that cannot reach the tree's code."""
    return form in NODE_LANGUAGES and not _LOADS.search(source)


def language_of_check(check: checks_pb2.Check) -> str:
    """What must be installed to run it. Empty for commands and the repository's tests."""
    if check.form not in NODE_LANGUAGES:
        return "python" if check.form in (checks_pb2.FORM_EXAMPLES, checks_pb2.FORM_PYTEST) else ""
    loads_typescript = re.search(r"""\.[cm]?ts['"]""", check.source)
    return "typescript" if loads_typescript else NODE_LANGUAGES[check.form]


def source_of(block: Block) -> str:
    return textwrap.dedent(block.text).rstrip("\n") + "\n"


def check_of(
    form: checks_pb2.Form.ValueType, source: str, line: int, name: str
) -> checks_pb2.Check:
    return checks_pb2.Check(
        check_id=name, author=checks_pb2.AUTHOR_USER, form=form, source=source, line=line
    )


def refuse_malformed(form: checks_pb2.Form.ValueType, source: str, line: int = 1) -> None:
    if form == checks_pb2.FORM_EXAMPLES:
        parse_examples(source, line)
    elif form in NODE_LANGUAGES:
        parse_node_examples(source, NODE_LANGUAGES[form], line)
    elif form == checks_pb2.FORM_COMMANDS:
        parse_commands(source, line)
    elif form == checks_pb2.FORM_PYTEST and (error := syntax_error(source, allow_await=False)):
        raise InputError(
            f"line {line + (error.lineno or 1) - 1}: the tests are not valid Python ({error.msg})"
        )
    elif form == checks_pb2.FORM_PYTEST and not TEST_FUNCTION.search(source):
        raise InputError(f"line {line}: there is no test; name each function test_...")
    elif form == checks_pb2.FORM_MUST_PASS and len(source.strip().splitlines()) != 1:
        raise InputError(f"line {line}: give one test's id, and each other a check of its own")
