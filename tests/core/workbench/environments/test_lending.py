import json
import shutil

import pytest

from devfarm.core.errors import CannotRunError, InputError
from devfarm.gateway.orders.local_environment import local_environment
from tests.layer import LocalLayer
from tests.packages import make_venv, wheel

PYPROJECT = '[project]\nname = "My.App"\nversion = "3.1"\ndependencies = ["greet"]\n'
ANSWER = "the answer is 42"


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("a long name with spaces")
    greet = {"greet/__init__.py": "def main():\n    print('hello')\n", "tests/test_it.py": ANSWER}
    copy = {"app/__init__.py": "WHERE = 'installed'", "app/old.py": "", "app/test_app.py": ANSWER}
    make_venv(
        folder / "venv",
        wheel(folder, "greet", greet, scripts=["greet = greet:main"], requires=['x; extra == "x"']),
        wheel(folder, "my_app", copy, version="3.0", scripts=["app = app:main"]),
        wheel(folder, "other_name", {"tool/__init__.py": "", "tool/old.py": ""}),
        wheel(folder, "linked", {"__editable___linked_finder.py": ""}),
        wheel(folder, "linked_of_old", {"linked.pth": ""}),
    )
    return folder / "venv"


@pytest.fixture
def venv(installed, repo):
    """In the checkout, with a copy of the project and an editable link to it."""
    files = {"app/__init__.py": "WHERE = 'tree'", "src/tool/__init__.py": ""}
    repo.commit(files | {"pyproject.toml": PYPROJECT})
    repo.write({"spec.md": ANSWER, ".env": ANSWER, "uncommitted.py": ""})
    repo.write({"app/__init__.py": "WHERE = 'checkout'"})
    folder = shutil.copytree(installed, repo.path / ".venv", symlinks=True)
    site = next(folder.glob("lib/*/site-packages"))
    for name in ("linked.pth", "easy-install.pth", "app.egg-link"):
        (site / name).write_text(f"{repo.path}\n")
    origin = {"url": repo.path.as_uri(), "dir_info": {"editable": True}}
    (site / "linked-1.0.dist-info/direct_url.json").write_text(json.dumps(origin))
    (site / "by_hand").symlink_to(repo.path)
    return str(folder)


@pytest.fixture
def node_modules(repo):
    project = {"name": "app", "workspaces": ["packages/*"], "dependencies": {"greet": "1"}}
    repo.commit(
        {
            "package.json": json.dumps(project),
            "packages/core/package.json": '{"name": "@app/core"}',
            "packages/core/index.js": "module.exports = 'tree'",
        }
    )
    store = "node_modules/.pnpm/greet@1/node_modules"
    repo.write(
        {
            "spec.md": ANSWER,
            "packages/core/index.js": "module.exports = 'checkout'",
            f"{store}/greet/index.js": "module.exports = require('word')",
            f"{store}/greet/cli.js": "#!/usr/bin/env node\nconsole.log(require('word'))",
            f"{store}/word/index.js": "module.exports = 'hello'",
            f"{store}/app/index.js": f"// {ANSWER}",
            "node_modules/app/index.js": f"// {ANSWER}",
            "node_modules/.cache/compiled-test.js": f"// {ANSWER}",
        }
    )
    (repo.path / store / "greet/cli.js").chmod(0o755)
    links = {
        "greet": ".pnpm/greet@1/node_modules/greet",
        ".bin/greet": "../greet/cli.js",
        "@app/core": "../../packages/core",
        "linked": "..",
    }
    for name, target in links.items():
        (repo.path / "node_modules" / name).parent.mkdir(exist_ok=True)
        (repo.path / "node_modules" / name).symlink_to(target)
    return str(repo.path / "node_modules")


def python(code):
    return f'python -c "{code}"'


@pytest.mark.usefixtures("each_back_end")
def test_imports_find_third_parties_and_the_tree_and_never_the_checkout(layer, venv, repo):
    expected = {
        python("import greet; greet.main()"): "hello",
        "greet": "hello",
        python("import app; print(app.WHERE)"): "tree",
        python("import importlib.metadata as m; print(m.version('my-app'))"): "3.0",
        "pytest --version | cut -c-6": "pytest",
        "cd .. && " + python("import app; print(app.WHERE)"): "tree",
        "rm -r src && " + python("import tool"): None,
        python("import uncommitted"): None,
        python("import __editable___linked_finder"): None,
        python("import grpc"): None,
        "command -v app": None,
        f"cat {repo.path}/spec.md": None,
        f"cat {repo.path}/.env": None,
        f"ls {venv}": None,
        f'grep -rlsE "{ANSWER}|{repo.path}" "$(dirname "$(command -v greet)")/.." | wc -l': "0",
        python("import greet; open(greet.__file__, 'a')"): None,
    }

    assert (
        dict(zip(expected, layer.outputs(*expected, virtual_environment=venv), strict=True))
        == expected
    )


