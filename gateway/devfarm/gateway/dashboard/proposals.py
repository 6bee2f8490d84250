"""Proposals for a better harness: the list, the review card and the decision."""

from typing import Literal

from pydantic import BaseModel

from devfarm.gateway.dashboard.diffs import highlighted
from devfarm.gateway.dashboard.status import status_of
from devfarm.gateway.dashboard.visit import Reply, View, Visit
from devfarm.gateway.operations import improvements
from devfarm.gateway.views.card import FLAG_WORDING, harness_diff, pass_cubed, proposed
from devfarm.v1.improvements_pb2 import PROPOSAL_STATE_APPROVED, ListProposalsResponse


class _Decision(BaseModel):
    run_id: str
    state: Literal["approved", "rejected", "rolled_back"]


def proposals(visit: Visit) -> View:
    found = improvements.proposals(visit.client)
    return View(
        "proposals",
        {"found": found, "in_force": proposal_in_force(found), "proposed": proposed},
    )


def proposal_in_force(found: ListProposalsResponse) -> str:
    """Its id, or nothing under the built-in harness. No other can be rolled back."""
    approved = (each for each in found.proposals if each.state == PROPOSAL_STATE_APPROVED)
    return next(
        (each.run_id for each in approved if each.decisions[-1].harness == found.in_force), ""
    )


def proposal(visit: Visit) -> View:
    report = improvements.report(visit.client, visit.fields["run_id"])
    found = visit.client.get_run(report.run_id)
    events = [] if report.outcome else visit.client.events_so_far(report.run_id)
    return View(
        "proposal",
        {
            "report": report,
            "winner": proposed(report),
            "status": status_of(found.summary, events),
            "in_force": proposal_in_force(improvements.proposals(visit.client)),
        },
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
