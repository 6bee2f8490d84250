"""A run's work as commits of the user's repository. Nothing here changes a checkout."""

from devfarm.core.errors import CannotRunError, InputError
from devfarm.core.paths import is_key_file
from devfarm.core.scratch import scratch_folder
from devfarm.core.trees.git import GitError
from devfarm.gateway.repository import Repository
from devfarm.v1.run_pb2 import Run


def make_branch(repository: Repository, run: Run) -> str:
    """Returns its tip. Made twice, it is the same branch, since the dates are the run's."""
    base = run.order.base
    if not (parent := repository.commit(base.commit)):
        # An amended commit will do if it has the same files.
        parent = repository.commit("HEAD")
        if not parent or repository.snapshot(parent) != base.tree_id:
            raise CannotRunError(
                f"{repository.root} no longer has commit {base.commit[:12]}, where the run began; "
                f"`devfarm branch {run.run_id}` puts its work on HEAD"
            )
    tip = verified_commits(repository, run, parent)
    standing = place_branch(repository, run, tip)
    if standing == tip or is_same_work(repository, run, standing, tip):
        return standing
    if not repository.has_merged(tip, standing):
        raise CannotRunError(holds_other_work(run))
    return tip


def place_branch(repository: Repository, run: Run, tip: str) -> str:
    """Puts the branch at the tip unless that would lose a commit. Returns where it then is."""
    name, git = run.delivery.branch, repository.git_with_identity()
    reference = f"refs/heads/{name}"
    try:
        git.run("update-ref", "-m", f"devfarm: run {run.run_id}", reference, tip, "")
    except GitError as error:
        if not (standing := repository.commit(reference)):
            raise CannotRunError(
                f"could not make {name} ({error.cause}); mend that, "
                f"then `devfarm branch {run.run_id}`"
            ) from error
        if standing == tip or not repository.has_merged(standing, tip):
            return standing
        # Unlike update-ref, this refuses a branch that is checked out.
        git.run("branch", "--force", "--no-track", name, tip)
    return tip


def is_same_work(repository: Repository, run: Run, one: str, other: str) -> bool:
    """Whether two tips differ only in who made their commits, when, and with what signature."""
    start = f"~{len(run.delivery.commits)}"
    is_same_tree = repository.tree(one) == repository.tree(other)
    return is_same_tree and repository.commit(one + start) == repository.commit(other + start)


def holds_other_work(run: Run) -> str:
    name = run.delivery.branch
    return (
        f"{name} holds other work than the run's, and was left as it is; "
        f"rename it with `git branch -m {name} NAME`, then `devfarm branch {run.run_id}`"
    )


def verified_commits(repository: Repository, run: Run, parent: str, *, signed: bool = False) -> str:
    tip = commits_on(repository, run, parent, signed=signed)
    if not is_as_verified(repository, run, tip):
        raise CannotRunError(
            "the branch would not be the tree that was verified, so it was not made"
        )
    return tip


def commits_on(repository: Repository, run: Run, parent: str, *, signed: bool = False) -> str:
    """The run's commits on any parent. InputError if they do not fit there."""
    is_on_base, tip = parent == run.order.base.commit, parent
    dates = {"GIT_AUTHOR_DATE": f"@{_seconds(run)} +0000"}
    if is_on_base:
        dates["GIT_COMMITTER_DATE"] = dates["GIT_AUTHOR_DATE"]
    for each in run.delivery.commits:
        if is_on_base:
            tree = repository.trees.patched(repository.tree(tip), each.git_diff)
        else:
            tree = _patched_elsewhere(repository, repository.tree(tip), each.git_diff)
        tip = repository.new_commit(tree, tip, each.message, signed=signed, **dates)
    return tip


def copies_of_tip(repository: Repository, run: Run, *revisions: str) -> list[str]:
    """The run's last commit in their history. Signed or rebased, it keeps its message and date."""
    if not run.delivery.commits:
        return []
    log = repository.git.line(
        *("log", "-z", "--no-show-signature", "--encoding=UTF-8", "--format=%H %at %B"),
        *("--fixed-strings", f"--grep=Devfarm-Run: {run.run_id}", "--ignore-missing"),
        *(*revisions, f"^{run.order.base.commit}", "--"),
    )
    wanted = f"{_seconds(run)} {run.delivery.commits[-1].message}".rstrip()
    commits = (each.partition(" ") for each in log.split("\0"))
    return [commit for commit, _, rest in commits if rest.startswith(wanted)]


def is_as_verified(repository: Repository, run: Run, tip: str) -> bool:
    """Release 0.1.0 left out the tests' data too, if it was named like a file of keys."""
    tree, base, trees = repository.snapshot(tip), run.order.base, repository.trees
    if tree == run.delivery.tree_id:
        return True
    if not repository.commit(base.commit) or repository.snapshot(base.commit) == base.tree_id:
        return False
    return trees.without(tree, filter(is_key_file, trees.entries(tree))) == run.delivery.tree_id


def _seconds(run: Run) -> int:
    return run.finished_at.seconds or run.created_at.seconds


def _patched_elsewhere(repository: Repository, tree: str, patch: bytes) -> str:
    """By a three-way merge, so that a hunk does not land on other lines that look like its own."""
    with scratch_folder() as folder:
        # Even with --cached, git reads and writes a file that both sides add.
        (files := folder / "files").mkdir()
        git = repository.git.at(files).using(
            GIT_DIR=repository.git.line("rev-parse", "--absolute-git-dir"),
            GIT_WORK_TREE=str(files),
            GIT_INDEX_FILE=str(folder / "index"),
        )
        git.run("read-tree", tree)
        try:
            git.run("apply", "--cached", "--3way", "--whitespace=nowarn", stdin=patch)
        except GitError as error:
            rows = git.line("ls-files", "-z", "--unmerged").split("\0")[:-1]
            conflicts = ", ".join(dict.fromkeys(row.partition("\t")[2] for row in rows))
            raise InputError(conflicts or "its files are gone, or differ too much") from error
        return git.line("write-tree")
