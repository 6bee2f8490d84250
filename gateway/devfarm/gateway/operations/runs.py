"""Makes a run's branch in the user's repository, once."""

from collections.abc import Iterable
from pathlib import Path

from devfarm.core.errors import FarmError
from devfarm.gateway.farm.client import Client
from devfarm.gateway.repository import Repository
from devfarm.gateway.views.terminal import note
from devfarm.v1.runs_pb2 import GetRunResponse, RecordDeliveryRequest, RunSummary


def delivered_run(client: Client, run_id: str, folder: Path = Path()) -> GetRunResponse:
    """Any command that looks at a run delivers it, in case the one that started it never did."""
    found = client.get_run(run_id)
    run, delivery = found.run, found.run.delivery
    if (
        delivery.branch
        and not delivery.delivered_commit
        and client.has_started(run)
        and (repository := Repository.of_run(run.order.base.repository, folder))
    ):
        delivery.delivered_commit = repository.make_branch(run)
        request = RecordDeliveryRequest(
            run_id=run.run_id, branch=delivery.branch, commit=delivery.delivered_commit
        )
        client.insist(client.api.RecordDelivery, request)
    return found


def deliver_each(client: Client, summaries: Iterable[RunSummary]) -> None:
    """One branch that cannot be made does not keep the others from it."""
    for summary in summaries:
        if summary.undelivered:
            try:
                delivered_run(client, summary.run_id)
            except FarmError as error:
                note(f"devfarm: run {summary.run_id}: {error}", "yellow")
