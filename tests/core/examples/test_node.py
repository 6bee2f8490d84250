import pytest

from devfarm.core.errors import InputError
from devfarm.core.examples.node import parse_node_examples
from devfarm.core.examples.node_values import is_value, read_value
from devfarm.core.spec import read_spec
from devfarm.core.spec.forms import language_of_check
from devfarm.v1.checks_pb2 import (
    FORM_COMMANDS,
    FORM_EXAMPLES,
    FORM_JAVASCRIPT_EXAMPLES,
    FORM_TYPESCRIPT_EXAMPLES,
)

IMPORT = 'import { f } from "./f.js"\n'


def sealed(source, label="js", heading="Acceptance"):
    return read_spec(f"Write it.\n\n## {heading}\n\n```{label}\n{source}\n```\n", ["Acceptance"])


def results(source):
    examples = parse_node_examples(source, "javascript")
    return [(each.source.rstrip(";"), each.want, each.exception) for each in examples]


@pytest.mark.parametrize(
    "source",
    [
        "> f(2)\n4",
        ">>> f(2)\n4\n\n// That is all.",
        'Welcome to Node.js v20.1.0.\nType ".help" for more information.\n> f(2)\n4\n> ',
        "> f(2) // a remark\n4",
        "> f(2) // => 4",
        "> f(2)\n// => 4",
        "f(2) // => 4",
        "f(2); //=> 4",
        "f(2)\n// -> 4\n// a remark",
        "f(2) /* => 4 */",
        "// a remark\nf(2); // \u2192 4",
    ],
)
def test_an_example_is_read_however_it_is_written(source):
    assert results(source) == [("f(2)", "4", None)]


@pytest.mark.parametrize(
    ("source", "read"),
    [
        ("> f(1,\n... 2)\n3", ("f(1,\n2)", "3", None)),
        ("> f(1,\n| 2)\n3", ("f(1,\n2)", "3", None)),
        ("> f()\n| a |\n<BLANKLINE>\nb", ("f()", "| a |\n\nb", None)),
        ("f() // => [\n//   1,\n// ]\n// done", ("f()", "[\n  1,\n]", None)),
        ("f(`\n> a`) // => 1", ("f(`\n> a`)", "1", None)),
        ("> f()\nUncaught TypeError: no\n    at f (f.js:1:1)", ("f()", "", "TypeError")),
        ("> f()\nhello\nUncaught:\nRefused: no", ("f()", "hello", "Refused")),
        ("> f()\nRangeError [ERR_OUT_OF_RANGE]: no", ("f()", "", "RangeError")),
        ("f() // throws a lib.ParseError", ("f()", "", "ParseError")),
        ("f() // => throws", ("f()", "", "")),
        ("f() // Throws an error.", ("f()", "", "")),
        ("> f()\nUncaught [AggregateError: no] {", ("f()", "", "AggregateError")),
        ("> f()\nthrows the ball", ("f()", "throws the ball", None)),
    ],
)
def test_results_may_span_lines_or_be_errors(source, read):
    assert results(source) == [read]


def test_beside_arrows_a_comment_that_is_only_a_value_is_a_result():
    spec = sealed(f"{IMPORT}f(1) // => 1\nf(2) // 'two'\nf(3) // gives three")

    assert [want for _, want, _ in results(spec.checks[0].source)] == ["", "1", "'two'", ""]
    assert [warning[:40] for warning in spec.warnings] == [
        "line 9: this comment is not checked; if "
    ]


@pytest.mark.parametrize(
    ("printed", "written"),
    [
        ("Map(2) { 'b' => 1n, 'a' => [ NaN ] }", 'new Map([["a", [NaN]], ["b", 0x1n]])'),
        ("Set(2) { 2, 1000 }", "new Set([1_000, 2,]);"),
        ("2024-01-15T00:00:00.000Z", "new Date('2024-01-15T01:00+01:00')"),
        ("[Object: null prototype] { 'a-b': 1, c: 2 }", '{"c": 2, "a-b": 1.0} // a remark'),
        ("'a\\n' +\n  '\U0001f600'", "`a\n\\ud83d\\ude00`"),
    ],
)
def test_a_value_may_be_printed_or_written_as_source(printed, written):
    assert read_value(printed) == read_value(written)


@pytest.mark.parametrize("text", ["", "1 2", "007", "[Function: f]", "Set(2) { 1 }", "`${a}`", "["])
def test_other_text_is_no_value(text):
    assert not is_value(text)


@pytest.mark.parametrize(
    ("label", "source", "form", "language"),
    [
        ("javascript", f"{IMPORT}f(2) // => 4", FORM_JAVASCRIPT_EXAMPLES, "javascript"),
        ("js", ">>> require('./f.ts').f(2)\n4", FORM_JAVASCRIPT_EXAMPLES, "typescript"),
        ("ts", f"{IMPORT}> f<number>(2 as 2)\n4", FORM_TYPESCRIPT_EXAMPLES, "typescript"),
        ("js", ">>> from f import f\n>>> f(2)\n4", FORM_EXAMPLES, "python"),
        ("js", "$ node f.js\n> 4", FORM_COMMANDS, ""),
    ],
)
def test_the_label_and_the_text_decide_the_form(label, source, form, language):
    [check] = sealed(source, label).checks
    assert (check.form, language_of_check(check)) == (form, language)


@pytest.mark.parametrize(
    ("label", "source", "why"),
    [
        ("js", "export function f(a) { return a; }", "has no valid code"),
        ("js", f"{IMPORT}f(a) // => the double of a", "has no valid code"),
        ("js", f"{IMPORT}f(...) // => 4", "has no valid code"),
        ("js", "> npm run build", "has no valid code"),
        ("ts", "interface Box {\n  size(): number // => 4\n}", "has no valid code"),
        ("js", "f(2) // => 4", "imports nothing"),
        ("", f"{IMPORT}f(2) // => 4", "is not labelled js or ts"),
    ],
)
def test_a_block_with_no_example_stays_a_criterion(label, source, why):
    spec = sealed(source, label)

    assert (spec.checks, spec.criteria) == ((), (source,))
    assert why in spec.warnings[0]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("> f(1)\n1\n> f(2\n2", "line 9: the example is not valid JavaScript"),
        ("> f(1)\n\n1", "line 9: this belongs to no example"),
        ("f(1) // => 1\nif (a) {\n  f(2) // => 2\n}", "line 9: this result would not be checked"),
        ("f(1) // => 1\nif (a) {\n  f(2) // throws TypeError\n}", "line 9: this result would not"),
        ("f(1) // => 1\nf(2) // =>", "line 8: write the result"),
    ],
)
def test_beside_a_real_example_a_malformed_one_is_an_error(source, message):
    with pytest.raises(InputError, match=message):
        sealed(IMPORT + source)


def test_public_examples_under_a_secret_heading_get_a_warning():
    [warning] = sealed("f(2) // => 4", heading="Test cases").warnings
    assert "the worker will see" in warning
