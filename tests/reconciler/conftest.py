import json

import pytest

from tests.calculator import RIGHT, reply
from tests.cluster import Caller, Cluster
from tests.scripted_model import ScriptedModel

# A dollar for each thousand tokens.
PRICES = {"ollama:dear": {"input": 1000, "output": 1000}}


@pytest.fixture(scope="session")
def _cluster(tmp_path_factory):
    with ScriptedModel() as model:
        env = {
            "DEVFARM_PRICES": json.dumps(PRICES),
            "OPENAI_BASE_URL": f"{model.url}/v1",
            "DEVFARM_CALLS_PER_MODEL": "1",
            "DEVFARM_WORKING_RUNS": "2",
            "DEVFARM_CHECK_SECONDS": "9999",
        }
        with Cluster(tmp_path_factory.mktemp("cluster"), model, **env) as cluster:
            yield cluster, cluster.reconciler()


@pytest.fixture
def cluster(_cluster, repo):
    """Layers that tests share, with a coder that is right. A test's own reconcilers end with it."""
    cluster, _ = _cluster
    cluster.model.forget()
    cluster.model.script("coder", reply(RIGHT))
    repo.commit({"README.md": "A calculator.\n"})
    shared = len(cluster.servers)
    yield cluster
    for server in cluster.servers[shared:]:
        server.kill()


@pytest.fixture
def caller(cluster, _cluster):
    """Of a reconciler that tests share, which allows one call for each model."""
    caller = Caller(_cluster[1].address)
    yield caller
    # What a failed test leaves would hold up the next.
    for run in caller.runs():
        if not run.outcome:
            caller.cancel(run.run_id)
