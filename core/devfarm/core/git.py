"""Runs git so that no hook or file-system monitor of the repository's is ever started."""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import IO, cast

import git

from devfarm.core.errors import CannotRunError

_NO_PROGRAMS = ("-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false")


class GitError(CannotRunError):
    def __init__(self, command: str, stderr: str) -> None:
        lines = [
            line.removeprefix("fatal: ").removeprefix("error: ") for line in stderr.splitlines()
        ]
        self.command = command
        self.cause = next((line for line in lines if line and not line.startswith("warning")), "")
        super().__init__(f"git {command} failed: {self.cause}")


class Git:
    def __init__(self, folder: Path, environment: Mapping[str, str] | None = None) -> None:
        self.folder = folder
        self._environment = dict(environment or {})

    def using(self, **environment: str) -> "Git":
        return Git(self.folder, self._environment | environment)

    def at(self, folder: Path) -> "Git":
        return Git(folder, self._environment)

    def run(
        self, *arguments: str, stdin: bytes | IO[bytes] = b"", into: IO[bytes] | None = None
    ) -> bytes:
        """Returns standard output, unless it is sent `into` a file."""
        if isinstance(stdin, bytes):
            with tempfile.TemporaryFile() as file:
                file.write(stdin)
                file.seek(0)
                return self.run(*arguments, stdin=file, into=into)
        status, stdout, stderr = cast(
            tuple[int, bytes, str],
            git.Git(self.folder).execute(  # type: ignore[call-overload]
                ["git", *_NO_PROGRAMS, *arguments],
                istream=stdin,
                output_stream=into,
                env=self._environment,
                with_extended_output=True,
                with_exceptions=False,
                stdout_as_string=False,
                strip_newline_in_stdout=False,
            ),
        )
        if status:
            raise GitError(arguments[0], stderr)
        return b"" if into else stdout

    def line(self, *arguments: str, stdin: bytes = b"") -> str:
        return self.run(*arguments, stdin=stdin).decode(errors="surrogateescape").removesuffix("\n")
