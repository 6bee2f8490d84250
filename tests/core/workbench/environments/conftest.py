import pytest

from tests.layer import LocalLayer


@pytest.fixture
def layer(repo, tmp_path, monkeypatch):
    monkeypatch.setenv("DEVFARM_HOME", str(tmp_path / "home"))
    return LocalLayer(repo)


@pytest.fixture(params=["bubblewrap", "landlock"])
def each_back_end(request, layer):
    layer.change_settings(sandbox=request.param)
