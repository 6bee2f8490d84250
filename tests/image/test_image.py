"""The image in podman, each container started as a kubelet would start it from the manifests."""

import json
import os
import secrets
import select
import shutil
import socket
import socketserver
import subprocess
import threading
from contextlib import ExitStack, suppress
from urllib.parse import urlsplit

import grpc
import psycopg
import pytest

from devfarm.core.rpc.identity import PROCESSES
from tests.calculator import PLAN, RIGHT, RUBRIC, SPEC, reply, review
from tests.certificates import Certificates, code_of
from tests.farm import DIRECT, ROOT, Farm, wait_for
from tests.manifests import Manifests
from tests.postgres import Postgres
from tests.scripted_model import ScriptedModel

IMAGE = "localhost/devfarm:test"
# Podman's own defaults are above what some hosts allow.
ULIMITS = ("--ulimit=nofile=1024:1024", "--ulimit=nproc=512:512")

CONFINED = """\
Write `hello.ts`, which prints hello.

## Acceptance

```console
$ node hello.ts
hello
$ id -u
10001
$ cat /etc/devfarm/tls/tls.key 2>&1
cat: /etc/devfarm/tls/tls.key: Permission denied
[1]
$ cat /proc/1/environ 2>&1
cat: /proc/1/environ: Permission denied
[1]
```
"""


def podman(*arguments):
    done = subprocess.run(
        ["podman", "--runtime=runc", *map(str, arguments)], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


def forward(stack, address, port):
    """Lets the containers reach a server on the host's loopback."""

    def relay(near, *_):
        with socket.create_connection(("127.0.0.1", port)) as far, suppress(OSError):
            while True:
                source = select.select([near, far], [], [])[0][0]
                if not (data := source.recv(65536)):
                    return
                (far if source is near else near).sendall(data)

    server = stack.enter_context(socketserver.ThreadingTCPServer(address, relay))
    server.daemon_threads = True
    threading.Thread(target=server.serve_forever, daemon=True).start()
    stack.callback(server.shutdown)


def restrictions(manifests, process):
    container = manifests.container(process)
    context = manifests.pods[process]["spec"]["securityContext"] | container["securityContext"]
    assert context["seccompProfile"] == {"type": "RuntimeDefault"}
    memory = container["resources"]["limits"]["memory"].removesuffix("i")
    return [
        f"--user={context['runAsUser']}:{context['runAsGroup']}",
        f"--read-only={context['readOnlyRootFilesystem']}",
        "--read-only-tmpfs=false",
        f"--memory={memory}",
        *(f"--cap-drop={name}" for name in context["capabilities"]["drop"]),
        *([] if context["allowPrivilegeEscalation"] else ["--security-opt=no-new-privileges"]),
    ]


def mounts(manifests, process, certificates, folder):
    pod = manifests.pods[process]["spec"]
    volumes = {each["name"]: each for each in pod["volumes"]}
    for mount in manifests.container(process)["volumeMounts"]:
        source = folder / mount["name"]
        source.mkdir(parents=True)
        if secret := volumes[mount["name"]].get("secret"):
            for file in certificates[secret["secretName"].removesuffix("-tls")].iterdir():
                shutil.copy(file, source)
                (source / file.name).chmod(secret["defaultMode"])
                os.chown(source / file.name, 0, pod["securityContext"]["fsGroup"])
        source.chmod(0o777)
        yield f"--volume={source}:{mount['mountPath']}:{'ro' if mount.get('readOnly') else 'rw'}"


@pytest.fixture(scope="module")
def farm(tmp_path_factory):
    base = [f"--build-arg=BASE={os.environ['BASE']}"] if os.environ.get("BASE") else []
    podman("build", "--layers", "--network=host", *ULIMITS, *base, f"--tag={IMAGE}", ROOT)
    folder, network = tmp_path_factory.mktemp("image"), f"devfarm-{secrets.token_hex(4)}"
    manifests, certificates = Manifests(), Certificates(folder / "pki")
    with ScriptedModel() as model, Postgres() as postgres, ExitStack() as stack:
        podman("network", "create", "--disable-dns", network)
        stack.callback(podman, "network", "rm", network)
        gateway = json.loads(podman("network", "inspect", network))[0]["subnets"][0]["gateway"]
        hosts = {"ollama": gateway, "postgres": gateway}

        def start(process):
            name = f"{network}-{process}"
            given = {"database": {"password": postgres.password}}
            arguments, env = manifests.command(process, name, given)
            stack.callback(podman, "rm", "--force", "--ignore", name)
            podman(
                *("run", "--detach", f"--name={name}", f"--network={network}", *ULIMITS),
                *restrictions(manifests, process),
                *mounts(manifests, process, certificates, folder / process),
                *(f"--add-host={host}:{address}" for host, address in hosts.items()),
                *(f"--env={key}={value}" for key, value in env.items()),
                *(IMAGE, *arguments),
            )
            stack.callback(subprocess.run, ["podman", "logs", name])
            settings = json.loads(podman("inspect", name))[0]["NetworkSettings"]
            hosts[process] = settings["Networks"][network]["IPAddress"]

        with psycopg.connect(postgres.url(), autocommit=True) as connection:
            connection.execute(f"CREATE ROLE devfarm LOGIN PASSWORD '{postgres.password}'")
            connection.execute("CREATE DATABASE devfarm OWNER devfarm")
        for process in PROCESSES[1:]:
            start(process)
        forward(stack, (gateway, 5432), postgres.port)
        forward(stack, (gateway, 11434), urlsplit(model.url).port)
        start("reconciler")
        for process in PROCESSES:
            port = manifests.container(process)["readinessProbe"]["grpc"]["port"]
            wait_for(lambda probed=f"{hosts[process]}:{port}": is_healthy(probed), 300)

        laptop = Farm(folder / "laptop", model)
        laptop.env["DEVFARM_SERVER"] = f"{hosts['reconciler']}:8443"
        laptop.env["DEVFARM_TLS_DIR"] = str(certificates["ada"])
        yield laptop


def is_healthy(address):
    channel = grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)])
    return code_of(channel, "/grpc.health.v1.Health/Check") == "OK"


def test_a_spec_becomes_a_branch(farm, repo):
    repo.commit({"calculator.md": SPEC})
    farm.model.script("planner", PLAN, RUBRIC)
    farm.model.script("coder", reply(RIGHT))
    farm.model.script("reviewer", review(0.9))

    run = farm("run", "calculator.md", "--json", cwd=repo.path).json

    assert (run["outcome"], run["evidence"], run["started_by"]) == ("passed", "sealed", "ada")
    assert repo.git("show", f"{run['branch']}:calculator.py") == RIGHT
    assert farm("doctor").stdout.count("landlock") == 2


def test_checks_have_node_and_cannot_read_the_pods_key(farm, repo):
    repo.commit({"hello.md": CONFINED})
    farm.model.script(
        "coder", reply('const word: string = "hello";\nconsole.log(word);\n', "hello.ts")
    )

    run = farm("run", "hello.md", *DIRECT, "--attempts=1", "--json", cwd=repo.path).json

    assert run["outcome"] == "passed", run


def test_the_image_is_not_root_and_has_its_bytecode(farm):
    script = "id -u; python -v -c 'import devfarm.reconciler.__main__' 2>&1"
    user, *said = podman(
        *("run", "--rm", "--read-only", "--network=none", *ULIMITS),
        *("--entrypoint=sh", IMAGE, "-c", script),
    ).splitlines()

    loaded = [line for line in said if line.startswith("# code object from")]
    assert user == "10001"
    assert {line.rpartition(".")[2] for line in loaded} == {"pyc'"}
