"""Improving the worker's harness: its cases, its proposals, and the decisions on them."""

import getpass
import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from devfarm.core.errors import InputError, MissingTreeError
from devfarm.core.settings import load_settings
from devfarm.core.text import valid
from devfarm.gateway.farm.client import Client
from devfarm.gateway.orders.choices import Choices
from devfarm.gateway.orders.drafting import Drafter, budget_of, read_spec_file
from devfarm.gateway.repository import Repository
from devfarm.v1 import improvements_pb2 as api
from devfarm.v1.optimization_pb2 import Rules
from devfarm.v1.run_pb2 import Order


class Search(NamedTuple):
    training: Path | None
    holdout: Path | None
    labels: Sequence[str]
    repeats: int
    max_cost_increase: float


class Draft(NamedTuple):
    request: api.CreateImprovementRequest
    repository: Repository | None


def draft(search: Search, folder: Path, choices: Choices) -> Draft:
    settings = load_settings()
    request = api.CreateImprovementRequest(
        labels=map(_label, search.labels),
        rules=Rules(repeats=search.repeats, max_cost_increase=search.max_cost_increase),
        execution_model=settings.model_for("execution"),
        verification_model=settings.model_for("verification"),
        editor_model=settings.model_for("editor"),
        budget=budget_of(choices),
        attended=True,
    )
    if not search.training and not search.holdout:
        return Draft(request, None)
    drafter = Drafter(settings, Repository(folder), choices)
    request.training.extend(_orders(search.training, drafter))
    request.held_out.extend(_orders(search.holdout, drafter))
    return Draft(request, drafter.repository)


def start(client: Client, drafted: Draft) -> api.ImprovementReport:
    """Its report has no run if there was nothing to do."""
    request, repository = drafted
    try:
        return client.call(client.improvements.CreateImprovement, request).report
    except MissingTreeError:
        if not repository:
            raise
        for tree in {order.base.tree_id for order in (*request.training, *request.held_out)}:
            client.send_tree(repository.trees, tree)
        return client.call(client.improvements.CreateImprovement, request).report


def report(client: Client, run_id: str) -> api.ImprovementReport:
    request = api.GetImprovementRequest(run_id=run_id)
    return client.call(client.improvements.GetImprovement, request).report


def proposals(client: Client) -> api.ListProposalsResponse:
    return client.call(client.improvements.ListProposals, api.ListProposalsRequest())


def decide(client: Client, run_id: str, state: str) -> api.Decision:
    value = api.ProposalState.Value(f"PROPOSAL_STATE_{state.upper()}")
    request = api.DecideProposalRequest(run_id=run_id, state=value, decided_by=_user_name())
    return client.call(client.improvements.DecideProposal, request).decision


def cases(client: Client) -> Sequence[api.CaseSummary]:
    return client.call(client.improvements.ListCases, api.ListCasesRequest()).cases


def protect(client: Client, run_id: str) -> str:
    """Returns the id of the run that tries the case afresh."""
    settings = load_settings()
    request = api.ProtectCaseRequest(
        run_id=run_id,
        execution_model=settings.model_for("execution"),
        verification_model=settings.model_for("verification"),
        attended=True,
    )
    return client.call(client.improvements.ProtectCase, request).run_id


def unprotect(client: Client, run_id: str) -> api.CaseSummary:
    request = api.UnprotectCaseRequest(run_id=run_id)
    return client.call(client.improvements.UnprotectCase, request).case


def stats(client: Client) -> api.GetStatsResponse:
    return client.call(client.improvements.GetStats, api.GetStatsRequest())


def _orders(specs: Path | None, drafter: Drafter) -> list[Order]:
    if specs is None:
        return []
    paths = sorted(
        path
        for path in specs.glob("*.[mM][dD]")
        if path.stem.lower() != "readme" and not path.name.startswith(".")
    )
    if not paths:
        raise InputError(f"there is no spec in {specs}; name a folder of .md files")
    return [drafter.to_write(path, read_spec_file(path, drafter.settings)) for path in paths]


def _label(typed: str) -> api.Label:
    name, _, text = valid(typed).partition("=")
    if not name.strip() or not text.strip():
        raise InputError('write a label as CASE=TEXT, such as "dates.md=Leap years count"')
    return api.Label(case_name=name.strip(), text=text)


def _user_name() -> str:
    try:
        return valid(getpass.getuser())
    except (KeyError, OSError):  # in a container, a user may be only a number
        return f"user {os.getuid()}"
