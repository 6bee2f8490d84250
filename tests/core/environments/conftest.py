import os

import pytest

from tests.layer import LocalLayer
from tests.packages import Index


@pytest.fixture
def layer(repo, tmp_path, monkeypatch):
    monkeypatch.setenv("DEVFARM_HOME", str(tmp_path / "home"))
    return LocalLayer(repo)


@pytest.fixture(params=["bubblewrap", "landlock"])
def each_back_end(request, layer):
    layer.layer.settings.sandbox = request.param


@pytest.fixture
def index(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.upper().startswith(("PIP_", "NPM_"))]:
        monkeypatch.delenv(name)
    with Index(tmp_path) as server:
        for name, value in server.users_settings().items():
            monkeypatch.setenv(name, value)
        yield server
        server.shutdown()
