"""The trees that each side of the wall gets, derived from a run's base."""

import os

from devfarm.core.text import valid
from devfarm.core.trees import Trees
from devfarm.reconciler.next_step import accepted_attempts
from devfarm.reconciler.withholding import answer_paths, matcher_of_protected
from devfarm.v1.artifact_pb2 import CodeArtifact
from devfarm.v1.run_pb2 import Attempt, Run


def visible_tree(trees: Trees, run: Run) -> str:
    """What planning and execution get: the finished tasks' work, without the withheld paths."""
    return trees.without(_finished(trees, run), map(os.fsdecode, run.division.withheld_paths))


def checked_base(trees: Trees, run: Run) -> str:
    """What verification gets: the base with its tests, without any answers."""
    return trees.without(run.order.base.tree_id, map(os.fsdecode, run.division.answer_paths))


def tree_with(trees: Trees, run: Run, attempt: Attempt) -> str:
    earlier = _finished(trees, run, but=attempt.task_id)
    return trees.patched(earlier, attempt.artifact.git_diff)


def whole_change(trees: Trees, run: Run, attempt: Attempt) -> CodeArtifact:
    """Made afresh from the trees, so that no text in a patch's margins reaches verification."""
    base, patched = checked_base(trees, run), tree_with(trees, run, attempt)
    answers = set(map(os.fsdecode, run.division.answer_paths))
    if run.order.HasField("patch"):
        # Somebody else's change may well bring its spec along.
        answers |= answer_paths(trees, patched, run.order)
    candidate = trees.without(patched, answers)
    return CodeArtifact(
        artifact_id=attempt.artifact.artifact_id,
        task_id=attempt.task_id,
        files_changed=map(valid, trees.changed_paths(base, candidate)),
        git_diff=trees.diff(base, candidate),
    )


def protected_path_written(trees: Trees, run: Run, attempt: Attempt) -> str | None:
    """The worker cannot know which paths are withheld, so it may hit one by chance."""
    visible = visible_tree(trees, run)
    written = trees.changed_paths(visible, trees.patched(visible, attempt.artifact.git_diff))
    return next(filter(matcher_of_protected(run), written), None)


def _finished(trees: Trees, run: Run, but: str = "") -> str:
    tree = run.order.base.tree_id
    for attempt in accepted_attempts(run):
        if attempt.task_id != but:
            tree = trees.patched(tree, attempt.artifact.git_diff)
    return tree
