"""A run's work can be had whole, whatever became of the run and of the repository."""

import os
import shutil
import subprocess

from tests.calculator import RIGHT, SPEC, plan, reply, task
from tests.farm import DIRECT, Repo, wait_for
from tests.scripted_model import Hang

SHOP = """\
`prices.py` has `price(name)`: an apple costs 3. `basket.py` has `total(names)`.

## Acceptance

```pycon
>>> from basket import total
>>> total(["apple"] * 4)
12
```
"""
SHOP_PLAN = plan(task("prices.py"), task("basket.py"))
PRICES = "def price(name):\n    return 3\n"
BASKET = "def total(names):\n    return {}\n"


def amend_and_prune(repo, files):
    base = repo.git("rev-parse", "HEAD").strip()
    repo.write(files)
    repo.git("add", "--all")
    repo.git("commit", "--quiet", "--amend", "--message", "Amended")
    repo.git("reflog", "expire", "--expire=now", "--all")
    repo.git("gc", "--quiet", "--prune=now")
    assert base not in repo.git("cat-file", "--batch-all-objects", "--batch-check")


def apply_diff(devfarm, repo, run_id):
    """Returns the patch, and leaves it in the index."""
    command = [devfarm.command, "diff", run_id]
    patch = subprocess.run(command, env=devfarm.env, cwd="/", capture_output=True, check=True)
    subprocess.run(["git", "apply", "--index"], cwd=repo.path, input=patch.stdout, check=True)
    return patch.stdout


def test_a_failed_runs_work_outlives_its_base(devfarm, repo):
    repo.commit({"shop.md": SHOP})
    devfarm.model.script("planner", SHOP_PLAN)
    baskets = (reply(BASKET.format(n), "basket.py") for n in (1, 2))
    devfarm.model.script("coder", reply(PRICES, "prices.py"), *baskets)
    run = devfarm("run", "shop.md", "--review", "off", "--attempts", 2, "--json").json
    run_id = run["run_id"]
    assert (run["outcome"], repo.branches()) == ("failed", [])
    assert f"devfarm branch {run_id}" in devfarm("merge", run_id, "--unverified").stderr
    amend_and_prune(repo, {"notes.txt": "Later.\n"})
    before = repo.checkout()

    made = devfarm("branch", run_id, "--json")

    name = made.json["branch"]
    assert (repo.branches(), name.endswith("-unverified")) == ([name], True)
    assert "starts at HEAD" in made.stderr
    assert repo.checkout() == before
    assert repo.git("show", f"{name}:basket.py") == BASKET.format(2)
    assert repo.git("rev-list", "--count", f"main..{name}") == "3\n", "two tasks and their repair"
    assert apply_diff(devfarm, repo, run_id).count(b"diff --git") == 2, "each file once"
    assert repo.git("diff", "--cached", name) == ""

    assert devfarm("branch", run_id, "--json").json == made.json
    repo.git("reset", "--quiet", "--hard")
    repo.git("switch", "--quiet", name)
    mine = repo.commit({"mine.txt": ""})
    repo.git("switch", "--quiet", "main")
    refused = devfarm("branch", run_id)
    assert (refused.status, "holds other work" in refused.stderr) == (2, True)
    assert repo.git("rev-parse", name).strip() == mine


def test_a_cancelled_run_has_its_finished_task_and_a_patch_that_was_refused(devfarm, repo):
    repo.commit({"shop.md": SHOP, "devfarm.toml": 'withheld = ["rates.py"]', "rates.py": "A = 1\n"})
    devfarm.model.script("planner", SHOP_PLAN)
    clashing = reply(BASKET.format(12), "basket.py") + reply("B = 2\n", "rates.py")
    first, last = Hang(reply(PRICES, "prices.py")), Hang()
    devfarm.model.script("coder", first, clashing, last)
    run_id = devfarm("run", "shop.md", "--review", "off", "--detach").stdout.strip()
    refused = devfarm("branch", run_id)
    assert (refused.status, "has no patch" in refused.stderr) == (2, True)
    first.release()
    wait_for(last.reached.is_set)
    assert devfarm("cancel", run_id, "--json").json["cancelled"] is True

    apply_diff(devfarm, repo, run_id)

    assert repo.git("status", "--short") == "A  basket.py\nA  prices.py\nM  rates.py\n"
    assert repo.git("diff", "--cached", devfarm("branch", run_id, "--json").json["branch"]) == ""


