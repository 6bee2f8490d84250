from contextlib import ExitStack

import pytest

from tests.postgres import Postgres
from tests.scripted_model import ScriptedModel
from tests.system.control_plane import ControlPlane
from tests.system.team import Team


@pytest.fixture(scope="module")
def control_plane(tmp_path_factory):
    plane = ControlPlane(tmp_path_factory.mktemp("kubernetes"))
    with ExitStack() as stack:
        stack.callback(plane.stop)
        plane.start()
        yield plane


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    with ScriptedModel() as model, Postgres() as postgres, ExitStack() as stack:
        farm = Team(tmp_path_factory.mktemp("team"), model, postgres)
        stack.callback(farm.stop)
        farm.start()
        yield farm
