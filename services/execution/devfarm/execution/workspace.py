"""An attempt's own worktree and branch, in execution's private repository."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

from devfarm.core.scratch import scratch_folder
from devfarm.core.trees import EXECUTABLE, Trees
from devfarm.core.trees.git import Git, GitError
from devfarm.execution.edits.applying import File
from devfarm.execution.replies.reader import UnusableReplyError

_WORKER = {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in (("NAME", "worker"), ("EMAIL", "worker@localhost"))
}


@dataclass(frozen=True)
class Worktree:
    trees: Trees
    base: str
    git: Git

    def read(self, path: str) -> File | None:
        entries = self.trees.entries(self.base)
        if path in entries and not entries[path].is_file:
            raise UnusableReplyError(f"{path} is a link or a submodule. Leave it alone.")
        return file_in(self.trees, self.base, path)

    def commit(self, files: Mapping[str, File | None]) -> str:
        """Returns the commit's tree."""
        entries = self.trees.entries(self.base)
        for path in files:
            if any(each.startswith(f"{path}/") for each in entries):
                raise UnusableReplyError(f"{path} is a folder. Name a file in it.")
        try:
            for path, file in files.items():
                if file:
                    place = self.git.folder / path
                    place.parent.mkdir(parents=True, exist_ok=True)
                    place.write_bytes(file.content)
                    place.chmod(0o700 if file.executable else 0o600)
            names = "".join(f"{path}\0" for path in files).encode()
            self.git.run("update-index", "--add", "--remove", "-z", "--stdin", stdin=names)
        except (FileExistsError, NotADirectoryError, IsADirectoryError, GitError) as error:
            raise UnusableReplyError("A path in the reply cannot be a file's name.") from error
        tree = self.git.line("write-tree")
        self.git.run(
            "update-ref", "HEAD", self.git.line("commit-tree", tree, "-p", "HEAD", "-m", "attempt")
        )
        return tree


@contextmanager
def attempt_worktree(trees: Trees, base: str, branch: str) -> Iterator[Worktree]:
    git = trees.git.using(**_WORKER)
    root = git.line("commit-tree", base, "-m", "base")
    with scratch_folder() as folder:
        # Only the files that change are written out, so its cost does not grow with the tree.
        git.run("worktree", "add", "--quiet", "--no-checkout", "-b", branch, str(folder), root)
        git.at(folder).run("read-tree", base)
        yield Worktree(trees, base, git.at(folder))


def file_in(trees: Trees, tree: str, path: str) -> File | None:
    content = trees.read(tree, [path]).get(path)
    return None if content is None else File(content, trees.entries(tree)[path].mode == EXECUTABLE)
