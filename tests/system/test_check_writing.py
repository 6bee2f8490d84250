import json
import tomllib

import pytest

from tests.calculator import RUBRIC, plan, reply
from tests.verification.judge import fenced

FAULTY = "def total(prices):\n    return sum(prices[1:])\n"
MENDED = "def total(prices):\n    return sum(prices)\n"
FILES = {
    "bug.md": "# A cart's total leaves out the first price\n",
    "devfarm.toml": "withheld = ['private/']\n",
    "private/notes.txt": "prices PRIVATEMARK\n",
    "shop/__init__.py": "",
    "shop/cart.py": FAULTY,
    "tests/conftest.py": "import pytest\n\n@pytest.fixture\ndef basket():\n    return [20, 3]\n",
    "tests/test_cart.py": "from shop.cart import total\n\n"
    "def test_TESTMARK():\n    assert total([]) == 0\n",
}
PLAN = plan({"description": "Count every price.", "paths": []})
GOOD = "from shop.cart import total\n\ndef test_CHECKMARK(basket):\n    assert total(basket) == 23"
WRONG = fenced("pycon", ">>> from shop.cart import total\n>>> total([1, 1])\n7")


@pytest.fixture
def roomy(private_devfarm, repo):
    repo.commit(FILES)
    private_devfarm.env["DEVFARM_CONTEXT_TOKENS"] = "16384"
    return private_devfarm


def test_a_check_for_a_bug_report_is_tried_mended_kept_and_decides_the_run(roomy, repo):
    roomy.model.script(
        "planner",
        PLAN,
        fenced("search", "prices") + fenced("read", "private/notes.txt\ntests/test_cart.py:3-3"),
        fenced("python", GOOD.replace("basket", "cart")) + WRONG,
        fenced("keep", "model-1"),
        fenced("python", GOOD),
        fenced("keep", "model-3"),
        RUBRIC,
    )

    assert roomy("plan", "bug.md").status == 0

    for_tasks, first, read, tried, refused, *_ = (r.text for r in roomy.model.requests("planner"))
    assert "TESTMARK" not in for_tasks
    assert all(each in first for each in (FAULTY, "TESTMARK", "def basket"))
    assert "shop/cart.py:2: return sum(prices[1:])" in read
    assert "lines 3-3 of 4" in read
    assert "PRIVATEMARK" not in read
    assert "fixture 'cart' not found" in tried
    assert "expected: 7\n  got: 1" in tried
    assert "model-1 is no check that may be kept" in refused
    written = tomllib.loads((repo.path / "bug.plan.toml").read_text())
    assert [(each["task"], each["source"].strip()) for each in written["checks"]] == [(1, GOOD)]
    assert written["tasks"][0]["context_files"][0] == "shop/cart.py"

    idle = FAULTY.replace("1:", "1::")
    roomy.model.script("coder", reply(idle, "shop/cart.py"), reply(MENDED, "shop/cart.py"))
    run = roomy("run", "bug.plan.toml", "--review", "off", "--json").json

    assert (run["outcome"], run["attempts"]) == ("passed", 2)
    assert "MARK" not in json.dumps([each.text for each in roomy.model.requests("coder")])


def test_a_check_that_its_writer_never_keeps_decides_nothing(roomy):
    roomy.model.script("planner", PLAN, WRONG)
    roomy.model.script("coder", reply(MENDED, "shop/cart.py"))

    run = roomy("run", "bug.md", "--review", "off", "--json").json

    assert (run["outcome"], run["attempts"]) == ("needs_review", 1)
    assert any("the planner has no check" in each for each in run["warnings"])
    assert len(roomy.model.requests("planner")) == 1 + 4 + 3