@pytest.mark.usefixtures("each_back_end")
def test_node_finds_third_parties_and_the_trees_workspaces(layer, node_modules, repo):
    expected = {
        """node -p 'require("greet")'""": "hello",
        "greet": "hello",
        """node -p 'require("@app/core")'""": "tree",
        """node -p 'require("app")'""": None,
        "ls node_modules/linked": None,
        f'grep -rls "{ANSWER}" "$(readlink node_modules/.bin)/.." | wc -l': "0",
        f"cat {repo.path}/spec.md": None,
        "echo >> node_modules/greet/index.js": None,
        "mkdir node_modules/.cache": "",
    }

    assert (
        dict(zip(expected, layer.outputs(*expected, node_modules=node_modules), strict=True))
        == expected
    )


def test_a_copy_of_the_project_is_there_only_for_the_package_that_needs_it(
    layer, node_modules, repo
):
    store = "node_modules/.pnpm/greet@1/node_modules"
    repo.write(
        {
            f"{store}/greet/package.json": '{"dependencies": {"app": "1"}}',
            f"{store}/greet/index.js": "module.exports = require('app')",
            f"{store}/app/index.js": "module.exports = 'released'",
            f"{store}/app/test/app.js": "",
        }
    )
    commands = ["""node -p 'require("greet")'""", """node -p 'require("app")'"""]

    assert layer.outputs(*commands, f"ls {store}/app", node_modules=node_modules) == [
        "released",
        None,
        "index.js",
    ]


def test_subprojects_have_their_own_node_modules_and_the_trees_linked_folders(layer, repo):
    repo.commit(
        {
            "web/package.json": '{"dependencies": {"word": "1", "shared": "file:../lib"}}',
            "api/package.json": '{"dependencies": {"word": "2"}}',
            "bare/package.json": '{"dependencies": {"word": "3"}}',
            "lib/package.json": '{"private": true}',
            "lib/index.js": "module.exports = 'tree'",
        }
    )
    repo.write({f"{f}/node_modules/word/index.js": f"exports.of = '{f}'" for f in ("web", "api")})
    lent = {"more_node_modules": local_environment(repo.path).more_node_modules}
    commands = [f"""cd {each}; node -p 'require("word").of'""" for each in ("web", "api", "bare")]

    outputs = layer.outputs(*commands, """cd web; node -p 'require("shared")'""", **lent)

    assert outputs == ["web", "api", None, "tree"]
    assert layer.prepare(**lent).unmet_manifests == ["bare/package.json"]


def test_a_link_named_node_modules_in_the_tree_is_not_written_through(
    layer, node_modules, tmp_path
):
    (tmp_path / "elsewhere").mkdir()
    lent = shutil.move(node_modules, tmp_path / "node_modules")
    (layer.repo.path / "node_modules").symlink_to(tmp_path / "elsewhere")
    layer.repo.commit({})

    assert layer.outputs("greet", node_modules=str(lent)) == ["hello"]
    assert list((tmp_path / "elsewhere").iterdir()) == []


def test_a_changed_environment_is_lent_anew_and_has_another_identity(layer, venv, repo):
    async def identity(bench, _):
        return bench.runtime.identity

    first = layer.at_workbench(identity, virtual_environment=venv)
    assert layer.at_workbench(identity, virtual_environment=venv) == first
    module = next(repo.path.glob(".venv/lib/*/site-packages/greet/__init__.py"))
    module.unlink()
    module.write_text("def main():\n    print('goodbye')\n")

    assert layer.at_workbench(identity, virtual_environment=venv) != first
    assert layer.outputs("greet", virtual_environment=venv) == ["goodbye"]


def test_only_the_planned_packages_that_are_not_there_are_lacking(layer, venv):
    wanted = ["Greet", "greet>=1", "greet>=2", "greet[x]", "absent"]

    prepared = layer.prepare(virtual_environment=venv, packages={"python": wanted, "node": ["a@1"]})

    assert prepared.lacking.python == ["greet>=2", "greet[x]", "absent"]
    assert prepared.lacking.node == ["a@1"]
    assert prepared.unmet_manifests == []
    assert venv in prepared.description


def test_an_environment_whose_python_is_gone_is_an_error(layer, repo):
    repo.commit({})
    repo.write({".venv/pyvenv.cfg": "home = /gone/bin\nversion_info = 3.12.1\n"})

    with pytest.raises(CannotRunError, match=r"the Python 3\.12 of .* is gone"):
        layer.prepare(virtual_environment=str(repo.path / ".venv"))


@pytest.mark.parametrize("field", ["virtual_environment", "node_modules"])
@pytest.mark.usefixtures("layer")
def test_a_farm_that_the_gateway_did_not_start_lends_nothing(repo, venv, field):
    with pytest.raises(InputError, match="lends none of its own folders"):
        LocalLayer(repo, is_local=False).outputs("true", **{field: venv})
