"""The commands that improve the harness, keep its cases, and decide on its proposals."""

from pathlib import Path

from devfarm.core.paths import SEALED_MARK
from devfarm.gateway.commands.progress import follow, remark
from devfarm.gateway.farm.client import Client
from devfarm.gateway.farm.processes import ALL_LAYERS, LAYERS
from devfarm.gateway.operations import improvements
from devfarm.gateway.operations.farms import connected
from devfarm.gateway.operations.records import word
from devfarm.gateway.orders.choices import Choices
from devfarm.gateway.views import words
from devfarm.gateway.views.card import review_card
from devfarm.gateway.views.report_json import case_json, decision_json, report_json, stats_json
from devfarm.gateway.views.run_json import answer, print_json
from devfarm.gateway.views.terminal import note, say, say_table
from devfarm.v1 import improvements_pb2 as api
from devfarm.v1.optimization_pb2 import IMPROVEMENT_OUTCOME_BUDGET_EXCEEDED
from devfarm.v1.run_pb2 import OUTCOME_ERROR, OUTCOME_PASSED, Run
from devfarm.v1.task_pb2 import Hint

_MOST_HINTS = 3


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


def list_proposals(as_json: bool) -> None:
    with connected() as client:
        found = improvements.proposals(client)
    if as_json:
        print_json(list(map(report_json, found.proposals)))
        return
    if found.proposals:
        headings = ["proposal", "made", "state", "against", "decided by"]
        say_table(headings, map(_proposal_row, found.proposals))
    else:
        say("There are no proposals; `devfarm improve` looks for one.")
    say(f"Harness {found.in_force.version} is in force.")


def list_cases(as_json: bool) -> None:
    with connected() as client:
        cases = improvements.cases(client)
    if as_json:
        print_json(list(map(case_json, cases)))
    elif cases:
        say_table(["run", "use", "spec", "repository"], map(_case_row, cases))
    else:
        say("There are no cases: no run has failed, and none is protected.")


def show_stats(as_json: bool) -> None:
    with connected() as client:
        found = improvements.stats(client)
    if as_json:
        print_json(
            {
                "harness_version": found.version_in_force,
                "by_version": list(map(stats_json, found.by_version)),
                "by_day": list(map(stats_json, found.by_day)),
            }
        )
    elif found.by_version:
        say_table(
            ["harness", "runs", "passed", "attempts", "time", "cost", "commonest hints"],
            map(_stats_row, found.by_version),
        )
        say(f"Attempts and time are per run. Harness {found.version_in_force} is in force.")
    else:
        say("No run has finished yet.")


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


def _print_report(report: api.ImprovementReport, as_json: bool) -> None:
    answer(as_json, report_json(report), review_card(report))


def _print_protection(run: Run, as_json: bool) -> None:
    case, protected = run.improvement.cases[0].run_id, run.outcome == OUTCOME_PASSED
    facts = {"run_id": run.run_id, "case": case, "protected": protected}
    standing = "protected" if protected else "not protected"
    text = f"Run {case} is {standing}: {run.reason or 'its fresh runs have not ended'}"
    answer(as_json, facts | {"reason": run.reason or None, "mark": SEALED_MARK}, text)


def _proposal_row(report: api.ImprovementReport) -> list[str]:
    made = report.created_at.ToDatetime().date().isoformat()
    state, against = word(api.ProposalState, report.state), f"harness {report.base.version}"
    decided_by = report.decisions[-1].decided_by if report.decisions else ""
    return [report.run_id, made, state, against, decided_by]


def _case_row(case: api.CaseSummary) -> list[str]:
    use = "held out" if case.held_out else "training"
    return [case.run_id, use, case.spec_path, case.repository]


def _stats_row(stats: api.Stats) -> list[str]:
    scored = stats.passed + stats.failed
    return [
        str(stats.harness_version),
        str(stats.runs),
        f"{stats.passed} of {scored} ({stats.passed / scored:.0%})" if scored else "none scored",
        f"{stats.attempts / stats.runs:.1f}",
        f"{stats.seconds / stats.runs:.1f} s",
        words.cost(stats.usage),
        ", ".join(f"{word(Hint, h.hint)} ({h.attempts})" for h in stats.hints[:_MOST_HINTS]),
    ]
