"""The commands that run probes: they start or resume an improvement, and see it to its end."""

from collections.abc import Sequence
from pathlib import Path

from devfarm.core.errors import InputError, MissingTreeError
from devfarm.core.paths import SEALED_MARK
from devfarm.core.settings import Settings, load_settings
from devfarm.core.text import valid
from devfarm.gateway.commands.deciding import print_report, report_of
from devfarm.gateway.commands.progress import follow, remark
from devfarm.gateway.farm.client import Client, connect
from devfarm.gateway.farm.processes import ALL_LAYERS, LAYERS
from devfarm.gateway.orders import drafting as orders
from devfarm.gateway.orders.choices import Choices
from devfarm.gateway.repository import Repository
from devfarm.gateway.views.run_json import print_json
from devfarm.gateway.views.terminal import note, say
from devfarm.v1 import improvements_pb2 as api
from devfarm.v1.optimization_pb2 import IMPROVEMENT_OUTCOME_BUDGET_EXCEEDED, Rules
from devfarm.v1.run_pb2 import OUTCOME_ERROR, OUTCOME_PASSED, Order, Run


def improve(
    training: Path | None,
    holdout: Path | None,
    labels: Sequence[str],
    rules: Rules,
    folder: Path,
    choices: Choices,
) -> int:
    settings = load_settings()
    request = api.CreateImprovementRequest(
        labels=map(_label, labels),
        rules=rules,
        execution_model=settings.model_for("execution"),
        verification_model=settings.model_for("verification"),
        editor_model=settings.model_for("editor"),
        budget=orders.budget_of(choices),
        attended=True,
    )
    repository = Repository(folder) if training or holdout else None
    if repository:
        request.training.extend(_orders(training, settings, repository, choices))
        request.held_out.extend(_orders(holdout, settings, repository, choices))
    _say_what_leaves(request.editor_model)
    with connect(settings, ALL_LAYERS, ollama=True) as client:
        try:
            created = client.call(client.improvements.CreateImprovement, request)
        except MissingTreeError:
            if not repository:
                raise
            for tree in {order.base.tree_id for order in (*request.training, *request.held_out)}:
                client.send_tree(repository.trees, tree)
            created = client.call(client.improvements.CreateImprovement, request)
        if not created.report.run_id:
            print_report(created.report, choices.as_json)
            return 0
        return see_through(client, created.report.run_id, 0, choices.as_json)


def protect(run_id: str, as_json: bool) -> int:
    settings = load_settings()
    request = api.ProtectCaseRequest(
        run_id=run_id,
        execution_model=settings.model_for("execution"),
        verification_model=settings.model_for("verification"),
        attended=True,
    )
    with connect(settings, LAYERS, ollama=True) as client:
        created = client.call(client.improvements.ProtectCase, request)
        return see_through(client, created.run_id, 0, as_json)


def see_through(client: Client, run_id: str, seen: int, as_json: bool) -> int:
    follow(client, {run_id: seen})
    return close(client, client.get_run(run_id).run, as_json)


def close(client: Client, run: Run, as_json: bool) -> int:
    """Prints how it stands, and returns the exit status."""
    if run.improvement.protecting:
        _print_protection(run, as_json)
        status = int(run.outcome != OUTCOME_PASSED)
    else:
        report = report_of(client, run.run_id)
        print_report(report, as_json)
        status = int(report.outcome == IMPROVEMENT_OUTCOME_BUDGET_EXCEEDED)
    if run.outcome == OUTCOME_ERROR:
        note(f"devfarm: {run.reason}; then `devfarm resume {run.run_id}`", "red")
        return 4
    return status


def _print_protection(run: Run, as_json: bool) -> None:
    case, protected = run.improvement.cases[0].run_id, run.outcome == OUTCOME_PASSED
    if as_json:
        print_json(
            {
                "run_id": run.run_id,
                "case": case,
                "protected": protected,
                "reason": run.reason or None,
                "mark": SEALED_MARK,
            }
        )
    else:
        standing = "protected" if protected else "not protected"
        say(f"Run {case} is {standing}: {run.reason or 'its fresh runs have not ended'}")


def _orders(
    specs: Path | None, settings: Settings, repository: Repository, choices: Choices
) -> list[Order]:
    if specs is None:
        return []
    paths = sorted(
        path
        for path in specs.glob("*.[mM][dD]")
        if path.stem.lower() != "readme" and not path.name.startswith(".")
    )
    if not paths:
        raise InputError(f"there is no spec in {specs}; name a folder of .md files")
    return [
        orders.order_to_write(
            settings, repository, path, orders.read_spec_file(path, settings), choices
        )
        for path in paths
    ]


def _label(typed: str) -> api.Label:
    name, _, text = valid(typed).partition("=")
    if not name.strip() or not text.strip():
        raise InputError('write a label as CASE=TEXT, such as "dates.md=Leap years count"')
    return api.Label(case_name=name.strip(), text=text)


def _say_what_leaves(editor: str) -> None:
    if not editor.startswith("ollama:") or editor.endswith("cloud"):
        remark(
            f"the editor {editor} may be hosted; it is sent the harness and, for each training "
            "case, its task, the files that the worker was shown, and the code that it wrote"
        )
