"""A server's log: one JSON object a line, with the id of the run that it is about."""

import json
import logging
import re
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any

_RUN_HEADER = "devfarm-run"

# Private, so that a layer's work cannot come to depend on it. Only the log reads it.
_run_id = ContextVar("run_id", default="")


def start_logging(process: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonFormatter(process))
    logging.basicConfig(handlers=[handler])
    logging.getLogger("devfarm").setLevel(logging.INFO)


def log_under(run_id: str) -> None:
    """For the rest of this task. It crosses the walls, so it can be an id and nothing else."""
    _run_id.set(run_id if re.fullmatch("[0-9a-f]{12}", run_id) else "")


def run_metadata() -> tuple[tuple[str, str], ...]:
    return ((_RUN_HEADER, _run_id.get()),)


def log_under_callers_run(metadata: Any) -> None:
    log_under(next((value for key, value in metadata or () if key == _RUN_HEADER), ""))


class _JsonFormatter(logging.Formatter):
    def __init__(self, process: str) -> None:
        super().__init__()
        self._process = process

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "process": self._process,
            "run_id": _run_id.get(),
            "message": record.getMessage(),
            "exception": record.exc_info and self.formatException(record.exc_info),
        }
        return json.dumps({key: value for key, value in line.items() if value})
