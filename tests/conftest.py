import os
import runpy
import signal
from contextlib import suppress

import psutil
import pytest

from tests.farm import ROOT, Farm, Repo
from tests.scripted_model import ScriptedModel

# A shell's background job ignores Ctrl-C, and so would every command that a test interrupts.
signal.signal(signal.SIGINT, signal.default_int_handler)
os.environ["PYTHONPATH"] = str(ROOT / "tests/site")
runpy.run_path(ROOT / "tests/site/sitecustomize.py")


@pytest.fixture
def repo(tmp_path):
    return Repo(tmp_path / "repo")


@pytest.fixture(scope="session")
def _farm_that_is_up(tmp_path_factory):
    with ScriptedModel() as model:
        farm = Farm(tmp_path_factory.mktemp("home"), model)
        started = farm("up")
        assert started.status == 0, started.stderr
        yield farm
        farm("down")


@pytest.fixture
def devfarm(_farm_that_is_up, repo):
    """The command, in `repo`, with a farm that tests share since starting one takes seconds."""
    farm = Farm(_farm_that_is_up.home, _farm_that_is_up.model)
    farm.model.forget()
    farm.folder = repo.path
    return farm


@pytest.fixture
def private_devfarm(tmp_path, repo):
    """The command, in `repo`, with a new home and no farm that is up."""
    with ScriptedModel() as model:
        farm = Farm(tmp_path / "home", model)
        farm.folder = repo.path
        yield farm
        for process in farm.processes():
            with suppress(psutil.NoSuchProcess):
                process.kill()
