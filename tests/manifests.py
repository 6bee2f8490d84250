"""The manifests as kustomize renders them."""

import os
import re
import subprocess

import yaml

from devfarm.core.programs import ensure_program
from tests.farm import ROOT

K8S = ROOT / "k8s"
COMPONENT = "app.kubernetes.io/component"


def kubectl_program():
    return ensure_program("kubectl", "kubernetes-client 1.34.*")


def overlay(folder, start="base", components=(), **more):
    """What a user writes to choose components."""
    folder.mkdir(exist_ok=True)
    chosen = {
        "resources": [os.path.relpath(K8S / start, folder)],
        "components": [os.path.relpath(K8S / "components" / name, folder) for name in components],
    }
    (folder / "kustomization.yaml").write_text(yaml.safe_dump(chosen | more))
    return folder


class Manifests:
    def __init__(self, folder=K8S / "base"):
        command = [kubectl_program(), "kustomize", folder]
        rendered = subprocess.check_output(command, env={"KUBECONFIG": os.devnull})
        self.objects = list(yaml.safe_load_all(rendered))
        self.pods = {
            each["metadata"]["name"]: each["spec"]["template"]
            for each in self.of_kind("Deployment", "StatefulSet", "Job")
        }

    def of_kind(self, *kinds):
        return [each for each in self.objects if each["kind"] in kinds]

    def container(self, process):
        (only,) = self.pods[process]["spec"]["containers"]
        return only

    def command(self, process, pod_name, secrets):
        """The arguments and the environment, as a kubelet would work them out."""
        container, env = self.container(process), {}
        maps = {each["metadata"]["name"]: each["data"] for each in self.of_kind("ConfigMap")}
        for source in container["envFrom"]:
            env |= maps[source["configMapRef"]["name"]]
        for variable in container.get("env", []):
            match variable:
                case {"valueFrom": {"secretKeyRef": {"name": name, "key": key}}}:
                    env[variable["name"]] = secrets[name][key]
                case {"valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}:
                    env[variable["name"]] = pod_name
                case _:
                    env[variable["name"]] = variable["value"]
        return [
            re.sub(r"\$\((\w+)\)", lambda m: env[m[1]], each) for each in container["args"]
        ], env
