import textwrap

import pytest

from devfarm.execution.own.leading import body_lead, file_lead
from devfarm.execution.own.stubs import stub_of
from tests.execution.trying import tree_after

HALF = 'def half(n: int) -> int:\n    """Halves n.\n\n    It rounds down.\n    """\n'


def task_with(code):
    return f"Write this.\n\n```python\n{code}```\n"


def filled_in(task, present, written):
    reply = body_lead("a.py", task, stub_of(task, present), 0).round(written)
    return tree_after(reply, {"a.py": present.encode()}, task=task)["a.py"].decode()


@pytest.mark.parametrize(
    "body", ["", "    pass\n", "    ...\n", "    raise NotImplementedError()\n"]
)
def test_the_tasks_own_code_is_kept_and_only_the_body_is_written(body):
    code = f"import math\n\n\n{HALF}"
    assert filled_in(task_with(code + body), "", " return n // 2") == f"{code}    return n // 2\n"


def test_a_body_is_indented_as_its_docstring_is():
    code = HALF.replace("    ", "\t")
    assert filled_in(task_with(code), "", "return n // 2") == f"{code}\treturn n // 2\n"


def test_a_function_that_a_file_leaves_unwritten_is_filled_in_where_it_stands():
    present = f"A = 1\n\n\n{HALF}    raise NotImplementedError\n\n\ndef other():\n    return A\n"
    filled = filled_in("Write `half`.", present, " return n // 2")
    assert filled == present.replace("raise NotImplementedError", "return n // 2")


@pytest.mark.parametrize(
    ("task", "present"),
    [
        (task_with(f"{HALF}    return n\n"), ""),
        (task_with("def half(n): ...\n"), ""),
        (task_with('def half(n): """Halves n."""\n'), ""),
        (task_with(HALF.replace("n: int", "n: Fraction")), ""),
        (task_with(HALF) * 2, ""),
        (task_with("def half(:\n"), ""),
        (task_with(f"{HALF}\n\nLIMIT = 3\n"), ""),
        (task_with(HALF + HALF.replace("half", "third")), ""),
        (task_with(f"class Halver:\n{textwrap.indent(HALF, '    ')}"), ""),
        ("Make `run` call `half` first.", f"{HALF}\n\ndef run():\n    return 1\n"),
        ("Write `double`.", HALF),
        ("Write `half` and `third`.", HALF + HALF.replace("half", "third")),
    ],
)
def test_there_is_no_stub_unless_going_on_from_it_can_do_the_task(task, present):
    assert stub_of(task, present) is None


def test_the_model_is_not_stopped_at_what_the_task_asks_for():
    stub = stub_of(task_with(HALF), "")
    assert {"\nprint(", "\nif __name__"} < set(body_lead("a.py", "The remainder.", stub, 0).stops)
    asked = body_lead("a.py", "As a script, it prints the half.", stub, 0).stops
    assert not {"\nprint(", "\nif __name__"} & set(asked)


@pytest.mark.parametrize("helper", ["half_up", "main_part", "tests_of"])
def test_the_model_is_not_stopped_at_a_helper(helper):
    stops = body_lead("a.py", "Halve it.", stub_of(task_with(HALF), ""), 0).stops
    assert not [stop for stop in stops if stop in f"\ndef {helper}(n):"]


def test_a_file_that_may_hold_a_fence_is_not_ended_at_the_first():
    assert file_lead("a.js", "", 100).round("let a;\n") == "a.js\n```javascript\nlet a;\n```\n"
    assert file_lead("README.md", "", 100) is None
    assert file_lead("a.py", 'HELP = """\n```\n"""\n', 100) is None
