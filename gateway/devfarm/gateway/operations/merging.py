"""Merges a run's branch into the user's current one: the only time that their checkout changes."""

import itertools
from pathlib import Path
from typing import NamedTuple

from devfarm.core.errors import InputError
from devfarm.core.trees import EXECUTABLE, FILE
from devfarm.core.trees.git import GitError
from devfarm.gateway.farm.client import Client
from devfarm.gateway.operations.records import judged_attempt, standing
from devfarm.gateway.repository import Repository
from devfarm.gateway.repository.ordinary_tests import files_of_tests
from devfarm.v1.run_pb2 import OUTCOME_PASSED, Run
from devfarm.v1.runs_pb2 import GetRunResponse


class Merged(NamedTuple):
    """What to tell the person, in sentences."""

    done: list[str]
    cautions: list[str]


class Target(NamedTuple):
    """The branch that merging a run would change: whichever is checked out now."""

    branch: str
    is_merged: bool


def merge_target(run: Run, folder: Path) -> Target | None:
    delivered = run.delivery.delivered_commit
    if not delivered or not (repository := Repository.of_run(run.order.base.repository, folder)):
        return None
    tip = repository.commit(delivered)
    is_merged = bool(tip and repository.commit("HEAD") and repository.has_merged(tip))
    return Target(repository.current_branch() or "HEAD", is_merged)


def merge(
    client: Client, found: GetRunResponse, folder: Path, *, unverified: bool, with_checks: bool
) -> Merged:
    run, branch = found.run, found.run.delivery.branch
    if not client.has_started(run):
        raise InputError(
            f"the branch of run {run.run_id} is in {run.started_by}'s repository; "
            "have it pushed, or take the patch from `devfarm diff`"
        )
    if not branch:
        raise InputError(f"run {run.run_id} has no branch to merge ({standing(found.summary)})")
    if run.outcome != OUTCOME_PASSED and not unverified:
        raise InputError(
            f"{branch} is unverified ({run.reason}); settle the run, or add --unverified"
        )
    if not (repository := Repository.of_run(run.order.base.repository, folder)):
        raise InputError(
            f"the run's repository is no longer at {run.order.base.repository}; "
            f"use `git merge --no-ff {branch}`"
        )
    head = repository.head()
    tip = repository.commit(f"refs/heads/{branch}") or repository.make_branch(run)
    if tip != run.delivery.delivered_commit and not unverified:
        raise InputError(
            f"{branch} has changed since it was verified; verify it again, or add --unverified"
        )
    merged = Merged([], [])
    if with_checks:
        tip, added = _with_checks(repository, run, tip, head)
        if added:
            merged.done.append(f"Adding {', '.join(added)}.")
        else:
            merged.cautions.append("There are no checks to add.")
    into = repository.current_branch() or "the detached HEAD"
    if repository.has_merged(tip):
        merged.done.append(f"{branch} is already in {into}.")
        return merged
    _merge_or_change_nothing(repository, branch, tip)
    merged.done.append(f"Merged {branch} into {into} in {repository.root}.")
    if head != run.order.base.commit:
        merged.cautions.append(
            f"{into} has moved since the run began, so the two together have not been verified."
        )
    return merged


def _merge_or_change_nothing(repository: Repository, branch: str, tip: str) -> None:
    git = repository.git_with_identity()
    if repository.commit("MERGE_HEAD"):
        raise InputError(f"{repository.root} is in the middle of a merge; finish that one first")
    options = ("--no-ff", "--no-edit", "--commit", "--no-squash")
    try:
        git.run("merge", *options, "-m", f"Merge branch '{branch}'", tip)
    except GitError as error:
        if not repository.commit("MERGE_HEAD"):
            raise InputError(
                f"git would not merge {branch} ({error.cause.rstrip(':')}); "
                "commit or stash your changes"
            ) from error
        conflicts = ", ".join(git.line("diff", "--name-only", "--diff-filter=U").splitlines())
        git.run("merge", "--abort")
        raise InputError(
            f"{branch} does not merge cleanly ({conflicts or error.cause}), "
            "so nothing was changed; "
            f"run the spec again, or resolve it with `git merge --no-ff {branch}`"
        ) from error


def _with_checks(repository: Repository, run: Run, tip: str, head: str) -> tuple[str, list[str]]:
    """A commit on the tip that adds the checks, under names that no other file has, and those."""
    trees = repository.trees
    taken = {**trees.entries(tip), **trees.entries(head)}
    added = {}
    verdict, manifest = judged_attempt(run).verdict, trees.text(tip, "package.json")
    for wanted, text in files_of_tests(run, verdict, trees.entries(tip), manifest):
        entry = trees.store(text.encode(), EXECUTABLE if wanted.endswith(".sh") else FILE)
        stem, _, ending = wanted.partition(".")
        names = (f"{stem}{f'_{n}' if n > 1 else ''}.{ending}" for n in itertools.count(1))
        path = next(name for name in names if taken.get(name, entry) == entry)
        if path not in taken:
            added[path] = taken[path] = entry
    if not added:
        return tip, []
    message = f"Add the checks as tests\n\nDevfarm-Run: {run.run_id}\n".encode()
    commit = repository.git_with_identity().line(
        "commit-tree", "--no-gpg-sign", trees.changed(tip, added), "-p", tip, stdin=message
    )
    return commit, list(added)
