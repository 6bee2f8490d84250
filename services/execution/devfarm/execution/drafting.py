"""What a reply's edits make of the workspace. Everything here may run git, so it blocks."""

import copy
import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from devfarm.core.errors import CannotRunError
from devfarm.core.models import Prompt, Reply
from devfarm.core.tasks import paths_of
from devfarm.core.text import one_line, valid
from devfarm.core.trees import MAX_PATCH_BYTES
from devfarm.execution.edits.applying import Edit, Replacement, WholeFile, apply_edits
from devfarm.execution.edits.lines import LinedFile
from devfarm.execution.edits.refusal import USE_REPLACEMENTS, UnusableReplyError
from devfarm.execution.edits.removals import Removals, names_file
from devfarm.execution.own.leading import BodyLead
from devfarm.execution.own.prompt import Briefing
from devfarm.execution.replies.blocks import Files
from devfarm.execution.replies.reader import read_reply
from devfarm.execution.workspace import Workspace
from devfarm.v1.artifact_pb2 import CodeArtifact
from devfarm.v1.execution_pb2 import ExecuteRequest


class Applied(NamedTuple):
    workspace: Workspace
    # Still to be run.
    commands: Sequence[str]
    # What the user should know of how the reply was read.
    warnings: list[str]


def with_links_followed(base: Workspace, request: ExecuteRequest) -> ExecuteRequest:
    request = copy.deepcopy(request)
    task = request.task
    task.target_path = base.followed(task.target_path)
    task.further_targets[:] = map(base.followed, list(task.further_targets))
    if barred := [path for path in paths_of(task) if not base.is_writable(path)]:
        raise CannotRunError(
            f"{barred[0]} is in a submodule, or is a link to nothing that the worker may see; "
            "name another file in the spec"
        )
    return request


def applied(reply: Reply, prompt: Prompt, briefing: Briefing, before: Workspace) -> Applied:
    if not reply.complete:
        raise UnusableReplyError("The reply was cut off. Write less: only the code that is needed.")
    try:
        return _applied(reply.text, isinstance(prompt.lead, BodyLead), briefing, before)
    except RecursionError:
        raise UnusableReplyError(f"The code nests too deeply. {USE_REPLACEMENTS}") from None


def _applied(text: str, is_a_body: bool, briefing: Briefing, before: Workspace) -> Applied:
    request, targets = briefing.request, paths_of(briefing.request.task)
    read = functools.cache(before.read)

    @functools.cache
    def own_lines(path: str) -> list[str]:
        file = read(before.followed(path))
        return LinedFile(path, file.content).lines if file else []

    def aimed(edit: Edit) -> Edit:
        if isinstance(edit, WholeFile) and is_a_body:
            edit = replace(edit, is_part=True)
        is_written = isinstance(edit, WholeFile | Replacement)
        return replace(edit, path=before.followed(edit.path)) if is_written else edit

    reading = read_reply(text, Files(targets, own_lines), may_run=bool(briefing.allowance))
    edits = list(map(aimed, reading.edits))
    told = request.steps[-1].problems if request.steps else request.last_draft.problems
    removals = Removals(request.task.description, told)
    seen = [
        edit.path for edit in edits if any(names_file(s.reply, edit.path) for s in request.steps)
    ]
    files = apply_edits(edits, read, removals, [*targets, *request.task.context_files, *seen])
    if edits and not (request.steps or reading.commands):
        # A model that mends one of its files does not write the others out again.
        last = Workspace(before.trees, briefing.last)
        unmentioned = set(targets) - {edit.path for edit in edits} - set(files)
        files |= {p: last.read(p) for p in before.paths_changed_in(last) if p in unmentioned}
    left_out = (
        f"an example in the worker's reply is in no file: {e}" for e in reading.illustrations
    )
    warnings = list(map(one_line, [*removals.warnings, *left_out]))
    return Applied(before.changed(files), reading.commands, warnings)


def artifact_of(request: ExecuteRequest, workspace: Workspace) -> CodeArtifact:
    base = Workspace(workspace.trees, request.tree_id)
    patch = base.trees.diff(base.tree, workspace.tree)
    if len(patch) > MAX_PATCH_BYTES:
        raise UnusableReplyError("The change is over 16 MiB.")
    return CodeArtifact(
        artifact_id=request.artifact_id,
        task_id=request.task.task_id,
        files_changed=map(valid, base.paths_changed_in(workspace)),
        git_diff=patch,
    )
