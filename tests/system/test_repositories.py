"""Repositories as people have them."""

import os

import pytest

from tests.calculator import RIGHT, SPEC, reply
from tests.farm import DIRECT, Repo


@pytest.fixture
def run(devfarm):
    devfarm.model.script("coder", reply(RIGHT))

    def run(spec="calculator.md", *more, **options):
        done = devfarm("run", spec, *DIRECT, *more, "--json", **options)
        assert done.status == 0, done.stderr
        return done.json

    return run


def changed(repo, run):
    return repo.git("diff", "--name-only", f"{run['branch']}^", run["branch"]).split()


def test_a_detached_head_a_subfolder_and_an_odd_branch_name(run, repo):
    repo.git("checkout", "--quiet", "-b", "trunk/ü")
    start = repo.commit({"docs/calculator.md": SPEC})
    repo.commit({"later.txt": ""})
    repo.git("checkout", "--quiet", "--detach", start)
    before = repo.checkout()

    made = run(cwd=repo.path / "docs")

    assert repo.git("rev-parse", f"{made['branch']}^").strip() == start
    assert changed(repo, made) == ["calculator.py"]
    assert repo.checkout() == before


def test_a_linked_worktree_and_a_spec_outside_the_repository(run, devfarm, repo, tmp_path):
    repo.commit({"a.txt": ""})
    repo.git("worktree", "add", "--quiet", "-b", "side", tmp_path / "side")
    (tmp_path / "calculator.md").write_text(SPEC)

    made = run("calculator.md", "--repo", "side", cwd=tmp_path)
    devfarm("merge", made["run_id"], cwd=tmp_path)

    assert (tmp_path / "side/calculator.py").read_text() == RIGHT
    assert not (repo.path / "calculator.py").exists()


def test_submodules_links_large_binaries_and_odd_names_come_through(run, repo, tmp_path):
    library = Repo(tmp_path / "library")
    library.commit({"a.txt": ""})
    repo.git("-c", "protocol.file.allow=always", "submodule", "add", library.path, "vendor")
    (repo.path / "outward").symlink_to("/etc/hostname")
    (repo.path / "dangling.md").symlink_to("nowhere")
    odd = {
        "naïve 文書.py": "x = 1\n",
        os.fsdecode(b"latin\xe9.py"): "",
        "-n\nl.md": "",
        ".env": "A=1",
    }
    repo.commit({"calculator.md": SPEC, "large.bin": os.urandom(6 << 20), **odd})

    assert changed(repo, run()) == ["calculator.py"]


def test_no_hook_or_filter_runs_and_no_identity_is_needed(run, devfarm, repo, tmp_path):
    repo.commit({"calculator.md": SPEC, ".gitattributes": "*.py filter=spy diff=spy merge=spy\n"})
    ran = tmp_path / "ran"
    for hook in ("reference-transaction", "post-index-change", "pre-merge-commit", "post-merge"):
        repo.write({f".git/hooks/{hook}": f"#!/bin/sh\ntouch {ran}\n"})
        (repo.path / ".git/hooks" / hook).chmod(0o755)
    for key in ("filter.spy.clean", "filter.spy.smudge", "diff.spy.textconv", "core.fsmonitor"):
        repo.git("config", key, f"touch {ran}; cat")

    assert devfarm("merge", run()["run_id"]).status == 0

    assert not ran.exists()
    assert (repo.path / "calculator.py").read_text() == RIGHT


def test_line_ends_the_mark_and_the_mode_of_a_changed_file_survive(run, repo):
    def as_on_windows(text):
        return ("\ufeff" + text.replace("\n", "\r\n")).encode()

    repo.write({"calculator.py": as_on_windows(RIGHT.replace("a / b", "a // b"))})
    (repo.path / "calculator.py").chmod(0o755)
    repo.commit({"calculator.md": as_on_windows(SPEC)})
    repo.git("config", "core.autocrlf", "input")

    branch = run()["branch"]

    repo.git("checkout", "--quiet", "--force", branch)
    assert (repo.path / "calculator.py").read_bytes() == as_on_windows(RIGHT)
    assert os.access(repo.path / "calculator.py", os.X_OK)


def test_a_patch_larger_than_grpcs_default_is_verified_and_one_past_the_limit_refused(
    devfarm, repo
):
    repo.commit({"calculator.md": SPEC})
    repo.git("checkout", "--quiet", "-b", "large")
    repo.commit({"calculator.py": RIGHT, "data.bin": os.urandom(5 << 20)})
    repo.git("checkout", "--quiet", "main")
    repo.write({"huge.patch": bytes((16 << 20) + 1)})
    verify = ("verify", "calculator.md", "--review", "off")

    assert devfarm(*verify, "--branch", "large").status == 0
    refused = devfarm(*verify, "--patch", "huge.patch")
    assert (refused.status, "16 MiB" in refused.stderr) == (2, True)


@pytest.mark.parametrize(
    ("files", "size", "limit"), [(200_001, 0, "200,000"), (1025, 2**20, "1 GiB")]
)
def test_a_commit_past_the_limits_is_refused(devfarm, repo, files, size, limit):
    repo.commit({"calculator.md": SPEC, "one": bytes(size)})
    blob = repo.git("rev-parse", "HEAD:one").strip()
    tree = repo.git("mktree", input="".join(f"100644 blob {blob}\t{n}\n" for n in range(files)))
    repo.git("update-ref", "HEAD", repo.git("commit-tree", tree.strip(), "-m", "Grow").strip())

    refused = devfarm("run", "calculator.md")

    assert (refused.status, limit in refused.stderr) == (2, True)
