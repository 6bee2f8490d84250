import secrets
from contextlib import suppress
from pathlib import Path

import pytest

from tests.calculator import RIGHT, SPEC, reply
from tests.farm import DIRECT, finish, wait_for
from tests.scripted_model import Hang

LAUNCHER = "gateway.farm.launcher"


def process_of(farm, name):
    return next((p for p in farm.processes() if f"devfarm.{name}" in p.cmdline()), None)


def found_in(process, secrets):
    """The names of those that are anywhere in its memory, freed or not."""
    found = set()
    with Path(f"/proc/{process.pid}/mem").open("rb", buffering=0) as memory:
        for region in process.memory_maps(grouped=False):
            start, end = (int(each, 16) for each in region.addr.split("-"))
            if region.perms.startswith("rw") and region.rss:
                with suppress(OSError):
                    memory.seek(start)
                    held = memory.read(end - start)
                    found |= {name for name, text in secrets.items() if text.encode() in held}
    return found


@pytest.mark.parametrize("keys_are_in", ["environment", ".env"])
def test_no_process_holds_sealed_text_or_a_key_that_is_not_its_own(
    private_devfarm, repo, keys_are_in
):
    devfarm = private_devfarm
    names = ("OLLAMA_API_KEY", "OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GITHUB_TOKEN")
    keys = {name: secrets.token_hex(16) for name in names}
    sealed = secrets.token_hex(16)
    devfarm.env |= {
        "DEVFARM_VERIFICATION_MODEL": "openai:reviewer",
        "OPENAI_BASE_URL": f"{devfarm.model.url}/v1",
    }
    if keys_are_in == "environment":
        devfarm.env |= keys
    else:
        devfarm.home.mkdir()
        (devfarm.home / ".env").write_text("".join(f"{k}={v}\n" for k, v in keys.items()))
    repo.commit({"calculator.md": f"{SPEC}\n```pycon\n>>> len('{sealed}')\n32\n```\n"})
    devfarm.model.script("coder", Hang(reply(RIGHT)), held := Hang(reply(RIGHT)))
    command = devfarm.start("run", "calculator.md", "--plan", "direct")
    # One that is started again is forked long after the spec was read.
    wait_for(lambda: devfarm.model.requests("coder"))
    process_of(devfarm, "execution").kill()
    wait_for(held.reached.is_set)

    holdings = {
        name: found_in(process_of(devfarm, name), keys | {"sealed": sealed})
        for name in (LAUNCHER, "reconciler", "planning", "execution", "verification")
    }
    command.terminate()
    finish(command)

    assert holdings.pop("verification") <= {"sealed", "OPENAI_API_KEY"}
    assert holdings == {
        LAUNCHER: set(),
        "reconciler": {"sealed"},
        "planning": set(),
        "execution": {"OLLAMA_API_KEY"},
    }


def test_a_run_survives_the_death_of_the_launcher(private_devfarm, repo):
    devfarm = private_devfarm
    repo.commit({"calculator.md": SPEC})
    devfarm.model.script("coder", held := Hang(reply(RIGHT)), reply(RIGHT))
    command = devfarm.start("run", "calculator.md", *DIRECT)
    wait_for(held.reached.is_set)

    for process in [process_of(devfarm, name) for name in (LAUNCHER, "execution")]:
        process.kill()

    assert finish(command).status == 0
    wait_for(lambda: devfarm.processes() == [])
