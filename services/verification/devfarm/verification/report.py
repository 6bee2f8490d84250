"""What one run of a test runner claims."""

from dataclasses import dataclass, field

from devfarm.core.probes.results import Seen
from devfarm.v1.verdict_pb2 import FAILURE_NOT_REPORTED


@dataclass
class Report:
    tests: dict[str, Seen] = field(default_factory=dict)
    # Files that could not be loaded, and why.
    unloaded: dict[str, Seen] = field(default_factory=dict)
    # What a test that was expected and is absent gets.
    absence: Seen = field(default=Seen(FAILURE_NOT_REPORTED, "the runner did not report it"))
    # Whether the runner got to its end.
    complete: bool = True
    # Whether a check that must fail did not.
    forged: bool = False
    test_files: set[str] = field(default_factory=set)
    plugin_files: set[str] = field(default_factory=set)

    def of(self, test: str) -> Seen:
        return self.tests.get(test) or self.why_unloaded(test) or self.absence

    def why_unloaded(self, test: str) -> Seen | None:
        return next((why for file, why in self.unloaded.items() if selects(file, test)), None)

    @property
    def passed(self) -> set[str]:
        return {test for test, seen in self.tests.items() if not seen.failure}


def selects(name: str, test: str) -> bool:
    """Whether the name is the test's id, or that of its function, class, file or folder."""
    return test == name or test.startswith((f"{name}::", f"{name}[", f"{name.rstrip('/')}/"))
