import sys

import pytest

from devfarm.core.errors import CannotRunError
from devfarm.core.settings import load_settings
from devfarm.gateway.orders.choices import Choices
from devfarm.gateway.orders.drafting import Drafter
from devfarm.gateway.orders.local_environment import generated_files, local_environment
from devfarm.gateway.repository import Repository
from devfarm.v1.run_pb2 import Order, Project

VENV = "home = /usr/bin\n"


@pytest.fixture(autouse=True)
def _nothing_activated(monkeypatch, repo, tmp_path):
    monkeypatch.setenv("DEVFARM_HOME", str(tmp_path / "home"))
    monkeypatch.delenv("VIRTUAL_ENV", raising=False)
    monkeypatch.delenv("UV_PROJECT_ENVIRONMENT", raising=False)
    repo.commit({})


def found(root):
    environment = local_environment(root)
    return environment.virtual_environment, environment.node_modules


@pytest.mark.parametrize("name", [".venv", "venv", "env"])
def test_the_usual_folders_are_found(repo, name):
    repo.write({f"{name}/pyvenv.cfg": VENV, "node_modules/a/index.js": ""})

    assert found(repo.path) == (str(repo.path / name), str(repo.path / "node_modules"))


def test_a_folder_that_only_has_the_name_is_passed_over(repo):
    repo.write({".venv/notes.txt": "", "env/pyvenv.cfg": VENV})

    assert found(repo.path) == (str(repo.path / "env"), "")


def test_what_git_tracks_is_not_lent(repo, tmp_path):
    (tmp_path / "private").mkdir()
    (repo.path / "node_modules").symlink_to(tmp_path / "private")
    repo.commit({".venv/pyvenv.cfg": VENV})

    assert found(repo.path) == ("", "")


def test_a_linked_worktree_uses_its_own_and_else_the_main_checkouts(repo, tmp_path):
    linked = tmp_path / "linked"
    repo.git("worktree", "add", "--detach", linked)
    repo.write({".venv/pyvenv.cfg": VENV, "node_modules/a/index.js": ""})
    (linked / "node_modules").mkdir()

    assert found(linked) == (str(repo.path / ".venv"), str(linked / "node_modules"))


def test_an_activated_environment_is_lent_unless_it_is_only_devfarms(repo, tmp_path, monkeypatch):
    active = tmp_path / "active"
    origin = active / "lib/python3.12/site-packages/app-1.dist-info/direct_url.json"
    origin.parent.mkdir(parents=True)
    (active / "pyvenv.cfg").write_text(VENV)
    monkeypatch.setenv("VIRTUAL_ENV", str(active))
    assert found(repo.path) == (str(active), "")

    monkeypatch.setattr(sys, "prefix", str(active))
    assert found(repo.path) == ("", "")

    origin.write_text(f'{{"url": "{repo.path.as_uri()}"}}')
    assert found(repo.path) == (str(active), "")


def test_a_toolchain_may_not_hold_the_checkout(repo, monkeypatch):
    monkeypatch.setenv("DEVFARM_TOOLCHAINS", f'["{repo.path.parent}"]')
    repo.commit({})
    drafter = Drafter(load_settings(), Repository(repo.path), Choices())

    with pytest.raises(CannotRunError, match="name a narrower folder"):
        drafter.to_write(repo.path / "spec.md", Order())


def test_a_subproject_may_hold_the_only_virtual_environment(repo):
    repo.commit({"docs/requirements.txt": "", "server/pyproject.toml": ""})
    repo.write({"docs/.venv/pyvenv.cfg": VENV, "server/.venv/pyvenv.cfg": VENV})

    assert found(repo.path) == (str(repo.path / "server/.venv"), "")


def lent_files(repo, **project):
    repository = Repository(repo.path)
    return [
        each.path for each in generated_files(repository, repository.head(), Project(**project))
    ]


def test_of_what_git_ignores_only_what_a_build_is_known_to_write_is_lent(repo):
    tracked = ["app/__init__.py", "app/slow.py", "app/fast.c", "tests/test_it.py", "web/version.ts"]
    pyproject = '[tool.hatch.build.hooks.vcs]\nversion-file = "app/_release.py"'
    repo.commit(dict.fromkeys(tracked, "") | {".gitignore": "*", "pyproject.toml": pyproject})
    lent = ["Cargo.lock", "app/_release.py", "app/_version.py", "app/a_pb2.py", "app/fast.abi3.so"]
    lent.append("app/fr.mo")
    others = ["app/local_settings.py", "app/.env", "app/conversion.py", "spec.md", "web/version.js"]
    others += ["app/slow.abi3.so", "app/test_fast.abi3.so", "tests/_version.py", "app/slow.pyc"]
    others += ["build/lib/app/_version.py", "dist/index.js", "app/withheld_pb2.py"]
    repo.write(dict.fromkeys(lent + others, ""))
    (repo.path / "app/version.py").symlink_to("local_settings.py")

    assert lent_files(repo, withheld_patterns=["withheld*"]) == lent


def test_an_extension_is_not_lent_while_its_source_is_unlike_the_commits(repo):
    repo.commit({".gitignore": "*.so\n_version.py", "app/fast.c": ""})
    repo.write({"app/fast.so": "", "app/_version.py": "", "app/fast.c": "int changed;"})

    assert lent_files(repo) == ["app/_version.py"]
