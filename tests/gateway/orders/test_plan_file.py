import pytest

from devfarm.core.errors import InputError
from devfarm.core.settings import Settings
from devfarm.gateway.orders.plan_file import read_plan
from devfarm.gateway.views.plan_text import plan_text
from devfarm.reconciler.rules.tasks import take_given_plan
from devfarm.v1.checks_pb2 import AUTHOR_USER, FORM_EXAMPLES, FORM_TYPESCRIPT_EXAMPLES
from devfarm.v1.run_pb2 import Run

START = "spec = 'Do it.'\n[[tasks]]\npath = 'pkg/a.py'\n"


def read(text):
    return read_plan(text.encode(), Settings())[1]


def test_indented_checks_and_loosely_typed_paths_read_as_clean_ones():
    clean = START + "[[checks]]\ntask = 'pkg/a.py'\nsource = '''\ndef test():\n  pass\n'''"
    typed = clean.replace("pkg/a.py", ".\\pkg\\a.py ").replace("\n", "\n    ")

    assert read(typed) == read(clean)


def test_tasks_with_no_path_several_or_a_shared_one_keep_their_checks_through_a_file():
    interface = [{"path": p, "signature": f"def {p[0]}()"} for p in ("a.py", "b.py")]
    python = {"language": "python"}
    tasks = [
        {},
        {"target_path": "a.py", "further_targets": ["b.py"], "interface": interface} | python,
        {"target_path": "b.py"} | python,
        {"target_path": "b.py"} | python,
    ]
    run = Run(division={"public_text": "Do it."})
    for number, task in enumerate(tasks, 1):
        name = f"task-{number}"
        run.plan.tasks.add(input=task | {"task_id": name, "description": "Do it."})
        check = {"author": AUTHOR_USER, "form": FORM_EXAMPLES, "source": ">>> f()\n1\n"}
        run.plan.checks.add(check_id=f"plan-{number}", task_id=name, **check)

    again = Run(order={"given_plan": read(plan_text(run))})
    take_given_plan(again, {}, {})

    assert (again.plan.tasks, again.plan.checks) == (run.plan.tasks, run.plan.checks)


def test_a_check_may_be_examples_for_node():
    [check] = read(START + "[[checks]]\nform = 'typescript_examples'\nsource = '> f()'").checks

    assert check.form == FORM_TYPESCRIPT_EXAMPLES


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ("[[tasks]]\npth = 'b.py'", "`pth` of task 2"),
        ("[[tasks]]\ninterface = ['def f()']", "task 2 .* give the `path`"),
        ("further_interface = {'b.py' = ['def f()']}", "add 'b.py' to its `further_paths`"),
        ("[[checks]]\ntask = 2\nsource = '>>> 1'", "there is no task 2"),
        ("rubric = ['Tidy.']", "`rubric` of task 1: .* move it above"),
        ('description = "Do.\\n\\n## Acceptance\\n\\n- Secret."', "task 1 is public"),
    ],
)
def test_a_slip_is_named_with_its_place(more, cause):
    with pytest.raises(InputError, match=cause):
        read(START + more)
