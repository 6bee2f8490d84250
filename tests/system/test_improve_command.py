"""The harness in force belongs to a whole farm, so these tests have farms of their own."""

import getpass
import json

import pytest

from tests.farm import DIRECT
from tests.improving import DOUBLE, FACT, HELD_OUT, MAGNITUDE, RULE, SEALED, editors, worker


@pytest.fixture
def devfarm(private_devfarm):
    private_devfarm.env["DEVFARM_EDITOR_MODEL"] = "ollama:editor"
    assert private_devfarm("up").status == 0
    return private_devfarm


def test_a_weakness_yields_a_proposal_that_mends_runs_until_it_is_rolled_back(devfarm, repo):
    repo.commit({"size.md": MAGNITUDE, "held/double.md": DOUBLE})
    devfarm.model.script("coder", worker(mended_by=FACT))
    devfarm.model.script("editor", editors(knowledge=FACT))

    def run():
        done = devfarm("run", "size.md", *DIRECT, "--attempts", 1, "--json").json
        return done["outcome"], done["harness_version"]

    assert run() == ("failed", 1)
    options = ("--holdout", "held", "--repeats", 2, "--label", "size.md=Negative numbers work")
    done = devfarm("improve", *options, *DIRECT, "--json")

    found = done.json
    assert (done.status, found["outcome"], found["proposed"]) == (0, "proposal", "composer")
    assert [case["verdict"] for case in found["gates"][0]["cases"]] == ["improved", "held"]
    assert found["confirmation"] == {"confirmed": True, "pairs": 6, "wins": 6, "losses": 0}
    assert repo.branches() == []

    # Neither the checks nor the held-out case got over a wall, though the worker saw the case.
    sent = devfarm("audit", found["run_id"], "--json").json["messages"]
    told = {
        layer: json.dumps([each for each in sent if each["layer"] == layer])
        for layer in ("editor", "optimization", "execution", "verification")
    }
    assert SEALED in told["verification"]
    assert HELD_OUT in told["execution"]
    assert "Negative numbers work" in devfarm.model.requests("editor")[0].text
    assert "return n" in told["editor"]
    for secret in (SEALED, HELD_OUT, "double"):
        assert secret not in told["editor"] + told["optimization"]
    assert "size" not in told["optimization"]

    # A repeat samples alike under every harness, and unlike every other repeat.
    probes = [each["request"] for each in sent if each["method"].endswith("/Execute")]
    asked = devfarm.model.requests("coder")[1:]
    sampling = {
        (probe["repeat"], each.body["options"]["seed"], each.body["options"]["temperature"])
        for probe, each in zip(probes, asked, strict=True)
    }
    assert len(sampling) == len({seed for _, seed, _ in sampling}) == 10
    assert all(temperature > 0 for *_, temperature in sampling)
    assert not any(FACT in each.text for each in asked if "double.py" in each.text)

    assert run() == ("failed", 1)
    assert "harness 2" in devfarm("proposals", "approve", found["run_id"][:6]).stdout
    assert run() == ("passed", 2)
    assert "harness 1" in devfarm("proposals", "rollback").stdout
    assert run() == ("failed", 1)

    card = devfarm("proposals", "show", found["run_id"]).stdout
    for expected in (f"+{RULE}", f"+{FACT}", "| 0/2 | 2/2 |", "` It forgot <b>signs</b>. `"):
        assert expected in card
    assert f"rolled_back by ` {getpass.getuser()} `" in card
    assert len(devfarm("list", "--json").json) == 4
    first, second = devfarm("stats", "--json").json["by_version"]
    assert (first["runs"], first["pass_rate"], first["hints"]) == (3, 0, {"wrong_results": 3})
    assert (second["harness_version"], second["runs"], second["pass_rate"]) == (2, 1, 1)
