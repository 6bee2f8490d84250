"""A team's farm on this machine: the manifests' own commands, each pod on a loopback address."""

import random
import re
import subprocess

import httpx
from prometheus_client.parser import text_string_to_metric_families

from devfarm.core.rpc.identity import PROCESSES
from tests.certificates import Certificates
from tests.farm import DEVFARM, Farm
from tests.manifests import Manifests


class Team:
    def __init__(self, folder, model, postgres):
        self.folder, self.model, self._postgres = folder, model, postgres
        self.certificates = Certificates(folder / "pki")
        network = f"127.{random.randint(1, 254)}.{random.randint(1, 254)}"
        self.hosts = {name: f"{network}.{number}" for number, name in enumerate(PROCESSES, 1)}
        self._processes = {}

    def start(self):
        manifests = Manifests()
        for name in PROCESSES:
            self._start(name, manifests)
        for name, process in self._processes.items():
            assert process.stdout.readline().strip() == self.address(name), self.log(name)

    def stop(self):
        for process in self._processes.values():
            process.kill()
            process.communicate()

    def address(self, name):
        return f"{self.hosts[name]}:8443"

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()

    def metrics(self, name):
        text = httpx.get(f"http://{self.hosts[name]}:9464/metrics", trust_env=False).text
        return [each for family in text_string_to_metric_families(text) for each in family.samples]

    def total(self, process, metric, **labels):
        found = [each for each in self.metrics(process) if each.name == metric]
        return sum(each.value for each in found if labels.items() <= each.labels.items())

    def laptop(self, person, repo):
        """The command as that person has it: with no Ollama, and nothing of the farm's."""
        laptop = Farm(self.folder / f"home-{person}", self.model)
        laptop.folder = repo.path
        del laptop.env["OLLAMA_HOST"]
        laptop.env |= {
            "DEVFARM_SERVER": self.address("reconciler"),
            "DEVFARM_TLS_DIR": str(self.certificates[person]),
            "DEVFARM_EDITOR_MODEL": "ollama:editor",
        }
        return laptop

    def _start(self, name, manifests):
        secrets = {"database": {"password": self._postgres.password}}
        arguments, env = manifests.command(name, f"{name}-0", secrets)
        arguments = [
            re.sub(r"(?<=dns:///)\w+", lambda m: self.hosts[m[0]], each).replace(
                "0.0.0.0", self.hosts[name]
            )
            for each in arguments
        ]
        env = Farm(self.folder / name, self.model).env | env
        env |= {
            "DEVFARM_TLS_DIR": str(self.certificates[name]),
            "OLLAMA_HOST": self.model.url,
            "OPENAI_BASE_URL": f"{self.model.url}/v1",
            "OPENAI_API_KEY": "the-farms-key",
            "DEVFARM_PRICES": '{"openai:hosted": {"input": 1, "output": 2}}',
        }
        if "DEVFARM_DATABASE_URL" in env:
            env["DEVFARM_DATABASE_URL"] = self._postgres.new_database()
        with (self.folder / f"{name}.log").open("w") as log:
            self._processes[name] = subprocess.Popen(
                [DEVFARM, *arguments], env=env, stdout=subprocess.PIPE, stderr=log, text=True
            )
