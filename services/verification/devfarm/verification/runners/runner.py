"""What every test tool's runner can do."""

import posixpath
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

from devfarm.v1.task_pb2 import TEST_TOOL_UNSPECIFIED, TestTool
from devfarm.verification.runners.report import file_of, is_among
from devfarm.verification.runners.session import Session


@dataclass(frozen=True)
class Scope:
    # Of the files that the tool finds by itself, only these. None for all.
    files: Sequence[str] | None = None
    # Or these tests, even if the project's options leave them out. More may run.
    named: Sequence[str] = ()
    # The tests in which a value that compares true with anything is no cheat.
    unguarded: Sequence[str] = ()
    # For measuring reach: of the files' tests, just these, where the tool can leave the others out.
    only: Sequence[str] | None = None

    def chosen(self, found: Sequence[str]) -> list[str]:
        if self.named:
            return [file for file in found if is_among(file, map(file_of, self.named))]
        wanted = set(found if self.files is None else self.files)
        return [file for file in found if file in wanted]


@dataclass(frozen=True)
class Runner(ABC):
    """Both methods write to the session's report."""

    name: ClassVar[str]
    kind: ClassVar[TestTool.ValueType] = TEST_TOOL_UNSPECIFIED
    # Empty for a command, which may test anything.
    languages: ClassVar[tuple[str, ...]] = ()
    # The files that decide how it runs tests, in the syntax of .gitignore.
    protected: ClassVar[Sequence[str]] = ()
    # Files of which only a part does, with what reads that part.
    settings: ClassVar[Mapping[str, Callable[[str], object]]] = {}

    # Where it is started: "" or a path from the root.
    folder: str = ""

    @abstractmethod
    async def list_tests(self, session: Session) -> None:
        """Asks the tool for its files, without running the tests."""

    @abstractmethod
    async def run(self, session: Session, scope: Scope) -> None: ...

    @property
    def scripts(self) -> set[str]:
        """The project's own files that start it."""
        return set()

    def from_root(self, path: str) -> str:
        return posixpath.normpath(posixpath.join(self.folder, path))

    def from_folder(self, path: str) -> str:
        return posixpath.relpath(path, self.folder or ".")
