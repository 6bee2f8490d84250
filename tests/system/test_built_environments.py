"""Real pip and npm, against an index on loopback."""

import json
import os

import pytest

from devfarm.core.errors import CannotRunError
from tests.layer import LocalLayer
from tests.packages import Index, make_venv, tarball, wheel

SCRIPT = {"scripts": {"postinstall": "touch ran"}}


@pytest.fixture
def layer(repo, tmp_path, monkeypatch):
    monkeypatch.setenv("DEVFARM_HOME", str(tmp_path / "home"))
    return LocalLayer(repo)


@pytest.fixture
def index(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.upper().startswith(("PIP_", "NPM_"))]:
        monkeypatch.delenv(name)
    with Index(tmp_path) as server:
        for name, value in server.users_settings().items():
            monkeypatch.setenv(name, value)
        yield server
        server.shutdown()


def test_a_manifest_is_installed_with_consent_and_once_for_its_content(layer, repo, index):
    index.add_wheel("greet", {"greet.py": "def main(): print('hi')"}, scripts=["greet=greet:main"])
    copy = wheel(repo.path, "app", {"app_of_old.py": ""})
    project = '[project]\nname = "app"\nversion = "2"\n[dependency-groups]\ntest = ["greet"]'
    repo.commit({"pyproject.toml": project, "requirements.txt": f"./{copy.name}"})

    assert layer.prepare().unmet_manifests == ["pyproject.toml", "requirements.txt"]
    assert index.asked == []

    assert layer.prepare(may_install=True).unmet_manifests == []
    index.asked.clear()
    repo.commit({"more.py": ""})
    commands = ("greet", "python -m app_of_old", "pytest --version | wc -l")
    assert layer.outputs(*commands, may_install=True) == ["hi", None, "1"]
    assert index.asked == []
    kept = [path for path in layer.repo.path.with_name("home").rglob("*") if path.is_file()]
    assert not [path for path in kept if "app_of_old" in path.name or path.name == "npmrc"]


def test_a_release_of_the_project_that_a_package_brings_is_kept_nowhere(layer, repo, index):
    index.add_wheel("app", {"app/__init__.py": "", "app/test_app.py": "SEALEDMARK"}, version="9")
    index.add_wheel("plugin", {"plugin.py": "OPENMARK"}, requires=["app"])
    project = '[project]\nname = "app"\nversion = "2"\ndependencies = ["plugin"]'
    repo.commit({"pyproject.toml": project, "app/__init__.py": ""})

    layer.prepare(may_install=True)

    assert "/app-9-py3-none-any.whl" in index.asked
    kept = [path for path in repo.path.with_name("home").rglob("*") if path.is_file()]
    assert any(b"OPENMARK" in path.read_bytes() for path in kept)
    assert not any(b"SEALEDMARK" in path.read_bytes() for path in kept)


@pytest.mark.parametrize("back_end", ["bubblewrap", "landlock"])
def test_a_set_up_command_has_the_network_and_none_of_the_users_keys(
    layer, repo, index, monkeypatch, tmp_path, back_end
):
    layer.change_settings(sandbox=back_end)
    monkeypatch.setenv("OPENAI_API_KEY", "sk-secret")
    index.add_node_package("greet", "module.exports = 'hello'")
    repo.commit({"package.json": "{}"})
    repo.write({"spec.md": "sk-secret"})
    setup = f"""
    npm install greet
    exec > "$DEVFARM_PACKAGES/seen"
    env; cat {repo.path}/spec.md || true; ls {tmp_path}/home/cache/verification || true
    """
    commands = ["""node -p 'require("greet")'""", 'cat "$DEVFARM_PACKAGES/seen"']

    greeting, seen = layer.outputs(*commands, setup_command=setup, may_install=True)

    assert greeting == "hello"
    assert "PIP_INDEX_URL" in seen
    assert "sk-secret" not in seen
    assert layer.request().tree_id not in seen


def test_a_set_up_command_cannot_have_host_files_kept_by_linking_to_them(layer, repo, tmp_path):
    repo.commit({})
    repo.write({"private/key": "secret"})
    setup = f"""
    ln -s {repo.path}/private node_modules
    cd "$VIRTUAL_ENV"/lib/*/site-packages; mkdir a-1.dist-info; ln -s {repo.path}/private a
    touch b.py a-1.dist-info/RECORD; echo 'Name: a' > a-1.dist-info/METADATA
    (echo a/key; ls b.py a-1.dist-info/*) > a-1.dist-info/RECORD
    """

    assert layer.outputs("python -m b", setup_command=setup, may_install=True) == [""]
    assert list((tmp_path / "home").rglob("key")) == []


