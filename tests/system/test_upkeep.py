import re
import signal
import stat

from tests.calculator import RIGHT, SPEC, reply
from tests.farm import DIRECT, finish, wait_for
from tests.scripted_model import Hang, Status


def test_a_detached_run_is_delivered_once_by_the_next_command_to_look(devfarm, repo):
    repo.commit({"calculator.md": SPEC})
    devfarm.model.script("coder", held := Hang(reply(RIGHT)))

    run_id = devfarm("run", "calculator.md", *DIRECT, "--detach").stdout.strip()
    wait_for(held.reached.is_set)
    held.release()

    branch = devfarm("watch", run_id, "--json").json["branch"]
    assert repo.branches() == [branch]
    repo.git("branch", "--delete", "--force", branch)
    assert devfarm("show", run_id).status == 0
    assert repo.branches() == []


def test_list_makes_the_branches_that_it_names_and_says_which_it_cannot(devfarm, repo):
    repo.commit({"calculator.md": SPEC})
    devfarm.model.script("coder", reply(RIGHT))
    repo.git("branch", "agent")  # no agent/... can be made beside it
    run_id = devfarm("run", "calculator.md", *DIRECT, "--detach").stdout.strip()
    devfarm("watch", run_id)

    blocked = devfarm("list", "--limit", 1)
    repo.git("branch", "--delete", "agent")
    (listed,) = devfarm("list", "--limit", 1, "--json").json

    assert blocked.status == 0
    assert f"run {run_id}: could not make agent/" in blocked.stderr
    assert repo.branches() == [listed["branch"]]


def test_a_spec_that_the_farm_refuses_is_named_and_leaves_no_other_running(devfarm, repo):
    repo.commit({"calculator.md": SPEC, "sealed.md": SPEC[SPEC.index("## Acceptance") :]})
    devfarm.model.script("coder", Hang())

    refused = devfarm("run", "calculator.md", "sealed.md", *DIRECT, "--detach")

    assert refused.status == 2
    assert "sealed.md: the whole spec is sealed" in refused.stderr
    assert devfarm("list", "--limit", 1, "--json").json[0]["outcome"] == "error"


def test_ctrl_c_tells_the_runs_that_have_ended_from_those_that_go_on(devfarm, repo):
    repo.commit({"one.md": SPEC, "two.md": SPEC})
    devfarm.model.script("coder", held := Hang(), reply(RIGHT))
    command = devfarm.start("run", "one.md", "two.md", *DIRECT)
    wait_for(held.reached.is_set)
    ended = next(line for line in command.stderr if "checks passed" in line)[:12]
    devfarm("watch", ended)

    command.send_signal(signal.SIGINT)
    said = finish(command).stderr

    assert f"Run {ended} has ended" in said
    (running,) = re.findall(r"Run (\w+) is still running", said)
    assert devfarm("cancel", running).status == 0


def test_watching_ends_when_the_farm_is_taken_down_and_says_how_to_go_on(private_devfarm, repo):
    devfarm = private_devfarm
    repo.commit({"calculator.md": SPEC})
    devfarm.model.script("coder", Hang())
    run_id = devfarm("run", "calculator.md", *DIRECT, "--detach").stdout.strip()
    watching = devfarm.start("watch", run_id)
    watching.stderr.readline()

    devfarm("down")

    watched = finish(watching)
    assert watched.status == 4
    assert "the farm was stopped; its runs go on after `devfarm up`" in watched.stderr


def test_an_interrupted_run_says_how_to_go_on_and_no_key_is_ever_written(private_devfarm, repo):
    devfarm, key = private_devfarm, "sk-test-0123456789abcdef"
    devfarm.env |= {
        "DEVFARM_EXECUTION_MODEL": "openai:coder",
        "OPENAI_BASE_URL": f"{devfarm.model.url}/v1",
        "OPENAI_API_KEY": key,
    }
    repo.commit({"calculator.md": SPEC})
    devfarm.model.script(
        "coder", Status(503, f"{key} is busy"), held := Hang(), Status(400, f"{key} is unknown")
    )
    command = devfarm.start("run", "calculator.md", *DIRECT)
    wait_for(held.reached.is_set)

    command.send_signal(signal.SIGINT)
    interrupted = finish(command)
    run_id = interrupted.stderr.partition("go on with `devfarm resume ")[2][:12]
    resumed = devfarm("resume", run_id)

    assert (interrupted.status, resumed.status) == (130, 4)
    assert "is unknown" in resumed.stderr
    assert key not in interrupted.stderr + resumed.stderr
    files = [path for path in devfarm.home.rglob("*") if path.is_file()]
    assert [path for path in files if key.encode() in path.read_bytes()] == []
    assert stat.S_IMODE(devfarm.home.stat().st_mode) == 0o700
    assert devfarm("gc", "--days", 0).stdout == "Dropped 1 run.\n"
