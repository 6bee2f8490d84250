"""The commands that show a proposal, decide on it, and let a protected case go."""

import getpass
import os

from devfarm.core.settings import load_settings
from devfarm.core.text import valid
from devfarm.gateway.farm.client import Client, connect
from devfarm.gateway.views.card import review_card
from devfarm.gateway.views.report_json import decision_json, report_json
from devfarm.gateway.views.run_json import print_json
from devfarm.gateway.views.terminal import say
from devfarm.v1 import improvements_pb2 as api


def show(run_id: str, as_json: bool) -> None:
    with connect(load_settings()) as client:
        print_report(report_of(client, run_id), as_json)


def decide(run_id: str, state: str, as_json: bool) -> None:
    request = api.DecideProposalRequest(
        run_id=run_id,
        state=api.ProposalState.Value(f"PROPOSAL_STATE_{state.upper()}"),
        decided_by=user_name(),
    )
    with connect(load_settings()) as client:
        decision = client.call(client.improvements.DecideProposal, request).decision
    if as_json:
        print_json(decision_json(decision))
    else:
        done = f"Proposal {decision.run_id} is {state.replace('_', ' ')}."
        say(f"{done} New runs use harness {decision.harness.version}.")


def unprotect(run_id: str, as_json: bool) -> None:
    request = api.UnprotectCaseRequest(run_id=run_id)
    with connect(load_settings()) as client:
        case = client.call(client.improvements.UnprotectCase, request).case
    if as_json:
        print_json({"case": case.run_id, "protected": False})
    else:
        say(f"Run {case.run_id} ({case.spec_path}) is no longer protected.")


def report_of(client: Client, run_id: str) -> api.ImprovementReport:
    request = api.GetImprovementRequest(run_id=run_id)
    return client.call(client.improvements.GetImprovement, request).report


def print_report(report: api.ImprovementReport, as_json: bool) -> None:
    if as_json:
        print_json(report_json(report))
    else:
        say(review_card(report))


def user_name() -> str:
    try:
        return valid(getpass.getuser())
    except (KeyError, OSError):  # in a container, a user may be only a number
        return f"user {os.getuid()}"
