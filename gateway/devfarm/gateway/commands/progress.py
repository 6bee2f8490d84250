"""Shows runs' events as they come, on standard error."""

import time
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from types import SimpleNamespace

from devfarm.core.text import valid
from devfarm.gateway.farm.client import Client
from devfarm.gateway.operations import runs
from devfarm.gateway.operations.records import word
from devfarm.gateway.views.terminal import ERR, Text, console, is_terminal, note, plain, styled
from devfarm.v1 import runs_pb2 as api
from devfarm.v1.run_pb2 import Layer, Run

_STYLES = {
    api.EVENT_KIND_STARTED: "dim",
    api.EVENT_KIND_SETBACK: "yellow",
    api.EVENT_KIND_WARNING: "yellow",
    api.EVENT_KIND_WAITING: "yellow",
}
_LABELS = {api.EVENT_KIND_WARNING: "warning", api.EVENT_KIND_WAITING: "waiting"}


def follow(client: Client, seen: Mapping[str, int]) -> None:
    """Returns when every run has an outcome. Each is given with the last event already seen."""
    ended: set[str] = set()
    under_way: dict[str, tuple[Text, float]] = {}
    try:
        with _spinning(under_way) if is_terminal(ERR) else nullcontext():
            for run_id, event in runs.follow(client, seen):
                under_way.pop(run_id, None)
                if event is None:
                    ended.add(run_id)
                    continue
                line = _line(event, run_id if len(seen) > 1 else "")
                if event.kind == api.EVENT_KIND_STARTED and is_terminal(ERR):
                    under_way[run_id] = (line, time.monotonic())
                else:
                    note(line)
    except KeyboardInterrupt:
        for run_id in seen:
            if run_id in ended:
                note(f"Run {run_id} has ended; see `devfarm show {run_id}`.")
            elif client.drives_runs:
                note(f"Run {run_id} is paused; go on with `devfarm resume {run_id}`.")
            else:
                note(f"Run {run_id} is still running; go on with `devfarm watch {run_id}`.")
        raise


def show_opening(run: Run) -> None:
    """What a run's first events say, for one that is not followed."""
    sealed = ", ".join(run.division.sealed_sections) or "nothing in the spec"
    note(_line(api.Event(text=f"sealed {sealed}"), run.run_id))
    for warning in run.warnings:
        remark(warning, run.run_id)


def remark(text: str, run_id: str = "") -> None:
    note(_line(api.Event(kind=api.EVENT_KIND_WARNING, text=valid(text)), run_id))


def _line(event: api.Event, run_id: str) -> Text:
    label = _LABELS.get(event.kind) or word(Layer, event.layer) or "farm"
    style = _STYLES.get(event.kind, "default")
    return plain(f"{run_id} {label:<13} ".lstrip(), "cyan") + plain(event.text, style)


def _spinning(steps: Mapping[str, tuple[Text, float]]) -> AbstractContextManager[object]:
    from rich.live import Live
    from rich.spinner import Spinner
    from rich.table import Table

    spinner = Spinner("dots")

    def drawn() -> Table:
        table = Table.grid(padding=(0, 1))
        for line, began in list(steps.values()):
            clock = plain(f"{time.monotonic() - began:.0f} s", "dim")
            table.add_row(styled(line), spinner, styled(clock))
        return table

    return Live(SimpleNamespace(__rich__=drawn), console=console(ERR), transient=True)