def test_a_failure_is_told_without_the_index_password(layer, repo, index):
    repo.commit({})
    setup = f"echo error: $PIP_INDEX_URL {index.PASSWORD} $(cat $NPM_CONFIG_USERCONFIG); false"

    with pytest.raises(CannotRunError, match=f"could not install .*{index.host}") as caught:
        layer.prepare(setup_command=setup, may_install=True)

    assert index.PASSWORD not in str(caught.value)
    assert index.credentials not in str(caught.value)


def test_a_plans_packages_go_beside_the_users_environment_and_not_into_it(layer, repo, index):
    repo.commit({})
    site = make_venv(repo.path / ".venv", wheel(index.folder, "word", {"word.py": "HI = 'mine'"}))
    before = sorted(site.rglob("*"))
    index.add_wheel("greet", {"greet.py": "import word; print(word.HI)"}, requires=["word"])
    wanted = {"virtual_environment": str(repo.path / ".venv"), "packages": {"python": ["greet"]}}

    assert layer.outputs("python -m greet", **wanted, may_install=True) == ["mine"]
    assert sorted(site.rglob("*")) == before


def test_a_plans_python_package_without_a_wheel_is_not_built(layer, repo, index):
    repo.commit({})
    index.add_file("greet", "greet-1.0.tar.gz", tarball({"greet-1.0/setup.py": ""}))

    with pytest.raises(CannotRunError, match=r"could not install greet .*No matching"):
        layer.prepare(packages={"python": ["greet"]}, may_install=True)
    assert index.asked == ["/simple/greet/"]


def test_install_scripts_run_for_the_manifest_and_not_for_the_plan(layer, repo, index):
    index.add_node_package("declared", "", **SCRIPT)
    index.add_node_package("planned", "", **SCRIPT)
    project = {"devDependencies": {"declared": "1"}}
    locked = {"": project, "node_modules/declared": {"version": "1.0.0", "hasInstallScript": True}}
    lock = {"lockfileVersion": 3, "packages": locked}
    repo.commit({"package.json": json.dumps(project), "package-lock.json": json.dumps(lock)})
    commands = ("ls node_modules/declared/ | xargs", "ls node_modules/planned/ | xargs")

    listed = layer.outputs(*commands, packages={"node": ["planned@1"]}, may_install=True)

    assert listed == ["index.js package.json ran", "index.js package.json"]


UV = """\
[project]
name = "app"
version = "1"
dependencies = ["greet"]
"""
POETRY = """\
[tool.poetry.dependencies]
python = "^3.9"
absent = {version = "*", optional = true}
[tool.poetry.group.checks.dependencies]
greet = "^1"
"""
LOCK = '[[package]]\nname = "greet"\nversion = "1.0"\n[[package]]\nname = "word"\nversion = "1.0"\n'


@pytest.mark.parametrize(("lock", "project"), [("uv.lock", UV), ("poetry.lock", POETRY)])
def test_a_subprojects_lock_file_gives_the_locked_versions(layer, repo, index, lock, project):
    for version in ("1.0", "1.1"):
        index.add_wheel("word", {"word.py": f"print({version})"}, version=version)
        code = f"import word; print({version})"
        index.add_wheel("greet", {"greet.py": code}, version=version, requires=["word"])
    repo.commit({"server/pyproject.toml": project, f"server/{lock}": LOCK})

    assert layer.outputs("python -m greet | xargs", may_install=True) == ["1.0 1.0"]


def test_a_version_file_that_only_a_build_makes_is_there_with_consent(layer, repo):
    project = """
    [build-system]
    requires = ["hatchling", "hatch-vcs"]
    build-backend = "hatchling.build"
    [project]
    name = "app"
    dynamic = ["version"]
    [tool.hatch]
    version.source = "vcs"
    build.hooks.vcs.version-file = "src/app/_version.py"
    """
    repo.commit({"pyproject.toml": project, "src/app/__init__.py": "from ._version import version"})
    command = "python -c 'import app; print(app.version)'"

    assert layer.outputs(command) == [None]
    assert layer.outputs(command, may_install=True) == ["0.0.0"]
