import pytest

from devfarm.core.trees import LINK, Trees, private_repository
from devfarm.execution.edits.applying import Deletion, Rename, WholeFile
from devfarm.execution.edits.refusal import UnusableReplyError
from devfarm.execution.workspace import Workspace
from tests.execution.trying import insisting


@pytest.fixture
def apply(tmp_path):
    trees = Trees(private_repository(tmp_path))
    files = {path: trees.store(b"x = 1\n") for path in ("pkg/a.py", "pkg/deep/b.py", "top.py")}
    base = trees.changed(trees.git.line("mktree"), files | {"link": trees.store(b"pkg", LINK)})

    def apply(*edits):
        space = Workspace(trees, base)
        tree = space.changed(insisting(edits, space.read, "Move a.py, drop top.py", [])).tree
        return trees.read(tree, trees.entries(tree))

    return apply


def test_files_in_folders_are_made_changed_renamed_and_deleted(apply):
    assert apply(
        WholeFile("pkg/deep/b.py", "x = 2\n"),
        WholeFile("pkg/new/c.py", "y = 3\n"),
        Rename("pkg/a.py", "pkg/deep/a.py"),
        Deletion("top.py"),
    ) == {
        "link": b"pkg",
        "pkg/deep/a.py": b"x = 1\n",
        "pkg/deep/b.py": b"x = 2\n",
        "pkg/new/c.py": b"y = 3\n",
    }


@pytest.mark.parametrize(
    ("path", "why"),
    [
        ("pkg/deep", "is a folder"),
        ("top.py/a.py", "top.py"),
        ("git~1/config", "cannot be a file's name"),
        ("link", "link"),
        ("link/z.py", "link"),
    ],
)
def test_a_path_that_cannot_be_a_file_is_refused(apply, path, why):
    with pytest.raises(UnusableReplyError, match=why):
        apply(WholeFile(path, "z = 1\n"))
