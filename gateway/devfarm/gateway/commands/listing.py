"""The commands that list proposals, cases and statistics."""

from devfarm.core.settings import load_settings
from devfarm.gateway.farm.client import connect
from devfarm.gateway.operations import records as words
from devfarm.gateway.operations.records import word
from devfarm.gateway.views.report_json import case_json, report_json, stats_json
from devfarm.gateway.views.run_json import print_json
from devfarm.gateway.views.terminal import say, say_table
from devfarm.v1 import improvements_pb2 as api
from devfarm.v1.task_pb2 import Hint

_MOST_HINTS = 3


def list_proposals(as_json: bool) -> None:
    with connect(load_settings()) as client:
        found = client.call(client.improvements.ListProposals, api.ListProposalsRequest())
    if as_json:
        print_json(list(map(report_json, found.proposals)))
        return
    if found.proposals:
        say_table(
            ["proposal", "made", "state", "against", "decided by"],
            [
                [
                    each.run_id,
                    each.created_at.ToDatetime().date().isoformat(),
                    word(api.ProposalState, each.state),
                    f"harness {each.base.version}",
                    each.decisions[-1].decided_by if each.decisions else "",
                ]
                for each in found.proposals
            ],
        )
    else:
        say("There are no proposals; `devfarm improve` looks for one.")
    say(f"Harness {found.in_force.version} is in force.")


def list_cases(as_json: bool) -> None:
    with connect(load_settings()) as client:
        cases = client.call(client.improvements.ListCases, api.ListCasesRequest()).cases
    if as_json:
        print_json(list(map(case_json, cases)))
    elif cases:
        say_table(
            ["run", "use", "spec", "repository"],
            [
                [c.run_id, "held out" if c.held_out else "training", c.spec_path, c.repository]
                for c in cases
            ],
        )
    else:
        say("There are no cases: no run has failed, and none is protected.")


def show_stats(as_json: bool) -> None:
    with connect(load_settings()) as client:
        found = client.call(client.improvements.GetStats, api.GetStatsRequest())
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
            [[*_stats_row(each)] for each in found.by_version],
        )
        say(f"Attempts and time are per run. Harness {found.version_in_force} is in force.")
    else:
        say("No run has finished yet.")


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
