"""Writes a spec's tasks, from its public text and the visible files alone."""

import asyncio
from collections.abc import Collection, Sequence
from typing import Any

from devfarm.core.declarations import declared_name
from devfarm.core.home import home
from devfarm.core.models import Model
from devfarm.core.models.json_replies import TEXT, list_of, objects_with, record_of, texts_in
from devfarm.core.paths import is_inside_tree, language_of
from devfarm.core.templates import render
from devfarm.core.text import one_line, valid
from devfarm.core.trees import Trees
from devfarm.core.trees.conventions import looks_like_test
from devfarm.planning.asking import ask, room_beside
from devfarm.planning.interface import signatures_in
from devfarm.planning.mapping.maps import MappedFile, render_map
from devfarm.planning.mapping.ranking import rank_files
from devfarm.planning.packages import packages_of
from devfarm.planning.spec_text import QUESTIONS, named_paths, says_nothing
from devfarm.v1.planning_pb2 import WriteTasksRequest, WrittenTasks
from devfarm.v1.task_pb2 import TaskInput

_MOST_TASKS = 12
_MOST_CONTEXT_FILES = 3

_SCHEMA = record_of(
    tasks=list_of(
        record_of(
            path=TEXT,
            description=TEXT,
            interface=list_of(TEXT, 0, 12),
            context_files=list_of(TEXT, 0, _MOST_CONTEXT_FILES),
            packages=list_of(TEXT, 0, 6),
        ),
        0,
        _MOST_TASKS,
    ),
    questions=list_of(TEXT, 0, 3),
)


class _UnusablePlanError(Exception):
    pass


async def write_tasks(
    model: Model | None, trees: Trees, request: WriteTasksRequest
) -> WrittenTasks:
    text = request.public_text
    if says_nothing(text):
        return WrittenTasks(questions=QUESTIONS)
    cache = home() / "cache" / "planning-symbols"
    ranked = await asyncio.to_thread(rank_files, trees, request.tree_id, text, cache)
    if model is None:
        return WrittenTasks(tasks=[_direct_task(text, ranked)])

    system = render(__package__, "tasks")
    room = await room_beside(model, system + render(__package__, "spec", spec=text, map="…"))
    # A small model reads slowly and is easily distracted, so the map takes only part of the room.
    user = render(__package__, "spec", spec=text, map=render_map(ranked, room // 4))
    reply = await ask(model, system, user, _SCHEMA, request.retry)
    written = WrittenTasks(usage=reply.usage)
    plan = next(objects_with("tasks", reply.text), None) or next(
        objects_with("questions", reply.text), {}
    )
    if not plan.get("tasks") and (questions := texts_in(plan.get("questions"))):
        written.questions.extend(map(one_line, questions))
        return written
    existing = trees.entries(request.tree_id)
    try:
        written.tasks.extend(_planned_tasks(plan.get("tasks"), text, existing))
        written.packages.CopyFrom(packages_of(plan["tasks"], existing))
    except _UnusablePlanError as problem:
        written.problem = valid(str(problem)) if reply.complete else "the reply was cut off"
    return written


def _direct_task(text: str, ranked: Sequence[MappedFile]) -> TaskInput:
    first, *further = named_paths(text) or [""]
    related = [file.path for file in ranked if file.relevant and file.path not in (first, *further)]
    return TaskInput(
        description=text,
        target_path=first,
        further_targets=further,
        language=language_of(first),
        context_files=map(valid, related[:_MOST_CONTEXT_FILES]),
    )


def _planned_tasks(steps: Any, text: str, existing: Collection[str]) -> list[TaskInput]:
    if (
        not isinstance(steps, list)
        or not steps
        or not all(isinstance(step, dict) for step in steps)
    ):
        raise _UnusablePlanError("the reply held no tasks")
    # Small models like a task for each function. One file is written at one go.
    tasks: dict[str, TaskInput] = {}
    for step in steps:
        path = valid(str(step.get("path", ""))).strip().removeprefix("./")
        if not is_inside_tree(path) or (" " in path and path not in existing):
            raise _UnusablePlanError(f"{one_line(path, 80)!r} is not a path in the repository")
        if any(each.startswith(f"{path}/") for each in existing):
            raise _UnusablePlanError(f"{path} is a folder")
        _extend(
            tasks.setdefault(path, TaskInput(target_path=path, language=language_of(path))), step
        )
    # They plan tests whatever they are told, and the worker's own tests would prove nothing.
    tasks = {
        path: t for path, t in tasks.items() if not looks_like_test(path) or path in text
    } or tasks
    if len(tasks) > _MOST_TASKS:
        raise _UnusablePlanError(f"it has over {_MOST_TASKS} tasks")
    to_create = [path for path in named_paths(text) if language_of(path) and path not in existing]
    if to_create and not any(path.endswith(each) for path in tasks for each in named_paths(text)):
        raise _UnusablePlanError(f"no task writes {to_create[0]}")

    ordered = _in_dependency_order(tasks)
    for number, task in enumerate(ordered):
        earlier = [each.target_path for each in ordered[:number]]
        known = [path for path in task.context_files if path in existing or path in earlier]
        context = dict.fromkeys([*known, *reversed(earlier)])
        task.context_files[:] = [path for path in context if path != task.target_path]
        task.description = render(
            __package__, "task", spec=text.strip(), task=task, alone=len(ordered) == 1
        )
    return ordered


def _extend(task: TaskInput, step: dict[str, Any]) -> None:
    task.description = valid(
        " ".join([task.description, *texts_in(step.get("description"))])
    ).strip()
    task.context_files.extend(map(valid, texts_in(step.get("context_files"))))
    for signature in signatures_in(texts_in(step.get("interface")), task.language):
        if all(declared_name(e.signature) != declared_name(signature) for e in task.interface):
            task.interface.add(path=task.target_path, signature=signature)


def _in_dependency_order(tasks: dict[str, TaskInput]) -> list[TaskInput]:
    """The model's order, but for a task that needs a later one's file."""
    needs = {path: set(task.context_files) & tasks.keys() - {path} for path, task in tasks.items()}
    ordered: list[str] = []
    while ready := [path for path in tasks if path not in ordered and needs[path] <= set(ordered)]:
        ordered.append(ready[0])
    has_cycle = len(ordered) < len(tasks)
    return [tasks[path] for path in (tasks if has_cycle else ordered)]
