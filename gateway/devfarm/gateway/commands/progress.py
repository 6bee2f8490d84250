"""Shows runs' events as they come, on standard error."""

import queue
import threading
import time
from collections.abc import Mapping
from contextlib import nullcontext

from rich.live import Live
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from devfarm.core.text import valid
from devfarm.gateway.farm.client import Client
from devfarm.gateway.operations.records import word
from devfarm.gateway.views.terminal import err, note, plain
from devfarm.v1 import runs_pb2 as api
from devfarm.v1.run_pb2 import Layer, Run

_STYLES = {
    api.EVENT_KIND_STARTED: "dim",
    api.EVENT_KIND_SETBACK: "yellow",
    api.EVENT_KIND_WARNING: "yellow",
    api.EVENT_KIND_WAITING: "yellow",
}
_LABELS = {api.EVENT_KIND_WARNING: "warning", api.EVENT_KIND_WAITING: "waiting"}


def follow(client: Client, runs: Mapping[str, int]) -> None:
    """Returns when every run has an outcome. Each is given with the last event already seen."""
    unfinished = set(runs)
    try:
        _follow(client, runs, unfinished)
    except KeyboardInterrupt:
        for run_id in runs:
            if run_id not in unfinished:
                note(f"Run {run_id} has ended; see `devfarm show {run_id}`.")
            elif client.drives_runs:
                note(f"Run {run_id} is paused; go on with `devfarm resume {run_id}`.")
            else:
                note(f"Run {run_id} is still running; go on with `devfarm watch {run_id}`.")
        raise


def _follow(client: Client, runs: Mapping[str, int], unfinished: set[str]) -> None:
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
    steps = _StepsUnderWay()
    with Live(steps, console=err, transient=True) if err.is_terminal else nullcontext():
        while unfinished:
            run_id, event = news.get()
            steps.current.pop(run_id, None)
            if isinstance(event, Exception):
                raise event
            if event is None:
                unfinished.remove(run_id)
                continue
            line = _line(event, run_id if len(runs) > 1 else "")
            if event.kind == api.EVENT_KIND_STARTED and err.is_terminal:
                steps.current[run_id] = (line, time.monotonic())
            else:
                err.print(line)


def show_opening(run: Run) -> None:
    """What a run's first events say, for one that is not followed."""
    sealed = ", ".join(run.division.sealed_sections) or "nothing in the spec"
    err.print(_line(api.Event(text=f"sealed {sealed}"), run.run_id))
    for warning in run.warnings:
        err.print(_line(api.Event(kind=api.EVENT_KIND_WARNING, text=warning), run.run_id))


def remark(text: str) -> None:
    err.print(_line(api.Event(kind=api.EVENT_KIND_WARNING, text=valid(text)), ""))


def _line(event: api.Event, run_id: str) -> Text:
    label = _LABELS.get(event.kind) or word(Layer, event.layer) or "farm"
    return plain(f"{run_id} {label:<13} ".lstrip(), "cyan") + plain(
        event.text, _STYLES.get(event.kind, "default")
    )


class _StepsUnderWay:
    def __init__(self) -> None:
        self.current: dict[str, tuple[Text, float]] = {}
        self._spinner = Spinner("dots")

    def __rich__(self) -> Table:
        table = Table.grid(padding=(0, 1))
        for line, began in list(self.current.values()):
            table.add_row(line, self._spinner, plain(f"{time.monotonic() - began:.0f} s", "dim"))
        return table
