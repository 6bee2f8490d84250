"""People on laptops, and a farm over mutual TLS and PostgreSQL."""

import json

import grpc
import pytest

from devfarm.core.errors import RefusedError
from devfarm.core.rpc.identity import PROCESSES
from devfarm.gateway.farm.client import Client
from devfarm.v1 import runs_pb2 as api
from devfarm.v1.environment_pb2 import Environment
from devfarm.v1.run_pb2 import OUTCOME_ERROR
from tests.calculator import PLAN, RIGHT, RUBRIC, SPEC, WRONG, reply, review
from tests.certificates import Certificates, code_of
from tests.cluster import Caller
from tests.farm import DIRECT, wait_for
from tests.improving import DOUBLE, MAGNITUDE, editors, worker
from tests.scripted_model import Hang, ScriptedModel

HEALTH = "/grpc.health.v1.Health/Check"
REFLECTION = "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo"


class Person(Caller):
    def __init__(self, team, name):
        pki = team.certificates
        channel = pki.channel(team.address("reconciler"), "reconciler", pki[name])
        Client.__init__(self, channel, "the farm", is_private=False, person=name)


@pytest.mark.parametrize("server", PROCESSES)
def test_each_server_refuses_the_wrong_certificate_or_none(team, server, tmp_path):
    pki, address = team.certificates, team.address(server)
    method = "RunService/ListRuns" if server == "reconciler" else "LayerService/CheckReadiness"
    method = f"/devfarm.v1.{method}"
    right = ["ada", "mia"] if server == "reconciler" else ["reconciler"]
    wrong = ["reconciler"] if server == "reconciler" else ["ada", "mia"]
    uris = [f"spiffe://devfarm/{who}" for who in ("process/reconciler", "user/ada")]
    denied = [
        *(pki[name] for name in wrong),
        pki.for_any_use(f"layer-for-{server}", "spiffe://devfarm/process/execution"),
        pki.for_any_use(f"nobody-for-{server}"),
        pki.for_any_use(f"both-for-{server}", *uris),
    ]
    unheard = [None, pki["execution"], Certificates(tmp_path)[right[0]]]

    def answers(folders, called=method):
        return {code_of(pki.channel(address, server, each), called) for each in folders}

    assert answers(pki[name] for name in right) == {"OK"}
    for called in (method, HEALTH, REFLECTION):
        assert answers(denied, called) == {"PERMISSION_DENIED"}
    assert answers(unheard) == {"UNAVAILABLE"}
    assert code_of(grpc.insecure_channel(address), method) == "UNAVAILABLE"
    for called, code in ((HEALTH, "OK"), (method, "UNIMPLEMENTED")):
        assert code_of(grpc.insecure_channel(f"{team.hosts[server]}:8081"), called) == code


def test_a_laptop_is_told_what_is_wrong_with_its_certificate(team, repo, tmp_path):
    ada = team.laptop("ada", repo)
    for folder, words in [
        ("", "no DEVFARM_TLS_DIR set"),
        (team.certificates["execution"], "only from people"),
        (Certificates(tmp_path / "other")["ada"], "failed the check of certificates"),
    ]:
        done = ada("list", DEVFARM_TLS_DIR=folder)
        assert (done.status, done.stderr.count("\n")) == (4, 1)
        assert words in done.stderr


def test_a_spec_becomes_a_branch_on_the_laptop_and_every_log_names_the_run(team, repo):
    ada = team.laptop("ada", repo)
    repo.commit({"calculator.md": SPEC})
    team.model.script("planner", PLAN, RUBRIC)
    team.model.script("coder", reply(WRONG), reply(RIGHT))
    team.model.script("reviewer", review(0.9))

    run = ada("run", "calculator.md", "--json").json

    assert (run["outcome"], run["attempts"], run["started_by"]) == ("passed", 2, "ada")
    assert repo.git("show", f"{run['branch']}:calculator.py") == RIGHT
    assert "landlock" in ada("doctor").stdout
    assert "def divide" in ada("diff", run["run_id"]).stdout
    assert ada("audit", run["run_id"], "--json").json["messages"]
    assert ada("verify", "calculator.md", "--branch", run["branch"]).status == 0
    assert ada("merge", run["run_id"]).status == 0
    assert (repo.path / "calculator.py").read_text() == RIGHT
    assert "an Ollama of its own" in ada("models", "pull", "any").stderr
    assert not (ada.home / "store").exists()
    for process in ("reconciler", "planning", "execution", "verification"):
        lines = [json.loads(line) for line in team.log(process).splitlines()]
        assert {each["process"] for each in lines if each.get("run_id") == run["run_id"]} == {
            process
        }
        assert "divide" not in team.log(process)
    assert not any(run["run_id"] in each.text for each in team.model.requests())


