"""The lines of a run's story."""

from datetime import UTC, datetime

from devfarm.core.text import one_line
from devfarm.v1.run_pb2 import LAYER_UNSPECIFIED, Layer
from devfarm.v1.runs_pb2 import Event, EventKind


def event(
    kind: EventKind.ValueType, text: str, layer: Layer.ValueType = LAYER_UNSPECIFIED
) -> Event:
    made = Event(kind=kind, layer=layer, text=one_line(text, 600))
    made.time.FromDatetime(datetime.now(UTC))
    return made
