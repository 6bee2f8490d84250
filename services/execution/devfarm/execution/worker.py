"""Execution's whole story: ask the model, apply its reply, and try the result."""

import asyncio
import functools
from dataclasses import replace

from devfarm.core.models import Model, Prompt, PromptTooLongError, Reply
from devfarm.core.text import abridged, clipped, valid
from devfarm.core.trees import MAX_PATCH_BYTES
from devfarm.core.workbench.bench import Workbench
from devfarm.execution.edits.applying import Edit, WholeFile, apply_edits
from devfarm.execution.own.checks import Change, findings
from devfarm.execution.own.leading import BodyLead
from devfarm.execution.own.prompt import Briefing, targets_of
from devfarm.execution.replies.reader import UnusableReplyError, parse_reply
from devfarm.execution.workspace import Workspace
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
    try:
        change, artifact = await asyncio.to_thread(_applied, briefing, prompt, reply)
    except UnusableReplyError as error:
        return Execution(draft=Draft(problems=[clipped(str(error))]))
    if not artifact.files_changed:
        problem = "The reply changes nothing. Do what the task asks."
        return Execution(draft=Draft(artifact=artifact, problems=[problem]))
    found = await findings(bench, briefing, change)
    draft = Draft(artifact=artifact, problems=map(clipped, found.problems), usable=found.parses)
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


def _applied(briefing: Briefing, prompt: Prompt, reply: Reply) -> tuple[Change, CodeArtifact]:
    trees, request, task = briefing.trees, briefing.request, briefing.request.task
    base, last = Workspace(trees, request.tree_id), Workspace(trees, briefing.last)
    edits = _edits_in(reply, prompt, targets_of(task))
    shown = [*targets_of(task), *task.context_files]
    files = apply_edits(edits, functools.cache(base.read), task.description, shown)
    # A model that mends one of its files does not write the others out again.
    unmentioned = set(targets_of(task)) - {edit.path for edit in edits}
    files |= {path: last.read(path) for path in base.paths_changed_in(last) if path in unmentioned}
    tree = base.changed(files).tree
    artifact = CodeArtifact(
        artifact_id=request.artifact_id,
        task_id=task.task_id,
        files_changed=map(valid, sorted(files)),
        git_diff=trees.diff(base.tree, tree),
    )
    if len(artifact.git_diff) > MAX_PATCH_BYTES:
        raise UnusableReplyError("The change is over 16 MiB.")
    return Change(tree, {path: file.content for path, file in files.items() if file}), artifact
