"""Finding, following, delivering, stopping and dropping runs."""

import queue
import threading
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime, timedelta
from pathlib import Path

from devfarm.core.errors import CannotRunError, FarmError, InputError
from devfarm.gateway.farm.client import Client
from devfarm.gateway.operations.records import word
from devfarm.gateway.repository import Repository
from devfarm.gateway.repository.branches import make_branch
from devfarm.v1 import runs_pb2 as api
from devfarm.v1.run_pb2 import OUTCOME_UNSPECIFIED, Layer, Outcome, Run


class MovedRepositoryError(CannotRunError):
    pass


def newest(
    client: Client, limit: int, outcome: str = "", search: str = "", before: datetime | None = None
) -> list[api.RunSummary]:
    request = api.ListRunsRequest(limit=limit, search=search)
    if before:
        request.before.FromDatetime(before)
    if outcome == "running":
        request.outcome = OUTCOME_UNSPECIFIED
    elif outcome:
        request.outcome = Outcome.Value(f"OUTCOME_{outcome.upper()}")
    return list(client.call(client.api.ListRuns, request).runs)


def delivered_run(client: Client, run_id: str, folder: Path = Path()) -> api.GetRunResponse:
    """Any command that looks at a run delivers it, in case the one that started it never did."""
    found = client.get_run(run_id)
    run = found.run
    if found.summary.undelivered and client.has_started(run):
        if not (repository := Repository.of_run(run, folder)):
            raise MovedRepositoryError(
                f"the run's repository is no longer at {run.order.base.repository}, so its branch "
                f"is not made; `devfarm branch {run.run_id}` makes it where the repository is now"
            )
        record_delivery(client, run, make_branch(repository, run))
    return found


def work_of(client: Client, run_id: str) -> api.GetWorkResponse:
    return client.insist(client.api.GetWork, api.GetWorkRequest(run_id=run_id))


def patch_of(client: Client, run_id: str, number: int | None = None) -> bytes:
    """The run's whole work as one patch from its base, or what one attempt changed."""
    if number is None:
        return work_of(client, run_id).git_diff
    run = client.get_run(run_id).run
    if number > len(run.attempts):
        raise InputError(f"run {run.run_id} has no attempt {number}; it made {len(run.attempts)}")
    attempt = run.attempts[number - 1]
    for artifact in (attempt.artifact, *(draft.artifact for draft in reversed(attempt.drafts))):
        if artifact.git_diff:
            return artifact.git_diff
    raise InputError(f"attempt {number} of run {run.run_id} has no patch")


def record_delivery(client: Client, run: Run, tip: str) -> None:
    run.delivery.delivered_commit = tip
    request = api.RecordDeliveryRequest(run_id=run.run_id, branch=run.delivery.branch, commit=tip)
    client.insist(client.api.RecordDelivery, request)


def deliver_each(client: Client, summaries: Iterable[api.RunSummary]) -> dict[str, FarmError]:
    """One branch that cannot be made does not keep the others from it. Returns why, by run."""
    failures = {}
    for summary in summaries:
        if summary.undelivered:
            try:
                delivered_run(client, summary.run_id)
            except FarmError as error:
                failures[summary.run_id] = error
    return failures


def follow(client: Client, runs: Mapping[str, int]) -> Iterator[tuple[str, api.Event | None]]:
    """Each run's events after the one given, as they come, and None when it has an outcome."""
    news: queue.SimpleQueue[tuple[str, api.Event | Exception | None]] = queue.SimpleQueue()

    def relay(run_id: str) -> None:
        try:
            for event in client.events(run_id, runs[run_id]):
                news.put((run_id, event))
            news.put((run_id, None))
        except Exception as error:
            news.put((run_id, error))

    for run_id in runs:
        threading.Thread(target=relay, args=(run_id,), daemon=True).start()
    unfinished = len(runs)
    while unfinished:
        run_id, event = news.get()
        if isinstance(event, Exception):
            raise event
        unfinished -= event is None
        yield run_id, event


def audit(client: Client, run_id: str, layer: str | None) -> list[api.SentMessage]:
    sent = client.sent_messages(run_id)
    return [each for each in sent if layer in (None, word(Layer, each.layer))]


def cancel(client: Client, run_id: str) -> api.GetRunResponse:
    client.call(client.api.CancelRun, api.CancelRunRequest(run_id=run_id))
    return client.get_run(run_id)


def drop_older(client: Client, days: int) -> api.DropRunsResponse:
    request = api.DropRunsRequest()
    request.before.FromDatetime(datetime.now(UTC) - timedelta(days=days))
    return client.call(client.api.DropRuns, request)
