"""A farm of `devfarm serve` processes that a test can kill one by one, and a client for it."""

import secrets
import shutil
import subprocess
import tempfile
from pathlib import Path

import grpc
import psutil

from devfarm.core.rpc import wire
from devfarm.gateway.farm.client import Client
from devfarm.gateway.farm.launching import command_of
from devfarm.gateway.repository import Repository
from devfarm.v1 import runs_pb2 as api
from devfarm.v1.run_pb2 import REVIEW_MODE_OFF, Base, Order
from tests.calculator import SPEC
from tests.farm import Farm

LAYERS = ("planning", "execution", "verification")


class Server:
    def __init__(self, name, address, env, log, options=()):
        self.name, self.address, self.env, self.log = name, address, env, log
        self.options, self.identity, self.process = options, secrets.token_hex(4), None

    def start(self):
        identity = [f"--identity={self.identity}"] if self.name == "reconciler" else []
        command = [*command_of(self.name), f"--listen={self.address}", *self.options, *identity]
        # Supervised, so that it ends with the tests even if they are killed.
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with self.log.open("a") as log:
            self.process = psutil.Popen(
                [*command, "--supervised"], env=self.env, stderr=log, **pipes
            )
        return self

    def wait_until_serving(self):
        with self.process.stdout as output:
            said = output.readline().strip()
        assert said == self.address, said or self.log.read_text()
        return self

    def kill(self):
        if self.process.poll() is None:
            self.process.kill()
        self.process.wait()
        self.process.stdin.close()

    def restart(self):
        self.kill()
        return self.start().wait_until_serving()


class Cluster:
    """Layers from the start, and reconcilers as they are asked for, with a home each if need be."""

    def __init__(self, folder, model, replicas=1, **env):
        self.folder, self.model, self.servers = folder, model, []
        # Short, since a socket's path must be. What the processes leave behind ends up here too.
        self.temporary = Path(tempfile.mkdtemp(prefix="cluster-", dir="/tmp"))
        self._env = env | {"TMPDIR": str(self.temporary), "GRPC_ENABLE_FORK_SUPPORT": "0"}
        self._replicas = replicas

    def __enter__(self):
        self.layers = [self._start(name) for name in LAYERS for _ in range(self._replicas)]
        for server in self.layers:
            server.wait_until_serving()
        return self

    def __exit__(self, *_):
        for server in self.servers:
            server.kill()
        shutil.rmtree(self.temporary, ignore_errors=True)

    def replicas_of(self, name):
        return [server for server in self.layers if server.name == name]

    def reconciler(self, home=None, **env):
        """Those with one home share its SQLite store."""
        options = [f"--{server.name}={server.address}" for server in self.layers]
        return self._start("reconciler", options, home, env).wait_until_serving()

    def _start(self, name, options=(), home=None, env=None):
        label = f"{name}-{len(self.servers)}"
        environment = Farm(home or self.folder / label, self.model).env | self._env | (env or {})
        address, log = f"unix:{self.temporary}/{label}", self.folder / f"{label}.log"
        self.servers.append(Server(name, address, environment, log, options))
        return self.servers[-1].start()


class Caller(Client):
    """The gateway's own client, without the second that each command takes to start."""

    def __init__(self, address):
        channel = grpc.insecure_channel(address, wire.CHANNEL_OPTIONS)
        super().__init__(channel, "the farm", is_private=True)

    def order(self, repo, spec=SPEC, recorded_path=None, **fields):
        """A direct plan by `coder` with no review, unless the fields say otherwise."""
        repository = Repository(repo.path)
        commit = repository.head()
        base = Base(
            repository=recorded_path or str(repo.path),
            commit=commit,
            tree_id=repository.snapshot(commit),
        )
        usual = {"execution_model": "ollama:coder", "review": REVIEW_MODE_OFF, "attempts": 2}
        order = Order(spec_path="calculator.md", spec_text=spec, base=base, **usual | fields)
        return self.create_run(order, repository.trees)

    def finished(self, run_id):
        for _ in self.events(run_id):
            pass
        return self.get_run(run_id).run

    def wait_to_hear(self, run_id, words):
        assert any(words in event.text for event in self.events(run_id)), self.finished(run_id)

    def resume(self, run_id, **fields):
        self.call(self.api.ResumeRun, api.ResumeRunRequest(run_id=run_id, **fields))

    def cancel(self, run_id):
        self.call(self.api.CancelRun, api.CancelRunRequest(run_id=run_id))

    def runs(self):
        return self.insist(self.api.ListRuns, api.ListRunsRequest(limit=100_000)).runs
