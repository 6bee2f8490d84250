import codecs
import subprocess

import pytest

from devfarm.core.trees import BadPatchError
from devfarm.gateway.orders.patch_file import git_diff_of
from devfarm.gateway.repository import Repository

OLD, NEW = "one\n\ntwo\n", "one\n\nthree\n"
BY_DIFF = "git show HEAD~2:pkg/lib.py > {0}; diff -u {0} pkg/lib.py"


@pytest.fixture
def read(repo):
    """Whether what a command prints, once edited, is read as the change from OLD to NEW."""
    base = repo.commit({"pkg/lib.py": OLD})
    repo.commit({"pkg/lib.py": OLD + "half way\n"})
    tip = repo.commit({"pkg/lib.py": NEW})
    repository = Repository(repo.path)
    trees, base, tip = repository.trees, repository.snapshot(base), repository.snapshot(tip)

    def read(command, edit=bytes):
        saved = subprocess.run(command, shell=True, cwd=repo.path, capture_output=True).stdout
        return git_diff_of(edit(saved), trees, base) == trees.diff(base, tip)

    return read


@pytest.mark.parametrize(
    "command",
    [
        "git diff HEAD~2",
        "git diff --no-prefix HEAD~2",
        "git format-patch --stdout HEAD~2",
        BY_DIFF.format("pkg/lib.py.orig"),
        "mkdir old new; git archive HEAD~2 | tar -xC old; cp -r pkg new; diff -ruN old new",
    ],
)
def test_a_patch_is_read_whichever_program_made_it(read, command):
    assert read(command)


@pytest.mark.parametrize(
    "edit",
    [
        pytest.param(bytes.rstrip, id="no final newline"),
        pytest.param(lambda saved: saved.replace(b"\n", b"\r\n"), id="CRLF"),
        pytest.param(lambda saved: codecs.BOM_UTF8 + saved, id="BOM"),
        pytest.param(lambda saved: saved.replace(b" \n", b"\n"), id="trimmed lines"),
        pytest.param(lambda saved: b"Here:\n```diff\n" + saved + b"```\n", id="from a chat"),
    ],
)
def test_a_patch_is_read_however_it_was_saved(read, edit):
    assert read("git diff HEAD~2", edit)


@pytest.mark.parametrize(
    ("command", "why"),
    [
        ("git diff --color HEAD~2", "--no-color"),
        ("git diff HEAD~2 | iconv -t UTF-16", "UTF-16"),
        ("git diff HEAD~1", "does not apply"),
        ("echo Hello", "does not apply"),
    ],
)
def test_a_patch_that_cannot_be_read_says_why(read, command, why):
    with pytest.raises(BadPatchError, match=why):
        read(command)
