"""Wakes those who watch a run in this process."""

import asyncio
import logging
from weakref import WeakValueDictionary

from devfarm.core.errors import FarmError, OutageError

log = logging.getLogger(__name__)


class Bulletin:
    def __init__(self) -> None:
        self._awaited: WeakValueDictionary[str, asyncio.Event] = WeakValueDictionary()
        self._faults: dict[str, FarmError] = {}

    def next_news(self, subject: str) -> asyncio.Event:
        return self._awaited.setdefault(subject, asyncio.Event())

    def announce(self, subject: str) -> None:
        self._faults.pop(subject, None)
        self.wake_watchers(subject)

    def wake_watchers(self, subject: str) -> None:
        if news := self._awaited.pop(subject, None):
            news.set()

    def report_fault(self, subject: str, fault: FarmError) -> None:
        """A store that cannot be written cannot hold the news of that either."""
        if not isinstance(fault, OutageError) and subject not in self._faults:
            log.error("%s: %s", subject, fault)
            self._faults[subject] = fault
            self.wake_watchers(subject)

    def raise_any_fault(self, subject: str) -> None:
        if fault := self._faults.get(subject):
            raise fault.with_traceback(None)
