"""The list of runs, and the health of the layers."""

from datetime import UTC, datetime
from typing import Literal

from pydantic import BaseModel, Field

from devfarm.gateway.commands.doctor import health_request
from devfarm.gateway.dashboard.visit import View, Visit
from devfarm.v1.run_pb2 import OUTCOME_UNSPECIFIED, Outcome
from devfarm.v1.runs_pb2 import ListRunsRequest

PAGE_LENGTH = 50


class _Filters(BaseModel):
    outcome: Literal["", "running", "needs_review", "passed", "failed", "error"] = ""
    search: str = ""
    before: datetime | None = Field(
        default=None, gt=datetime(1970, 1, 1, tzinfo=UTC), lt=datetime(9999, 1, 1, tzinfo=UTC)
    )


def runs(visit: Visit) -> View:
    filters, client = visit.read(_Filters), visit.client
    request = ListRunsRequest(limit=PAGE_LENGTH + 1, search=filters.search)
    if filters.before:
        request.before.FromDatetime(filters.before)
    if filters.outcome == "running":
        request.outcome = OUTCOME_UNSPECIFIED
    elif filters.outcome:
        request.outcome = Outcome.Value(f"OUTCOME_{filters.outcome.upper()}")
    found = list(client.call(client.api.ListRuns, request).runs)
    older = found[PAGE_LENGTH - 1].created_at.ToJsonString() if found[PAGE_LENGTH:] else ""
    return View("runs", {"runs": found[:PAGE_LENGTH], "filters": filters, "older": older})


def health(visit: Visit) -> View:
    request, client = health_request(visit.settings), visit.client
    layers = client.call(client.api.CheckFarm, request).layers
    return View("health", {"layers": layers, "models": request})
