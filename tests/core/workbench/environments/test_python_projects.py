import pytest

from devfarm.core.trees import Trees
from devfarm.core.trees.git import Git
from devfarm.core.workbench.environments.manifests import Manifests
from devfarm.core.workbench.environments.python_projects import PythonProjects
from tests.packages import make_venv

PLUGIN = '[project]\nname = "app"\n[project.entry-points.pytest11]\napp = "app_plugin"\n'
LOOK_UP = "import importlib.metadata as m; print(m.entry_points(group='app.kinds')['a'].load())"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("pyproject.toml", '[tool.setuptools]\npackage-dir = {"" = "lib"}'),
        ("pyproject.toml", '[tool.setuptools.packages.find]\nwhere = ["lib", "../.."]'),
        ("pyproject.toml", '[tool.hatch.build.targets.wheel]\npackages = ["lib/app"]'),
        ("pyproject.toml", '[tool.poetry]\npackages = [{include = "app", from = "lib"}]'),
        ("pyproject.toml", '[tool.pdm.build]\npackage-dir = "lib"'),
        ("setup.cfg", "[options]\npackage_dir =\n    = lib\n"),
        ("setup.py", "WHERE = {'': 'lib/'}\nsetup(package_dir=WHERE, version=read())"),
        ("setup.py", "setuptools.setup(package_dir={'app': 'lib/app'})"),
    ],
)
def test_the_import_root_is_the_one_that_the_build_names(repo, name, text):
    commit = repo.commit({f"sub/{name}": text})

    _, project = PythonProjects(Manifests(Trees(Git(repo.path)), commit)).all

    assert project.roots == ["sub/lib"]


def python(code, folder="."):
    return f'cd {folder}; python -c "{code}"'


def test_subprojects_can_be_imported_and_the_working_folders_comes_first(layer, repo):
    files = {"setup.py": "setup(package_dir={'renamed': 'code'})", "code/__init__.py": ""}
    for folder in ("packages/a", "packages/b", "examples/c"):
        name = folder[-1]
        files[f"{folder}/pyproject.toml"] = f'[project]\nname = "{name}"'
        files |= {f"{folder}/src/{module}.py": f"OF = '{name}'" for module in (name, "same")}
    repo.commit(files)
    as_probe = "python -I -c 'import devfarm_probe.imports as i; i.enter_tree(); import a, same; "
    expected = {
        python("import a, b, renamed"): "",
        python("import c"): None,
        python("import a, same; print(same.OF)", "packages/b"): "b",
        python("import c, same; print(same.OF)", "examples/c"): "c",
        f"cd packages/b; {as_probe}print(same.OF)'": "b",
    }

    assert dict(zip(expected, layer.outputs(*expected), strict=True)) == expected


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("pyproject.toml", '[project]\nname="app"\nentry-points={"app.kinds"={a="kinds:A"}}'),
        ("setup.cfg", "[metadata]\nname=app\n[options.entry_points]\napp.kinds =\n  a = kinds:A"),
        ("setup.py", "setup(name='app', entry_points={'app.kinds': ['a = kinds:A']})"),
    ],
)
def test_the_projects_entry_points_can_be_looked_up(layer, repo, tmp_path, name, text):
    repo.commit({f"sub/{name}": text, "sub/kinds.py": "A = 'found'"})
    make_venv(tmp_path / "venv")

    assert layer.outputs(python(LOOK_UP), virtual_environment=str(tmp_path / "venv")) == ["found"]


def test_pytest_loads_the_bases_plugin_and_none_that_a_patch_brings(layer, repo):
    repo.commit({"pyproject.toml": PLUGIN, "app_plugin.py": "print('loaded app')"})

    async def work(bench, request):
        files = {"pyproject.toml": f'{PLUGIN}new = "new"', "new.py": "print('loaded new')"}
        changes = {path: bench.trees.store(text.encode()) for path, text in files.items()}
        async with bench.checkout(bench.trees.changed(request.tree_id, changes)) as checkout:
            return (await checkout.run_shell("pytest -s | grep loaded")).stdout

    assert layer.at_workbench(work) == b"loaded app\n"