def test_a_teammate_reads_a_run_and_neither_changes_it_nor_takes_its_branch(team, repo):
    ada, bob, mia = (team.laptop(name, repo) for name in ("ada", "bob", "mia"))
    repo.commit({"calculator.md": SPEC})
    team.model.script("coder", hang := Hang(), reply(RIGHT))
    run_id = ada("run", "calculator.md", *DIRECT, "--detach").stdout.strip()
    wait_for(hang.reached.is_set)
    assert team.total("reconciler", "devfarm_queue_runs", state="working") == 1
    assert 0 < team.total("reconciler", "devfarm_queue_age_seconds") < 600

    assert "only a maintainer can change a run that ada started" in bob("cancel", run_id).stderr
    assert mia("cancel", run_id).status == 0
    stub = Person(team, "bob")
    for method, request in [
        (stub.api.ResumeRun, api.ResumeRunRequest(run_id=run_id)),
        (stub.api.SettleRun, api.SettleRunRequest(run_id=run_id)),
        (stub.api.RecordDelivery, api.RecordDeliveryRequest(run_id=run_id)),
        (stub.api.DropRuns, api.DropRunsRequest()),
    ]:
        with pytest.raises(RefusedError):
            stub.call(method, request)
    Person(team, "ada").resume(run_id)

    # Bob has a clone at the very path that the run names.
    seen = bob("watch", run_id, "--json").json
    assert (seen["outcome"], seen["started_by"], repo.branches()) == ("passed", "ada", [])
    assert "ada's repository" in bob("merge", run_id).stderr
    assert " ada " in bob("list").stdout
    assert "ada" in ada("show", run_id).stdout
    assert repo.branches() == [seen["branch"]]
    assert mia("gc").status == 0
    assert team.total("reconciler", "devfarm_resumes_total", cause="request") == 1


def test_the_farm_lends_no_folder_and_a_models_name_redirects_no_key(team, repo):
    ada = Person(team, "ada")
    repo.commit({"calculator.md": SPEC})
    team.model.script("coder", reply(RIGHT))

    lent = Environment(node_modules=str(team.certificates["verification"]))
    run = ada.finished(ada.order(repo, environment=lent))
    assert run.outcome == OUTCOME_ERROR
    assert "lends none of its own folders" in run.reason

    with ScriptedModel() as elsewhere:
        heard, name = [], f"{elsewhere.url}/v1/coder"
        elsewhere.route("/", heard.append)
        team.model.script(name, reply(RIGHT))
        ada.finished(ada.order(repo, execution_model=f"openai:{name}"))
    assert heard == []
    assert team.model.requests(name)[0].headers["authorization"] == "Bearer the-farms-key"


def test_only_a_maintainer_approves_a_harness_or_rolls_it_back(team, repo):
    ada, mia = (team.laptop(name, repo) for name in ("ada", "mia"))
    repo.commit({"train/size.md": MAGNITUDE, "held/double.md": DOUBLE})
    team.model.script("coder", worker())
    team.model.script("editor", editors())

    options = ("--cases", "train", "--holdout", "held", "--repeats", 2)
    found = ada("improve", *options, *DIRECT, "--json").json

    assert found["outcome"] == "proposal"
    assert Person(team, "bob").get_run(found["run_id"]).run.started_by == "ada"
    assert team.total("reconciler", "devfarm_proposals_waiting") == 1
    for decision in (("approve", found["run_id"]), ("rollback",)):
        assert "only a maintainer can decide" in ada("proposals", *decision).stderr
        assert mia("proposals", *decision).status == 0
    assert team.total("reconciler", "devfarm_proposals_waiting") == 0
    assert "mia" in ada("proposals", "show", found["run_id"]).stdout
