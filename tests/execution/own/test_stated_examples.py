import pytest

from devfarm.execution.own.stated_examples import stated_examples


@pytest.mark.parametrize(
    "text",
    [
        "    >>> area(2, [3])\n    'big'\n    and some more words",
        ">>> area(2, [3]) == 'big'",
        'area(2,[3]) ==> "big"',
        "* area(2, [3]) -> 'big'\r\n",
        "1. `area(2, [3])` returns `'big'`.",
        "area(2, [3])  # should return 'big'",
        "area(2, [3]) \u2192 'big'\narea(2, [3]) = 'big'",
    ],
)
def test_an_example_is_found_however_it_is_set_down(text):
    assert stated_examples(text) == [">>> area(2, [3])\n'big'\n"]


@pytest.mark.parametrize(
    "text",
    [
        "Today area(2) returns 4",
        "area(2) returns 4 if it is square",
        "area(side) == 4",
        "area(2) -> int",
        "area(2) == ...",
        "area(2).sides == 4",
        "area(open('x')) == 4",
        "area(2) == {[]: 1}",
        ">>> area(2)\nTraceback (most recent call last):",
        "area(" + "-" * 480 + "x) == 1",
        "area(\0) == 1",
    ],
)
def test_what_is_not_plainly_an_example_is_left_alone(text):
    assert stated_examples(text) == []
