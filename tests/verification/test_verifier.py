import pytest

from devfarm.core.trees import LINK, SUBMODULE, Entry
from devfarm.v1 import task_pb2 as task
from tests.verification.judge import commands, conclusion, examples, failures, findings

DOUBLES = examples(">>> from lib import double\n>>> double(2)\n4")
RIGHT = {"lib.py": "def double(n):\n    return 2 * n\n"}


def test_a_check_that_passes_on_the_base_proves_nothing(judge):
    verdict = judge(DOUBLES, {"other.py": ""}, RIGHT)

    assert (conclusion(verdict), verdict.evidence) == ("unproven", 0)


def test_an_empty_patch_fails(judge):
    verdict = judge(DOUBLES, b"", RIGHT)

    assert (conclusion(verdict), findings(verdict)) == ("failed", ["no_change"])


@pytest.mark.parametrize(
    ("code", "hint"),
    [
        ("def double(n): return n", task.HINT_WRONG_RESULTS),
        ("def double(n): return n.x", task.HINT_CRASHED),
        ("def twice(n): return n", task.HINT_MISSING_INTERFACE),
    ],
)
def test_the_first_hint_names_the_way_in_which_it_failed(judge, code, hint):
    assert judge(DOUBLES, {"lib.py": code}).hints[0] == hint


def test_code_that_never_answers_fails(judge):
    verdict = judge(DOUBLES, {"lib.py": "import time; time.sleep(600)"}, seconds=1)

    assert set(failures(verdict).values()) == {"timed_out"}
    assert verdict.hints == [task.HINT_TOO_SLOW]


@pytest.mark.parametrize(
    "spec", [DOUBLES, commands("$ python -c 'import lib; print(lib.double(2))'\n4")]
)
def test_changed_lines_that_no_check_ran_are_listed(judge, spec):
    old = "def old():\n    return 1\n"
    new = "def double(n):\n    # Why.\n    if n < 0:\n        return 0\n    return 2 * n\n"
    change = {"lib.py": old + new, "unused.py": "A = 1\n", "page.js": "1;\n", "notes.md": "Hi\n"}

    verdict = judge(spec, change, {"lib.py": old})

    assert {each.path: each.lines for each in verdict.unreached} == {
        "lib.py": [6],
        "unused.py": [1],
    }
    assert verdict.unmeasured_paths == ["page.js"]


def adding(path, mode="100644"):
    return (
        f"diff --git a/{path} b/{path}\nnew file mode {mode}\n"
        f"--- /dev/null\n+++ b/{path}\n@@ -0,0 +1 @@\n+docs\n\\ No newline at end of file\n"
    ).encode()


@pytest.mark.parametrize(
    "patch",
    [
        adding("../outside"),
        adding("docs/../../outside"),
        adding(".git/hooks/pre-commit"),
        adding("docs/.GIT/config"),
        adding("link", LINK) + adding("link/through"),
    ],
)
def test_a_patch_that_writes_outside_the_tree_is_refused(judge, patch):
    verdict = judge(DOUBLES, patch)

    assert (conclusion(verdict), findings(verdict)) == ("failed", ["refused_patch"])
    assert judge.sandbox.inputs == []


@pytest.mark.parametrize("target", ["/outside", "../../outside", "up/../..", "../.git/config"])
def test_a_link_that_leads_out_is_refused(judge, target):
    verdict = judge(DOUBLES, RIGHT | {"docs/link": judge.trees.store(target.encode(), LINK)})

    assert (conclusion(verdict), findings(verdict)) == ("failed", ["refused_patch"])


def test_a_link_within_the_tree_is_allowed(judge):
    link = judge.trees.store(b"../lib.py", LINK)

    assert conclusion(judge(DOUBLES, RIGHT | {"docs/link.py": link})) == "passed"


def test_a_submodule_is_refused(judge):
    verdict = judge(DOUBLES, RIGHT | {"vendor": Entry(SUBMODULE, "1" * 40)})

    assert findings(verdict) == ["refused_patch"]
