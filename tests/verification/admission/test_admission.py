import asyncio

import pytest

from devfarm.v1.checks_pb2 import (
    AUTHOR_MODEL,
    FORM_COMMANDS,
    FORM_EXAMPLES,
    FORM_JAVASCRIPT_EXAMPLES,
    FORM_PYTEST,
    Check,
)
from devfarm.v1.verification_pb2 import AdmitChecksRequest
from devfarm.verification.admission import admit

INTERFACE = (
    "def area(width: Metres, height: float = 1) -> float",
    "class ShapeError(ValueError)",
    "class Stack",
    "def Stack.push(self, item)",
    "def Stack.pop(self)",
)
IMPORT = ">>> from shapes import area, ShapeError, Stack\n"


def objection(judge, source, form=FORM_EXAMPLES):
    request = AdmitChecksRequest(
        tree_id=judge.tree({"shapes.py": "def unit(): return 1\n"}),
        checks=[Check(author=AUTHOR_MODEL, form=form, source=source)],
        target_paths=["shapes.py"],
        interface=[{"path": "shapes.py", "signature": each} for each in INTERFACE],
    )
    admission = asyncio.run(admit(judge.bench, request))
    assert len(admission.admitted) + len(admission.refused) == 1
    return "".join(each.reason for each in admission.refused)


@pytest.mark.parametrize(
    "example",
    [
        "area(2, 3)\n6",
        "round(area(2), 1)\n2.0",
        "area(-1)\nShapeError",
        "stack = Stack(); stack.push(1)\n>>> stack.pop()\n1",
    ],
)
def test_a_check_that_a_stub_fails_is_admitted(judge, example):
    assert objection(judge, f"{IMPORT}>>> {example}\n") == ""


@pytest.mark.parametrize(
    ("example", "why"),
    [
        ("area(2,\n6", "malformed"),
        ("volume(2)\n8", "uses volume"),
        ("1 + 1\n3", "uses nothing of the interface"),
        ("area(2) is None\nTrue", "passes against a stub"),
        ("area(1, 2, 3)\n6", "does not fit"),
        ("Stack().peek()\n1", "does not fit"),
        ("from shapes import volume\n>>> volume(2)\n8", "does not fit"),
        ("import absent\n>>> area(2)\n2", "does not fit"),
    ],
)
def test_a_check_that_could_blame_nobody_or_anybody_is_refused(judge, example, why):
    assert why in objection(judge, f"{IMPORT}>>> {example}\n")


def test_a_command_must_run_the_plans_files_and_expect_something_of_them(judge):
    assert objection(judge, "$ python shapes.py 2 3\n6\n", FORM_COMMANDS) == ""
    assert "passes against a stub" in objection(judge, "$ python shapes.py\n", FORM_COMMANDS)
    assert "does not run" in objection(judge, "$ echo 5\n6\n", FORM_COMMANDS)


@pytest.mark.parametrize(
    ("path", "existing"),
    [("shapes.mjs", "export const unit = () => 1;"), ("shapes.js", "exports.unit = () => 1;")],
)
def test_examples_for_node_are_tried_against_a_stub_too(judge, path, existing):
    examples = ["shapes.area(shapes.unit())\n1", "shapes.area(2)\nundefined", "shapes.cube(2)\n8"]
    load = f"> const loaded = await import('./{path}'), shapes = loaded.default ?? loaded\n"
    request = AdmitChecksRequest(
        tree_id=judge.tree({path: existing}),
        checks=[
            Check(form=FORM_JAVASCRIPT_EXAMPLES, source=f"{load}> {each}\n") for each in examples
        ],
        target_paths=[path],
        interface=[{"path": path, "signature": "function area(width)"}],
    )

    admission = asyncio.run(admit(judge.bench, request))

    assert list(admission.admitted) == request.checks[:1]
    assert [each.reason[:15] for each in admission.refused] == [
        "it passes again",
        "it does not fit",
    ]


def test_a_model_may_not_write_a_pytest_file(judge):
    assert "only examples and commands" in objection(judge, "def test_it(): 1 / 0", FORM_PYTEST)
