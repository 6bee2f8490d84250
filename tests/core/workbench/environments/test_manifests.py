import shlex

import pytest

from devfarm.core.trees import Trees
from devfarm.core.trees.git import Git
from devfarm.core.workbench.environments.manifests import Manifests
from devfarm.core.workbench.environments.python_projects import PythonProjects
from devfarm.core.workbench.environments.requirements import python_installs

PYPROJECT = """\
[project]
name = "app"
dependencies = ["a>=1"]
[project.optional-dependencies]
test = ["b", "App[fast]"]
fast = ["c", "app[test]"]
docs = ["not-this"]
[dependency-groups]
Dev = ["d", {include-group = "types"}]
types = ["e", {include-group = "dev"}]
"""
BUILT = [".[test,tests,testing,dev,develop,development,lint]"]


def manifests(repo, files):
    return Manifests(Trees(Git(repo.path)), repo.commit(files))


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"pyproject.toml": PYPROJECT}, {"pyproject.toml": ["a>=1", "b", "d", "c", "e"]}),
        ({"pyproject.toml": '\ufeff[project]\r\ndependencies=["a"]'}, {"pyproject.toml": ["a"]}),
        ({"pyproject.toml": '[project]\ndynamic = ["dependencies"]'}, {"pyproject.toml": BUILT}),
        (
            {
                "a/pyproject.toml": '[project]\nname = "a"\ndependencies = ["b", "c"]',
                "b/pyproject.toml": '[project]\nname = "b"',
                "examples/pyproject.toml": '[project]\ndependencies = ["not-this"]',
            },
            {"a/pyproject.toml": ["c"]},
        ),
        ({"setup.py": "setup(install_requires=read())"}, {"setup.py": BUILT}),
        (
            {"dev-requirements.txt": "a"},
            {"dev-requirements.txt": ["--requirement", "./dev-requirements.txt"]},
        ),
        ({"pyproject.toml": "project = 1", "requirements.txt": "# none\n", "setup.py": ""}, {}),
        ({"pyproject.toml": "[broken", "docs/requirements.txt": "a"}, {}),
    ],
)
def test_what_running_and_testing_need_is_installed(repo, files, expected):
    found = manifests(repo, files)

    installs = python_installs(found, PythonProjects(found))

    assert {", ".join(i.manifests): shlex.split(i.command)[2:] for i in installs} == expected


def test_the_files_that_a_manifest_or_the_command_names_decide_the_packages_too(repo):
    files = {"requirements.txt": "-r deps/more.in", "deps/more.in": "-c ../pins", "pins": "a==1"}
    files |= {"install.sh": ""}

    deciding = manifests(repo, files | {"app.py": ""}).deciding_files("sh ./install.sh")

    assert deciding.keys() == files.keys()
