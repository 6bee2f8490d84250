import json
import shutil
import subprocess
import sys

import pytest

from devfarm.core.errors import InputError
from devfarm.core.rpc.identity import Identity
from devfarm.core.rpc.transport import credentials_for
from tests.certificates import Certificates, code_of
from tests.cluster import Server
from tests.farm import free_port

READINESS = "/devfarm.v1.LayerService/CheckReadiness"


@pytest.fixture
def certificates(tmp_path):
    return Certificates(tmp_path / "pki")


@pytest.mark.parametrize("address", ["0.0.0.0:1", "[::]:1", "farm.example:1", "dns:///planning:1"])
def test_beyond_loopback_there_is_no_plaintext(address):
    with pytest.raises(InputError, match="without TLS"):
        credentials_for(address, None)


@pytest.mark.parametrize("address", ["farm.example", "https://farm.example:8443", ":8443"])
def test_a_malformed_address_is_named(address, certificates):
    with pytest.raises(InputError, match="write HOST:PORT"):
        credentials_for(address, certificates["ada"])


def test_a_unix_socket_needs_no_certificate_and_loads_no_cryptography(tmp_path):
    assert credentials_for("unix:/run/farm", tmp_path / "absent") is None
    modules = "sys, devfarm.gateway.farm.client, devfarm.reconciler.__main__, devfarm.core.layer"
    code = f"import {modules}; sys.exit('cryptography' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_what_is_wrong_with_a_folder_is_named(certificates):
    def problem(folder):
        with pytest.raises(InputError) as raised:
            credentials_for("127.0.0.1:1", folder)
        return str(raised.value)

    ada = certificates["ada"]
    assert "names no user" in problem(certificates.for_any_use("web"))
    assert "must be a folder with ca.crt" in problem(certificates.folder)
    shutil.copy(certificates["bob"] / "tls.key", ada)
    assert "does not belong to the key" in problem(ada)
    (ada / "tls.crt").write_text("not PEM")
    assert "damaged" in problem(ada)
    certificates.authority.issue(Identity("user", "ada"), 0, ada)
    assert "expired on" in problem(ada)


def test_a_server_does_not_start_with_anothers_certificate(private_devfarm, certificates):
    listen = f"--listen=127.0.0.1:{free_port()}"
    done = private_devfarm("serve", "editor", listen, DEVFARM_TLS_DIR=certificates["planning"])

    assert done.status == 2
    assert "is for process planning; give editor its own" in done.stderr


def test_a_layer_takes_only_the_reconciler_and_follows_a_renewal(
    private_devfarm, certificates, tmp_path
):
    address, own = f"127.0.0.1:{free_port()}", certificates["optimization"]
    env = private_devfarm.env | {"DEVFARM_TLS_DIR": str(own)}
    server = Server("optimization", address, env, tmp_path / "log").start().wait_until_serving()

    def answer(pki, holder):
        return code_of(pki.channel(address, "optimization", holder and pki[holder]), READINESS)

    assert answer(certificates, "reconciler") == "OK"
    assert answer(certificates, "mia") == "PERMISSION_DENIED"
    assert answer(certificates, None) == "UNAVAILABLE"
    said = [json.loads(line) for line in server.log.read_text().splitlines() if line[0] == "{"]
    assert "names maintainer mia" in said[-1]["message"]

    (own / "tls.key").unlink()
    assert answer(certificates, "reconciler") == "OK"
    renewed = Certificates(tmp_path / "renewed")
    shutil.copytree(renewed["optimization"], own, dirs_exist_ok=True)
    assert answer(renewed, "reconciler") == "OK"
    assert answer(certificates, "reconciler") == "UNAVAILABLE"
