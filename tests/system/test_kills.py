"""One run for each process of a private farm, which is killed at every step of it."""

import os
import secrets
import shutil
import sqlite3
import tempfile
from contextlib import closing, suppress
from pathlib import Path

import psutil
import pytest

from tests.calculator import PLAN, PROSE_SPEC, RIGHT, RUBRIC, SPEC, checks, reply, review
from tests.farm import DIRECT, finish, wait_for
from tests.scripted_model import Hang, Raw

CHECKS = checks({"divide(7, 2)": "3.5", "add(1, 2)": "3"})
# Each model call: the model, its layer, its reply, and the process that runs git in the next step.
CALLS = (
    ("planner", "planning", PLAN, None),  # preparing the environment runs none
    ("planner", "planning", CHECKS, "verification"),  # admits the checks
    ("planner", "planning", RUBRIC, None),
    ("coder", "execution", reply(RIGHT), "verification"),  # verifies
    ("reviewer", "verification", review(0.9), "reconciler"),  # concludes
)


class GitGate:
    """A git that holds one process up, so that a step with no model call can be caught midway."""

    def __init__(self, folder):
        folder.mkdir()
        self._shut, self._reached = folder / "shut", folder / "reached"
        self._reached.touch()
        self._seen = set()
        (folder / "git").write_text(
            "#!/bin/sh\n"
            f"while [ -e {self._shut} ] && grep -qaFf {self._shut} /proc/$PPID/cmdline; do\n"
            f"  cp {self._shut} {self._reached}; sleep 0.1\n"
            "done 2> /dev/null\n"
            f'exec {shutil.which("git")} "$@"\n'
        )
        (folder / "git").chmod(0o755)
        self.path = f"{folder}:{os.environ['PATH']}"

    def shut_on(self, command):
        # The second line tells this time from the earlier ones.
        self._shut.write_text(f"{command}\n{secrets.token_hex()}")

    def wait_until_reached(self):
        def is_new():
            return (text := self._reached.read_text()) not in self._seen and text

        self._seen.add(wait_for(is_new))

    def open(self):
        self._shut.unlink()


@pytest.fixture
def temporary(private_devfarm):
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        private_devfarm.env["TMPDIR"] = folder
        yield Path(folder)


def words_of(process):
    with suppress(psutil.NoSuchProcess):
        return process.cmdline()
    return []


def kill(*processes):
    for each in processes:
        with suppress(psutil.NoSuchProcess):
            each.kill()
    wait_for(lambda: not any(map(words_of, processes)))


def child_of(command, name):
    def find():
        children = psutil.Process(command.pid).children(recursive=True)
        return next((each for each in children if f"devfarm.{name}" in words_of(each)), None)

    return wait_for(find)


def stored(devfarm, query):
    with closing(sqlite3.connect(devfarm.home / "store/devfarm.db", timeout=120)) as store:
        return store.execute(query).fetchall()


def thaw(process):
    with suppress(psutil.NoSuchProcess):
        process.resume()


@pytest.mark.parametrize("victim", ["reconciler", "planning", "execution", "verification", "all"])
def test_a_run_survives_a_kill_at_every_step(victim, private_devfarm, repo, tmp_path, temporary):
    devfarm, gate = private_devfarm, GitGate(tmp_path / "gate")
    devfarm.env["PATH"] = gate.path
    repo.commit({"calculator.md": PROSE_SPEC})
    readiness = Hang(Raw({"capabilities": ["completion"], "model_info": {}}))
    devfarm.model.route("/api/show", readiness)

    def answer(text, next_to_run_git):
        def shut_and_say(_):
            if next_to_run_git:
                gate.shut_on(f"devfarm.{next_to_run_git}")
            elif text == PLAN:
                frozen.append(child_of(command, "verification"))
                frozen[0].suspend()
            return text

        return shut_and_say

    scripts, holds, frozen = {}, [], []
    for model, layer, text, next_to_run_git in CALLS:
        is_interrupted = victim in (layer, "reconciler", "all")
        held = Hang(answer(text, next_to_run_git))
        scripts.setdefault(model, []).extend([held, held.then] if is_interrupted else [held])
        holds.append((held, is_interrupted, next_to_run_git))
    for model, replies in scripts.items():
        devfarm.model.script(model, *replies)
    command = devfarm.start("run", "calculator.md", "--json")

    def strike(release):
        nonlocal command
        if victim != "all":
            kill(child_of(command, victim))
            return release()
        # As in a power cut. The gateway goes first, so that it restarts nothing.
        gateway = psutil.Process(command.pid)
        launchers = gateway.children()
        kill(gateway, *launchers, *(child for each in launchers for child in each.children()))
        command.wait()
        release()
        [(run_id, has_finished)] = stored(devfarm, "SELECT run_id, finished_at FROM runs")
        command = devfarm.start("watch" if has_finished else "resume", run_id, "--json")
        return None

    wait_for(readiness.reached.is_set, 600)
    strike(readiness.release)
    for held, is_interrupted, next_to_run_git in holds:
        wait_for(held.reached.is_set, 600)
        strike((lambda: None) if is_interrupted else held.release)
        if held is holds[0][0]:
            wait_for(lambda: "preparing the env" in str(stored(devfarm, "SELECT * FROM events")))
            strike(lambda: thaw(frozen[0]))
        if next_to_run_git:
            gate.wait_until_reached()
            is_last = held is holds[-1][0]
            strike((lambda: gate.shut_on(str(devfarm.command))) if is_last else gate.open)
    # The gateway is about to make the branch.
    gate.wait_until_reached()
    strike(gate.open)
    done = finish(command)

    assert (done.status, done.json["outcome"], done.json["attempts"]) == (0, "passed", 1)
    assert repo.branches() == [done.json["branch"]]
    assert len(devfarm.model.requests()) == sum(map(len, scripts.values()))
    wait_for(lambda: devfarm.processes() == [])
    # A killed process leaves its folder to the next command.
    assert devfarm("list").status == 0
    assert list(temporary.iterdir()) == []


def test_when_a_command_is_killed_its_farm_and_sandbox_end(private_devfarm, repo, temporary):
    devfarm, sleep = private_devfarm, ["sleep", f"9999.{os.getpid()}"]
    repo.commit({"calculator.md": f"{SPEC}\n```console\n$ {' '.join(sleep)}\n```\n"})
    devfarm.model.script("coder", reply(RIGHT))
    command = devfarm.start("run", "calculator.md", *DIRECT, DEVFARM_CHECK_SECONDS="9999")
    gateway = psutil.Process(command.pid)
    wait_for(lambda: sleep in map(words_of, gateway.children(recursive=True)), 600)
    family = gateway.children(recursive=True)

    kill(gateway)

    wait_for(lambda: not any(map(words_of, family)))
    (run,) = devfarm("list", "--json").json
    assert list(temporary.iterdir()) == []
    assert f"go on with `devfarm resume {run['run_id']}`" in devfarm("watch", run["run_id"]).stderr
