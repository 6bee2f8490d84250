"""The commands that stop runs and clear old ones away."""

from datetime import UTC, datetime, timedelta

from devfarm.core.settings import load_settings
from devfarm.core.text import counted
from devfarm.gateway.farm.client import connect
from devfarm.gateway.views.run_json import print_json, run_json
from devfarm.gateway.views.terminal import say
from devfarm.v1.runs_pb2 import CancelRunRequest, DropRunsRequest


def cancel(run_id: str, as_json: bool) -> None:
    with connect(load_settings()) as client:
        client.call(client.api.CancelRun, CancelRunRequest(run_id=run_id))
        found = client.get_run(run_id)
    if as_json:
        print_json(run_json(found))
    else:
        say(f"Cancelled. `devfarm resume {found.run.run_id}` takes it up again.")


def collect_garbage(days: int) -> None:
    request = DropRunsRequest()
    request.before.FromDatetime(datetime.now(UTC) - timedelta(days=days))
    with connect(load_settings()) as client:
        done = client.call(client.api.DropRuns, request)
    say(f"Dropped {counted(done.dropped, 'run')}.")
    if done.undelivered:
        say(f"Kept {done.undelivered} whose branch is not made yet; `devfarm show RUN` makes it.")
