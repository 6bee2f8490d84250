"""The commands that improve the harness, keep its cases, and decide on its proposals."""

from pathlib import Path

from devfarm.core.paths import SEALED_MARK
from devfarm.gateway.commands.progress import follow, remark
from devfarm.gateway.farm.client import Client
from devfarm.gateway.farm.processes import ALL_LAYERS, LAYERS
from devfarm.gateway.operations import improvements
from devfarm.gateway.operations.farms import connected
from devfarm.gateway.orders.choices import Choices
from devfarm.gateway.views.card import review_card
from devfarm.gateway.views.report_json import decision_json, report_json
from devfarm.gateway.views.run_json import answer
from devfarm.gateway.views.terminal import note
from devfarm.v1.improvements_pb2 import ImprovementReport
from devfarm.v1.optimization_pb2 import IMPROVEMENT_OUTCOME_BUDGET_EXCEEDED
from devfarm.v1.run_pb2 import OUTCOME_ERROR, OUTCOME_PASSED, Run


def improve(search: improvements.Search, folder: Path, choices: Choices) -> int:
    draft = improvements.draft(search, folder, choices)
    editor = draft.request.editor_model
    if not editor.startswith("ollama:") or editor.endswith("cloud"):
        remark(
            f"the editor {editor} may be hosted; it is sent the harness and, for each training "
            "case, its task, the files that the worker was shown, and the code that it wrote"
        )
    with connected(ALL_LAYERS, ollama=True) as client:
        report = improvements.start(client, draft)
        if not report.run_id:
            _print_report(report, choices.as_json)
            return 0
        return see_through(client, report.run_id, 0, choices.as_json)


def show(run_id: str, as_json: bool) -> None:
    with connected() as client:
        _print_report(improvements.report(client, run_id), as_json)


def decide(run_id: str, state: str, as_json: bool) -> None:
    with connected() as client:
        decision = improvements.decide(client, run_id, state)
    done = f"Proposal {decision.run_id} is {state.replace('_', ' ')}."
    text = f"{done} New runs use harness {decision.harness.version}."
    answer(as_json, decision_json(decision), text)


def protect(run_id: str, as_json: bool) -> int:
    with connected(LAYERS, ollama=True) as client:
        return see_through(client, improvements.protect(client, run_id), 0, as_json)


def unprotect(run_id: str, as_json: bool) -> None:
    with connected() as client:
        case = improvements.unprotect(client, run_id)
    text = f"Run {case.run_id} ({case.spec_path}) is no longer protected."
    answer(as_json, {"case": case.run_id, "protected": False}, text)


def see_through(client: Client, run_id: str, seen: int, as_json: bool) -> int:
    follow(client, {run_id: seen})
    return close(client, client.get_run(run_id).run, as_json)


def close(client: Client, run: Run, as_json: bool) -> int:
    """Prints how it stands, and returns the exit status."""
    if run.improvement.protecting:
        _print_protection(run, as_json)
        status = int(run.outcome != OUTCOME_PASSED)
    else:
        report = improvements.report(client, run.run_id)
        _print_report(report, as_json)
        status = int(report.outcome == IMPROVEMENT_OUTCOME_BUDGET_EXCEEDED)
    if run.outcome == OUTCOME_ERROR:
        note(f"devfarm: {run.reason}; then `devfarm resume {run.run_id}`", "red")
        return 4
    return status


def _print_report(report: ImprovementReport, as_json: bool) -> None:
    answer(as_json, report_json(report), review_card(report))


def _print_protection(run: Run, as_json: bool) -> None:
    case, protected = run.improvement.cases[0].run_id, run.outcome == OUTCOME_PASSED
    facts = {"run_id": run.run_id, "case": case, "protected": protected}
    standing = "protected" if protected else "not protected"
    text = f"Run {case} is {standing}: {run.reason or 'its fresh runs have not ended'}"
    answer(as_json, facts | {"reason": run.reason or None, "mark": SEALED_MARK}, text)
