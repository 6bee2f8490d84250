"""With a farm that is up, the command leaves the parsing of one spec to it."""

import pytest

from tests.calculator import RIGHT, SPEC, reply
from tests.farm import DIRECT

COMMANDS = [("run", "--review", "off"), ("verify", "--branch", "work", "--review", "off")]
SLOW_TO_LOAD = {"rich", "jinja2", "tomlkit", "httpx", "markdown_it", "devfarm.core.workbench"}


def with_a_branch(repo, spec):
    repo.commit({"spec.md": spec})
    repo.git("switch", "--create", "work")
    repo.commit({"calculator.py": RIGHT})
    repo.git("switch", "main")


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("spec", ["", SPEC.encode("utf-16-le"), SPEC.encode("utf-16")])
def test_a_bad_spec_is_refused_alike_with_a_farm_and_without(
    devfarm, private_devfarm, repo, command, spec
):
    with_a_branch(repo, spec)
    before = devfarm("list", "--json").json

    refused = devfarm(*command, "spec.md")

    assert (refused.status, refused.stderr[:18]) == (2, "devfarm: spec.md: ")
    assert refused == private_devfarm(*command, "spec.md")
    assert devfarm("list", "--json").json == before


@pytest.mark.parametrize("beside", [{"notes.txt": "uncommitted"}, {"devfarm.toml": "no = 1"}])
def test_a_bad_spec_is_named_before_anything_else(devfarm, repo, beside):
    repo.commit({"spec.md": ""})
    repo.write(beside)

    refused = devfarm("run", "spec.md", *DIRECT)

    assert refused.stderr == "devfarm: spec.md: line 1: the spec is empty; describe what to build\n"


@pytest.mark.parametrize(
    ("command", "most_git"), [(("run", *DIRECT), 20), (COMMANDS[1], 12)], ids=["run", "verify"]
)
def test_a_plain_command_loads_little_and_asks_git_little(
    devfarm, repo, tmp_path, command, most_git
):
    with_a_branch(repo, SPEC)
    devfarm.model.script("coder", reply(RIGHT))
    trace = tmp_path / "trace"
    watched = {"PYTHONPROFILEIMPORTTIME": "1", "GIT_TRACE": str(trace)}

    done = devfarm(*command, "spec.md", **watched, FORCE_COLOR="", TTY_COMPATIBLE="")

    loaded = {line.rpartition("| ")[2].strip() for line in done.stderr.splitlines()}
    assert (done.status, "grpc" in loaded) == (0, True)
    assert not loaded & SLOW_TO_LOAD
    assert 0 < trace.read_text().count("built-in") - trace.read_text().count("pack-") <= most_git
