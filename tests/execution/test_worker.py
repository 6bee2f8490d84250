import asyncio
import threading

from devfarm.core.models import open_model
from devfarm.core.settings import Settings
from devfarm.core.trees import Trees, private_repository
from devfarm.core.trees.git import Git
from devfarm.core.workbench.bench import Workbench
from devfarm.core.workbench.runtime import own_runtime
from devfarm.core.workbench.sandbox import Limits, open_sandbox
from devfarm.execution.worker import Worker
from devfarm.v1.execution_pb2 import ExecuteRequest
from devfarm.v1.task_pb2 import TaskInput
from tests.scripted_model import ScriptedModel


def test_a_draft_runs_few_git_commands_and_none_on_the_event_loop(tmp_path, monkeypatch):
    trees = Trees(private_repository(tmp_path))
    base = trees.changed(trees.git.line("mktree"), {"a.toml": trees.store(b"a = 1\n")})
    request = ExecuteRequest(task=TaskInput(target_path="a.toml"), tree_id=base)
    commands, run = [], Git.run

    def noted(git, command, *arguments, **options):
        commands.append((threading.current_thread(), command))
        return run(git, command, *arguments, **options)

    async def draft(url):
        bench = Workbench(await open_sandbox(Settings().sandbox), own_runtime(), trees, Limits())
        model = open_model("ollama:coder", Settings(ollama_host=url))
        return (await Worker(1, 1).step(model, bench, request)).draft

    monkeypatch.setattr(Git, "run", noted)
    with ScriptedModel() as server:
        server.script("coder", "a.toml\n```\na = 2\n```")
        assert asyncio.run(draft(server.url)).usable
    assert len(commands) <= 10
    assert threading.main_thread() not in dict(commands)
