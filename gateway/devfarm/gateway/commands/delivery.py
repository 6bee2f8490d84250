"""Looks at a run whose branch may be impossible to make just now."""

from pathlib import Path

from devfarm.core.errors import CannotRunError
from devfarm.gateway.farm.client import Client
from devfarm.gateway.operations.runs import delivered_run
from devfarm.gateway.views.terminal import note
from devfarm.v1.runs_pb2 import GetRunResponse


def delivered_or_told(
    client: Client,
    run_id: str,
    folder: Path = Path(),
    bearable: type[CannotRunError] = CannotRunError,
) -> GetRunResponse:
    """A branch that was not made is not named, and the person hears why."""
    try:
        return delivered_run(client, run_id, folder)
    except bearable as error:
        found = client.get_run(run_id)
        found.summary.branch = ""
        note(f"devfarm: {error}", "yellow")
        return found
