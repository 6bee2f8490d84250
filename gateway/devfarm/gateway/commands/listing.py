"""The commands that list proposals, cases and statistics."""

from devfarm.gateway.operations import improvements
from devfarm.gateway.operations.farms import connected
from devfarm.gateway.operations.records import word
from devfarm.gateway.views import words
from devfarm.gateway.views.report_json import case_json, report_json, stats_json
from devfarm.gateway.views.run_json import print_json
from devfarm.gateway.views.terminal import say, say_table
from devfarm.v1 import improvements_pb2 as api
from devfarm.v1.task_pb2 import Hint

_MOST_HINTS = 3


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
