from devfarm.reconciler.rules.progress import task_without_checks
from devfarm.reconciler.rules.tasks import add_tasks, paths_of
from devfarm.v1.run_pb2 import Run
from devfarm.v1.task_pb2 import TaskInput


def planned(*tasks):
    run = Run(
        order={"planning_model": "ollama:planner"},
        division={"public_text": "Mend it.", "withheld_paths": [b"checks.py"]},
    )
    add_tasks(run, tasks, {})
    return run


def test_a_withheld_path_costs_a_plan_only_that_path():
    interface = [{"path": "checks.py", "signature": "def check()"}]
    partly = TaskInput(target_path="checks.py", further_targets=["a.py"], interface=interface)

    [mended] = planned(partly).plan.tasks
    [whole] = planned(TaskInput(target_path="checks.py")).plan.tasks

    assert (paths_of(mended.input), mended.input.interface) == (["a.py"], [])
    assert (paths_of(whole.input), whole.input.description) == ([], "Mend it.")


def test_no_checks_are_written_for_a_refactoring():
    run = planned(TaskInput(target_path="a.py"))
    assert task_without_checks(run) is not None

    run.plan.preserves_behaviour = True

    assert task_without_checks(run) is None
