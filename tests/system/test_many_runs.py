from tests.calculator import RIGHT, SPEC, reply
from tests.farm import DIRECT, finish


def test_eight_commands_at_once_share_a_repository_and_a_new_home(private_devfarm, repo):
    devfarm = private_devfarm
    repo.commit({"calculator.md": SPEC})
    devfarm.model.script("coder", reply(RIGHT))

    commands = [devfarm.start("run", "calculator.md", *DIRECT, "--json") for _ in range(8)]
    finished = list(map(finish, commands))

    assert [done.status for done in finished] == [0] * 8, [done.stderr for done in finished]
    assert repo.branches() == sorted({done.json["branch"] for done in finished})
    assert (len(repo.branches()), len(devfarm.model.requests())) == (8, 8)
    assert devfarm.processes() == []
