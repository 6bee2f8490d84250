"""Proposals for a better harness: the list, the review card and the decision."""

from typing import Literal

from pydantic import BaseModel

from devfarm.gateway.dashboard.diffs import highlighted
from devfarm.gateway.dashboard.visit import Reply, View, Visit
from devfarm.gateway.operations import improvements
from devfarm.gateway.views.card import FLAG_WORDING, harness_diff, pass_cubed, proposed


class _Decision(BaseModel):
    run_id: str
    state: Literal["approved", "rejected", "rolled_back"]


def proposals(visit: Visit) -> View:
    return View("proposals", {"found": improvements.proposals(visit.client), "proposed": proposed})


def proposal(visit: Visit) -> View:
    report = improvements.report(visit.client, visit.fields["run_id"])
    return View(
        "proposal",
        {"report": report, "winner": proposed(report)},
        lambda: {
            "diff_to": lambda harness: highlighted(harness_diff(report.base, harness)),
            "flag_wording": FLAG_WORDING,
            "pass_cubed": pass_cubed,
        },
    )


def decide(visit: Visit) -> Reply:
    form = visit.read(_Decision)
    decision = improvements.decide(visit.client, form.run_id, form.state)
    done = form.state.replace("_", " ").capitalize()
    return Reply(f"{done}. New runs use harness {decision.harness.version}.")
