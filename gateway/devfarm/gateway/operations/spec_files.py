"""The one kind of file that an editor may read and write: a spec inside the repository."""

import hashlib
import secrets
import shutil
from pathlib import Path

from devfarm.core.errors import InputError
from devfarm.core.paths import is_inside_tree
from devfarm.core.spec import MAX_SPEC_BYTES, decode_spec
from devfarm.gateway.orders.drafting import read_file
from devfarm.gateway.repository import Repository


def root_of(folder: Path) -> Path:
    return Repository(folder).root


def markdown_files(folder: Path) -> tuple[Path, list[str]]:
    """The repository's root, and the paths from it."""
    repository = Repository(folder)
    listed = repository.git.run("ls-files", "-z", "-co", "--exclude-standard", "*.md")
    return repository.root, listed.decode(errors="replace").split("\0")[:-1]


class SpecFile:
    def __init__(self, root: Path, name: str) -> None:
        self.name = name.strip().removeprefix("./")
        self.path = root / self.name
        if not is_inside_tree(self.name) or self.path.suffix.lower() not in (".md", ".markdown"):
            raise InputError(
                f"{self.name!r} is not a Markdown file inside the repository; "
                "give a path such as specs/feature.md"
            )
        if any((root / part).is_symlink() for part in (Path(self.name), *Path(self.name).parents)):
            raise InputError(f"{self.name} goes through a symbolic link; give the real path")

    def read(self) -> tuple[str, str]:
        """Its text and its version. Both are empty if there is no such file."""
        content = self._content()
        return decode_spec(content), _version(content)

    def write(self, text: str, version: str) -> str:
        """Replaces only the version that the person has seen, and returns the new one."""
        old = self._content()
        if old and _version(old) != version:
            raise InputError(
                f"{self.name} holds text that you have not seen here, so nothing was saved; "
                "choose another path, or copy your text and open that file"
            )
        # A browser gives every line a bare line feed.
        content = (text.replace("\n", "\r\n") if b"\r\n" in old else text).encode()
        decode_spec(content)
        self.path.parent.mkdir(parents=True, exist_ok=True)
        draft = self.path.with_name(f".{secrets.token_hex(8)}.draft")
        try:
            draft.write_bytes(content)
            if self.path.exists():
                shutil.copymode(self.path, draft)
            draft.replace(self.path)
        finally:
            draft.unlink(missing_ok=True)
        return _version(content)

    def _content(self) -> bytes:
        return read_file(self.path, "spec", MAX_SPEC_BYTES) if self.path.exists() else b""


def _version(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest() if content else ""
