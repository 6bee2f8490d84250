"""What several processes read from a task, and from the commands that were run for it."""

from devfarm.v1.execution_pb2 import Command
from devfarm.v1.task_pb2 import TaskInput


def paths_of(task: TaskInput) -> list[str]:
    return list(filter(None, [task.target_path, *task.further_targets]))


def ending_of(command: Command) -> str:
    if command.exceeded:
        return f"over its limit of {command.exceeded}"
    return f"status {command.status}"
