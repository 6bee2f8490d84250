"""The list of runs, and the health of the layers."""

from datetime import UTC, datetime
from typing import Literal

from pydantic import BaseModel, Field

from devfarm.gateway.dashboard.status import status_of
from devfarm.gateway.dashboard.visit import View, Visit
from devfarm.gateway.operations import farms
from devfarm.gateway.operations.runs import newest

PAGE_LENGTH = 50


class _Filters(BaseModel):
    outcome: Literal["", "running", "needs_review", "passed", "failed", "error"] = ""
    search: str = ""
    before: datetime | None = Field(
        default=None, gt=datetime(1970, 1, 1, tzinfo=UTC), lt=datetime(9999, 1, 1, tzinfo=UTC)
    )


def runs(visit: Visit) -> View:
    filters = visit.read(_Filters)
    found = newest(visit.client, PAGE_LENGTH + 1, filters.outcome, filters.search, filters.before)
    older = found[PAGE_LENGTH - 1].created_at.ToJsonString() if found[PAGE_LENGTH:] else ""
    shown = found[:PAGE_LENGTH]
    statuses = [
        status_of(run, [] if run.outcome else visit.client.events_so_far(run.run_id))
        for run in shown
    ]
    return View("runs", {"runs": shown, "statuses": statuses, "filters": filters, "older": older})


def health(visit: Visit) -> View:
    models, found = farms.health(visit.client, visit.settings)
    return View("health", {"layers": found.layers, "models": models})