def test_binaries_modes_links_and_other_encodings_come_through(devfarm, repo):
    latin = os.fsdecode(b"caf\xe9.txt")
    old = {"run.sh": "true\n", latin: b"\xe9t\xe9\r\n", "old.bin": bytes(range(256)), "link": ""}
    repo.commit({"calculator.md": SPEC, "folder": "A file.\n", **old})
    repo.git("switch", "--quiet", "--create", "theirs")
    (repo.path / "run.sh").chmod(0o755)
    repo.write({"link": None, "folder": None, "old.bin": None})
    (repo.path / "link").symlink_to("run.sh")
    new = {latin: b"\xe0 \r\n\xff", "folder/new.bin": os.urandom(999), "moved.bin": old["old.bin"]}
    repo.commit({"calculator.py": RIGHT, **new})
    repo.git("switch", "--quiet", "main")
    verify = ("verify", "calculator.md", "--branch", "theirs", "--review", "off", "--json")
    run_id = devfarm(*verify).json["run_id"]

    name = devfarm("branch", run_id, "--json").json["branch"]
    apply_diff(devfarm, repo, run_id)

    assert not name.endswith("-unverified")
    trees = repo.git("rev-parse", "theirs^{tree}", f"{name}^{{tree}}") + repo.git("write-tree")
    assert len(set(trees.split())) == 1


def test_a_branch_is_delivered_where_the_repository_has_moved(devfarm, repo, tmp_path):
    repo.commit({"calculator.md": SPEC})
    devfarm.model.script("coder", reply(RIGHT))
    run_id = devfarm("run", "calculator.md", *DIRECT, "--detach").stdout.strip()
    repo.path = shutil.move(repo.path, tmp_path / "moved")
    other = Repo(tmp_path / "other")
    other.commit({"other.txt": ""})

    elsewhere = devfarm("watch", run_id, "--json", cwd=other.path)

    assert (elsewhere.status, elsewhere.json["branch"]) == (0, None)
    assert f"no longer at {tmp_path / 'repo'}" in elsewhere.stderr
    assert devfarm("branch", run_id, cwd=other.path).status == 2
    assert other.branches() == []

    name = devfarm("watch", run_id, "--json", cwd=repo.path).json["branch"]
    tip = repo.git("rev-parse", name).strip()
    repo.git("branch", "--force", name, "main")
    remade = devfarm("branch", run_id, "--repo", repo.path, "--json", cwd=other.path).json
    assert (remade["branch"], remade["commit"]) == (name, tip)
    assert devfarm("merge", run_id, cwd=repo.path).status == 0


def test_a_pass_on_a_base_that_is_gone_is_unverified_on_another(devfarm, repo):
    repo.commit({"calculator.md": SPEC})
    devfarm.model.script("coder", reply(RIGHT))
    run_id = devfarm("run", "calculator.md", *DIRECT, "--detach").stdout.strip()
    amend_and_prune(repo, {"notes.txt": "Later.\n"})

    watched = devfarm("watch", run_id)

    assert (watched.status, f"devfarm branch {run_id}" in watched.stderr) == (4, True)
    assert devfarm("show", run_id, "--json").json["branch"] is None
    assert devfarm("branch", run_id, "--json").json["branch"].endswith("-unverified")
    assert "have not been verified" in devfarm("merge", run_id).stderr
    assert repo.git("diff", "--name-only", "HEAD^", "HEAD") == "calculator.py\n"
