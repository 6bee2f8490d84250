"""The branch that merging a run would change: whichever is checked out now."""

from pathlib import Path
from typing import NamedTuple

from devfarm.gateway.repository import Repository
from devfarm.v1.run_pb2 import Run


class MergeTarget(NamedTuple):
    branch: str
    is_merged: bool


def merge_target(run: Run, folder: Path) -> MergeTarget | None:
    if not run.delivery.delivered_commit:
        return None
    if not (repository := Repository.of_run(run.order.base.repository, folder)):
        return None
    git, tip = repository.git, repository.commit(run.delivery.delivered_commit)
    is_merged = bool(tip and repository.commit("HEAD")) and not git.line(
        "rev-list", "-1", f"HEAD..{tip}"
    )
    return MergeTarget(git.line("branch", "--show-current") or "HEAD", is_merged)
