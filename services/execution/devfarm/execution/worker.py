"""Execution's whole story: ask the model, apply its reply in a worktree, and try the result."""

import asyncio
from dataclasses import replace

from devfarm.core.models import Model, Prompt, PromptTooLongError, Reply
from devfarm.core.text import abridged, clipped, valid
from devfarm.core.trees import MAX_PATCH_BYTES, Trees
from devfarm.core.workbench.bench import Workbench
from devfarm.execution.edits.applying import Edit, File, WholeFile, apply_edits
from devfarm.execution.own.checks import Findings, other_findings, syntax_problems
from devfarm.execution.own.leading import BodyLead
from devfarm.execution.own.prompt import Briefing, targets_of
from devfarm.execution.replies.reader import UnusableReplyError, parse_reply
from devfarm.execution.workspace import attempt_worktree, file_in
from devfarm.v1.artifact_pb2 import CodeArtifact
from devfarm.v1.execution_pb2 import Draft, ExecuteRequest, Execution

_EXCHANGE_CHARACTERS = 12_000


async def execute(model: Model, bench: Workbench, request: ExecuteRequest) -> Execution:
    trees, base = bench.trees, request.tree_id
    last = await asyncio.to_thread(trees.patched, base, request.last_draft.artifact.git_diff)
    briefing = Briefing(trees, request, last, await model.can_be_led())
    prompt, reply = await _ask(model, briefing)
    execution = await _tried(bench, briefing, prompt, reply)
    execution.usage.CopyFrom(reply.usage)
    if request.HasField("repeat"):
        execution.exchange.prompt = abridged(prompt.user, _EXCHANGE_CHARACTERS)
        execution.exchange.reply = abridged(reply.text, _EXCHANGE_CHARACTERS)
    return execution


async def _tried(bench: Workbench, briefing: Briefing, prompt: Prompt, reply: Reply) -> Execution:
    request = briefing.request
    trees, base = bench.trees, request.tree_id
    try:
        edits = await asyncio.to_thread(_edits_in, reply, prompt, targets_of(request.task))
        tree = await asyncio.to_thread(_apply, trees, request, briefing.last, edits)
    except UnusableReplyError as error:
        return Execution(draft=Draft(problems=[clipped(str(error))]))

    changed = trees.changed_paths(base, tree)
    artifact = CodeArtifact(
        artifact_id=request.artifact_id,
        task_id=request.task.task_id,
        files_changed=map(valid, changed),
        git_diff=trees.diff(base, tree),
    )
    if not changed:
        problem = "The reply changes nothing. Do what the task asks."
        return Execution(draft=Draft(artifact=artifact, problems=[problem]))
    if len(artifact.git_diff) > MAX_PATCH_BYTES:
        return Execution(draft=Draft(problems=["The change is over 16 MiB."]))
    if broken := syntax_problems(trees, base, tree, changed):
        found = Findings(broken)
    else:
        found = await other_findings(bench, request, tree, changed, briefing.stub)
    draft = Draft(artifact=artifact, problems=map(clipped, found.problems), usable=not broken)
    return Execution(draft=draft, warnings=found.warnings)


async def _ask(model: Model, briefing: Briefing) -> tuple[Prompt, Reply]:
    window = await model.window()
    prompt = await asyncio.to_thread(briefing.prompt, window)
    try:
        return prompt, await model.ask(prompt)
    except PromptTooLongError:
        # Tokens are only estimated. A prompt that the server refused has cost nothing.
        prompt = await asyncio.to_thread(briefing.prompt, window // 2)
        return prompt, await model.ask(prompt)


def _edits_in(reply: Reply, prompt: Prompt, targets: list[str]) -> list[Edit]:
    if not reply.complete:
        raise UnusableReplyError("The reply was cut off. Write less: only the code that is needed.")
    is_part = isinstance(prompt.lead, BodyLead)
    return [
        replace(edit, is_part=is_part) if isinstance(edit, WholeFile) else edit
        for edit in parse_reply(reply.text, targets)
    ]


def _apply(trees: Trees, request: ExecuteRequest, last: str, edits: list[Edit]) -> str:
    task, base = request.task, request.tree_id
    with attempt_worktree(trees, base, f"agent/{task.task_id}-{request.artifact_id}") as worktree:
        shown = [*targets_of(task), *task.context_files]
        files = apply_edits(edits, worktree.read, task.description, shown)
        # A model that mends one of its files does not write the others out again.
        unmentioned = set(targets_of(task)) - {edit.path for edit in edits}
        kept: dict[str, File | None] = {
            path: file_in(trees, last, path)
            for path in trees.changed_paths(base, last)
            if path in unmentioned
        }
        return worktree.commit(kept | files)
