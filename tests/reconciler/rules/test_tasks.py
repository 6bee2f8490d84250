import pytest

from devfarm.reconciler.rules.tasks import task_name
from devfarm.v1.run_pb2 import Order


@pytest.mark.parametrize(
    ("path", "name"),
    [("specs/Größe 1.md", "grosse-1"), ("calc.plan.toml", "calc"), ("验收.md", "task")],
)
def test_a_task_is_named_after_the_specs_file(path, name):
    assert task_name(Order(spec_path=path)) == name
