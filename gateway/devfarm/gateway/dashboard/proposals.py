"""Proposals for a better harness: the list, the review card and the decision."""

from typing import Literal

from pydantic import BaseModel

from devfarm.gateway.commands.deciding import report_of, user_name
from devfarm.gateway.dashboard.diffs import highlighted
from devfarm.gateway.dashboard.visit import Reply, View, Visit
from devfarm.gateway.views.card import FLAG_WORDING, pass_cubed, proposed
from devfarm.gateway.views.harness_diff import harness_diff
from devfarm.v1 import improvements_pb2 as api


class _Decision(BaseModel):
    run_id: str
    state: Literal["approved", "rejected", "rolled_back"]


def proposals(visit: Visit) -> View:
    client = visit.client
    found = client.call(client.improvements.ListProposals, api.ListProposalsRequest())
    return View("proposals", {"found": found, "proposed": proposed})


def proposal(visit: Visit) -> View:
    report = report_of(visit.client, visit.fields["run_id"])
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
    form, client = visit.read(_Decision), visit.client
    state = api.ProposalState.Value(f"PROPOSAL_STATE_{form.state.upper()}")
    request = api.DecideProposalRequest(run_id=form.run_id, state=state, decided_by=user_name())
    decision = client.call(client.improvements.DecideProposal, request).decision
    done = form.state.replace("_", " ").capitalize()
    return Reply(f"{done}. New runs use harness {decision.harness.version}.")
