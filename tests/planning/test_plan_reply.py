import pytest

from devfarm.core.tasks import paths_of
from devfarm.planning.plan_reply import tasks_in

EXISTING = ["src/shop/cart.py", "src/shop/tax.py"]


def planned(*steps, text="Totals are wrong."):
    return [paths_of(task) for task in tasks_in(steps, text, EXISTING)]


@pytest.mark.parametrize(
    "path", ["", None, 3, "src/shop", "../a.py", "/usr/a.py", "the cart", "tests/test_cart.py"]
)
def test_a_path_that_is_of_no_use_leaves_a_task_without_one(path):
    assert planned({"path": path}) == planned({"paths": [path]}) == [[]]


def test_a_path_that_lacks_its_first_folders_gets_them():
    assert planned({"paths": ["shop/cart.py", "tax.py"]}) == [["src/shop/cart.py", "tax.py"]]


def test_behaviours_keep_their_order_and_may_share_a_file_while_tasks_for_files_merge():
    cart, tax = EXISTING
    behaviours = [{"paths": [cart], "context_files": [tax]}, {"paths": [tax]}, {"paths": [cart]}]
    files = [{"path": cart, "context_files": [tax]}, {"path": tax}, {"path": cart}]

    assert planned(*behaviours, {"paths": ["tests/test_a.py"]}) == [[cart], [tax], [cart]]
    assert planned(*files) == [[tax], [cart]]


def test_each_declaration_keeps_its_file():
    interface = ["def a()", {"path": "b.ts", "signature": "function b()"}, {"path": "c.py"}]

    [task] = tasks_in([{"paths": ["a.py"], "interface": interface}], "", [])

    assert paths_of(task) == ["a.py", "b.ts"]
    assert [(each.path, each.signature) for each in task.interface] == [
        ("a.py", "def a()"),
        ("b.ts", "function b()"),
    ]


def test_the_specs_name_for_a_new_file_outranks_the_models():
    text = "Write `calculator.py`."

    [task] = tasks_in([{"path": "calc.py", "interface": ["def add(a, b)"]}], text, EXISTING)

    assert (task.target_path, task.interface[0].path) == ("calculator.py", "calculator.py")
    assert planned({"paths": []}, text="My `repro.py` shows wrong totals.") == [[]]
