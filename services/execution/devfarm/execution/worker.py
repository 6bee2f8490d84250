"""Execution's whole story: ask the model, apply its reply, and try the result."""

import asyncio
import copy
import functools
from dataclasses import replace

from devfarm.core.errors import CannotRunError
from devfarm.core.models import Model, Prompt, PromptTooLongError, Reply
from devfarm.core.text import abridged, clipped, one_line, valid
from devfarm.core.trees import MAX_PATCH_BYTES
from devfarm.core.workbench.bench import Workbench
from devfarm.execution.edits.applying import Edit, File, Replacement, WholeFile, apply_edits
from devfarm.execution.edits.lines import LinedFile
from devfarm.execution.edits.refusal import USE_REPLACEMENTS, UnusableReplyError
from devfarm.execution.edits.removals import Removals
from devfarm.execution.own.checks import Change, findings
from devfarm.execution.own.leading import BodyLead
from devfarm.execution.own.prompt import Briefing, targets_of
from devfarm.execution.replies.blocks import Files
from devfarm.execution.replies.reader import read_reply
from devfarm.execution.workspace import Workspace
from devfarm.v1.artifact_pb2 import CodeArtifact
from devfarm.v1.execution_pb2 import Draft, ExecuteRequest, Execution

_EXCHANGE_CHARACTERS = 12_000


async def execute(model: Model, bench: Workbench, request: ExecuteRequest) -> Execution:
    trees, base = bench.trees, request.tree_id
    request = await asyncio.to_thread(_with_links_followed, Workspace(trees, base), request)
    last = await asyncio.to_thread(trees.patched, base, request.last_draft.artifact.git_diff)
    briefing = Briefing(trees, request, last, await model.can_be_led())
    prompt, reply = await _ask(model, briefing)
    execution = await _tried(bench, briefing, prompt, reply)
    execution.usage.CopyFrom(reply.usage)
    if request.HasField("repeat"):
        execution.exchange.prompt = abridged(prompt.user, _EXCHANGE_CHARACTERS)
        execution.exchange.reply = abridged(reply.text, _EXCHANGE_CHARACTERS)
    return execution


def _with_links_followed(base: Workspace, request: ExecuteRequest) -> ExecuteRequest:
    request = copy.deepcopy(request)
    task = request.task
    task.target_path = base.followed(task.target_path)
    task.further_targets[:] = map(base.followed, list(task.further_targets))
    if barred := [path for path in targets_of(task) if not base.is_writable(path)]:
        raise CannotRunError(
            f"{barred[0]} is in a submodule, or is a link to nothing that the worker may see; "
            "name another file in the spec"
        )
    return request


async def _tried(bench: Workbench, briefing: Briefing, prompt: Prompt, reply: Reply) -> Execution:
    try:
        files, warnings = await asyncio.to_thread(_files_in, reply, prompt, briefing)
        change, artifact = await asyncio.to_thread(_stored, files, briefing)
    except UnusableReplyError as error:
        return Execution(draft=Draft(problems=map(clipped, error.args)))
    except RecursionError:
        return Execution(draft=Draft(problems=[f"The code nests too deeply. {USE_REPLACEMENTS}"]))
    if not files:
        problem = f"The reply changes nothing. Do what the task asks. {USE_REPLACEMENTS}"
        return Execution(draft=Draft(artifact=artifact, problems=[problem]))
    found = await findings(bench, briefing, change)
    draft = Draft(artifact=artifact, problems=map(clipped, found.problems), usable=found.parses)
    return Execution(draft=draft, warnings=[*map(one_line, warnings), *found.warnings])


async def _ask(model: Model, briefing: Briefing) -> tuple[Prompt, Reply]:
    window = await model.window()
    prompt = await asyncio.to_thread(briefing.prompt, window)
    try:
        return prompt, await model.ask(prompt)
    except PromptTooLongError:
        # Tokens are only estimated. A prompt that the server refused has cost nothing.
        prompt = await asyncio.to_thread(briefing.prompt, window // 2)
        return prompt, await model.ask(prompt)


def _files_in(
    reply: Reply, prompt: Prompt, briefing: Briefing
) -> tuple[dict[str, File | None], list[str]]:
    """What the reply makes of each file, and what the user should know of how it was read."""
    if not reply.complete:
        raise UnusableReplyError("The reply was cut off. Write less: only the code that is needed.")
    request, targets = briefing.request, targets_of(briefing.request.task)
    base, last = (Workspace(briefing.trees, tree) for tree in (request.tree_id, briefing.last))
    read = functools.cache(base.read)

    def own_lines(path: str) -> list[str]:
        file = read(base.followed(path))
        return LinedFile(path, file.content).lines if file else []

    def aimed(edit: Edit) -> Edit:
        if isinstance(edit, WholeFile) and isinstance(prompt.lead, BodyLead):
            edit = replace(edit, is_part=True)
        is_written = isinstance(edit, WholeFile | Replacement)
        return replace(edit, path=base.followed(edit.path)) if is_written else edit

    reading = read_reply(reply.text, Files(targets, own_lines))
    edits = list(map(aimed, reading.edits))
    removals = Removals(request.task.description, request.last_draft.problems)
    files = apply_edits(edits, read, removals, [*targets, *request.task.context_files])
    # A model that mends one of its files does not write the others out again.
    unmentioned = set(targets) - {edit.path for edit in edits} - set(files)
    files |= {path: last.read(path) for path in base.paths_changed_in(last) if path in unmentioned}
    left_out = (
        f"an example in the worker's reply is in no file: {e}" for e in reading.illustrations
    )
    return files, [*removals.warnings, *left_out]


def _stored(files: dict[str, File | None], briefing: Briefing) -> tuple[Change, CodeArtifact]:
    request, base = briefing.request, Workspace(briefing.trees, briefing.request.tree_id)
    tree = base.changed(files).tree
    artifact = CodeArtifact(
        artifact_id=request.artifact_id,
        task_id=request.task.task_id,
        files_changed=map(valid, sorted(files)),
        git_diff=base.trees.diff(base.tree, tree),
    )
    if len(artifact.git_diff) > MAX_PATCH_BYTES:
        raise UnusableReplyError("The change is over 16 MiB.")
    return Change(tree, {path: file.content for path, file in files.items() if file}), artifact
