import doctest

import pytest

from devfarm.core.errors import InputError
from devfarm.core.examples.python import Example, parse_examples


def test_examples_know_their_lines_and_options():
    source = "# set-up\n>>> for x in 'a':\n...     print(x)\na\n\n>>> f()  # doctest: +ELLIPSIS\n"
    assert parse_examples(source) == [
        Example("for x in 'a':\n    print(x)\n", "a\n", None, {}, 2, 4),
        Example("f()  # doctest: +ELLIPSIS\n", "", None, {doctest.ELLIPSIS: True}, 6, 6),
    ]


def test_a_closing_continuation_line_is_counted():
    [example] = parse_examples(">>> for x in 'a':\n...     print(x)\n...\na\n")
    assert (example.want, example.end_line) == ("a\n", 4)


@pytest.mark.parametrize(
    ("want", "exception"),
    [
        ("Traceback (most recent call last):\nValueError: no", "ValueError"),
        ("Traceback (most recent call last):\n  File 'a'\n...\nbank.Overdrawn", "bank.Overdrawn"),
        ("Traceback (most recent call last):\n    ...\n    KeyError: 'a'", "KeyError"),
        ("ValueError: no", "ValueError"),
        ("raises json.JSONDecodeError", "json.JSONDecodeError"),
        ("ValueError('returned')", None),
        ("Error: printed", None),
    ],
)
def test_an_expected_exception_is_named_by_its_type(want, exception):
    assert parse_examples(f">>> f()\n{want}\n")[0].exception == exception


def test_await_and_tabs_survive():
    [example] = parse_examples(">>> print(await f('\t'))\na\tb\n")
    assert (example.source, example.want) == ("print(await f('\t'))\n", "a\tb\n")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (">>> 1\n1\n>>> f()  # doctest: +SKIP\n", "line 3: a skipped example"),
        (">>> f()  # doctest: +FAST\n", "line 1: .*invalid option"),
        (">>> f()\nTraceback (most recent call last):\n", "line 1: .*names no exception"),
        ("import a\n>>> a.f()\n", "line 1: this belongs to no example"),
        (">>> f()\n\n3\n", "line 3: this belongs to no example"),
        ("", "line 1: this block has no example"),
    ],
)
def test_a_malformed_example_is_refused(source, message):
    with pytest.raises(InputError, match=message):
        parse_examples(source)
