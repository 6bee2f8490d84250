import base64
import json
import stat

import pytest

from devfarm.core.errors import InputError
from devfarm.core.rpc.credentials import read_credentials
from devfarm.core.rpc.identity import PROCESSES, Identity
from devfarm.gateway.farm.certificates import make_certificates


def make(folder, users=(), maintainers=(), renew=False):
    return list(make_certificates(folder, users, maintainers, 30, renew=renew))


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def test_the_command_makes_folders_and_secrets_that_stay_private(private_devfarm, repo):
    done = private_devfarm("certs", "pki", "--user", "ada", "--maintainer", "mia")

    folder = repo.path / "pki"
    assert done.status == 0, done.stderr
    assert read_credentials(folder / "people/ada").holder == Identity("user", "ada")
    assert read_credentials(folder / "people/mia").holder == Identity("maintainer", "mia")
    secrets = json.loads((folder / "secrets.json").read_text())["items"]
    for process, secret in zip(PROCESSES, secrets, strict=True):
        assert (secret["metadata"]["name"], secret["type"]) == (
            f"{process}-tls",
            "kubernetes.io/tls",
        )
        held = {name: base64.b64decode(text) for name, text in secret["data"].items()}
        assert held == contents(folder / "processes" / process)
    assert {stat.S_IMODE((folder / name).stat().st_mode) for name in contents(folder)} == {0o600}
    assert repo.git("status", "--porcelain") == ""


def test_a_later_call_changes_only_what_it_names(tmp_path):
    make(tmp_path, ["ada"])
    first = contents(tmp_path)

    make(tmp_path, ["bob"])
    assert first.items() < contents(tmp_path).items()

    make(tmp_path, renew=True)
    changed = {name for name, content in first.items() if contents(tmp_path)[name] != content}
    assert {name.split("/")[0] for name in changed} == {"processes", "secrets.json"}
    with pytest.raises(InputError, match="give --user"):
        make(tmp_path)


@pytest.mark.parametrize("name", ["", "..", "../ada", "Ada", "ada lovelace", "ada\n", "a" * 64])
def test_a_bad_name_is_refused_before_anything_is_written(tmp_path, name):
    with pytest.raises(InputError, match="cannot be a name"):
        make(tmp_path, [name])
    assert contents(tmp_path) == {}


def test_a_folder_in_use_and_a_damaged_authority_are_left_alone(tmp_path):
    make(tmp_path / "pki")
    (tmp_path / "pki/authority/tls.key").write_text("")
    before = contents(tmp_path)

    with pytest.raises(InputError, match="holds other things"):
        make(tmp_path)
    with pytest.raises(InputError, match="damaged"):
        make(tmp_path / "pki", ["ada"])
    assert contents(tmp_path) == before
