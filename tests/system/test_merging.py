import os
import subprocess
import sys
from pathlib import Path

import pytest

from devfarm.core.trees.conventions import looks_like_test
from devfarm.gateway.farm.daemon import running_daemon
from devfarm.gateway.operations.merging import merge_target
from tests.calculator import PROSE_SPEC, RIGHT, SPEC, reply
from tests.cluster import Caller
from tests.farm import DIRECT, ROOT

EVERY_FORM = """\
Write `shapes.py`.

## Acceptance

```pycon
>>> from shapes import *
>>> third([1, 2])
{'of': [0.3333333333, 0.6666666667]}
>>> count()
3
>>> Box()
Box(...)
>>> await later()
True
>>> fail()
Traceback (most recent call last):
shapes.Crooked: so it is
```

```console
$ python shapes.py > made; cat made
3
$ exit 4
[4]
```

```python
from shapes import third


def test_nothing():
    assert third([]) == {"of": []}
```
""".replace("Box()\n", "Box()  # doctest: +ELLIPSIS\n")
SHAPES = """\
class Crooked(Exception):
    pass


class Box:
    def __repr__(self):
        return "Box(empty)"


def third(numbers):
    return {"of": [each / 3 for each in numbers]}


def count():
    print(3)


async def later():
    return True


def fail():
    raise Crooked


if __name__ == "__main__":
    count()
"""
WORD_COUNT = """\
if (process.argv.length > 2) process.exit(2);
console.log(require("fs").readFileSync(0, "utf8").split(/\\s+/).filter(Boolean).length);
"""
NODE_EXAMPLES = """\
Write `shapes.mjs`.

## Acceptance

```js
import { third, count, fail, Box } from "./shapes";

const thirds = third([1, 2]); // => { of: [0.3333333333, 0.6666666667] }
console.log(thirds.of.length) // => 2
count() // => 3
new Box() // => Box { inside: Map(1) { 1n => Set(1) { NaN } } }
await fail() // throws Crooked
```

```js
> shapes = await import("./shapes.mjs"); shapes.third
[Function: third]
> require("node:path").basename("a/b")
'b'
```
"""
NODE_SHAPES = """\
class Crooked extends Error {}
export class Box { inside = new Map([[1n, new Set([NaN])]]); }
export const third = (numbers) => ({ of: numbers.map((each) => each / 3) });
export const count = () => console.log(3);
export async function fail() { throw new Crooked(); }
"""
GREETING = "Write `hi.sh`.\n\n## Tests\n\n```console\n$ sh hi.sh \"it's\"\nhi it's\n```\n"


def run_to_a_branch(devfarm, repo, spec=SPEC, path="calculator.py", code=RIGHT):
    repo.commit({"spec.md": spec})
    devfarm.model.script("coder", reply(code, path))
    return devfarm("run", "spec.md", *DIRECT, "--attempts", 1, "--json").json


def test_merging_never_fast_forwards_and_is_done_once(devfarm, repo):
    run = run_to_a_branch(devfarm, repo)
    repo.git("config", "pull.twohead", "ours")

    assert devfarm("merge", run["run_id"][:6]).status == 0

    assert len(repo.git("log", "-1", "--format=%P").split()) == 2
    assert (repo.path / "calculator.py").read_text() == RIGHT
    assert "already in main" in devfarm("merge", run["run_id"]).stdout


def test_a_base_that_moved_is_mentioned_and_a_conflict_changes_nothing(devfarm, repo):
    run = run_to_a_branch(devfarm, repo)
    clashing = repo.commit({"calculator.py": "mine = 1\n"})

    refused = devfarm("merge", run["run_id"])

    assert refused.status == 2
    assert "calculator.py" in refused.stderr
    assert repo.git("status", "--porcelain") == ""
    assert repo.git("rev-parse", "HEAD").strip() == clashing

    repo.commit({"calculator.py": None, "other.txt": ""})
    merged = devfarm("merge", run["run_id"])
    assert merged.status == 0
    assert "have not been verified" in merged.stderr


def test_a_branch_that_is_unverified_or_was_changed_needs_a_flag(devfarm, repo):
    unproven = run_to_a_branch(devfarm, repo, PROSE_SPEC + "Put it in `calculator.py`.\n")
    passed = run_to_a_branch(devfarm, repo)
    repo.git("branch", "--force", passed["branch"], unproven["branch"])

    assert "is unverified" in devfarm("merge", unproven["run_id"]).stderr
    assert "has changed since" in devfarm("merge", passed["run_id"]).stderr
    assert devfarm("merge", unproven["run_id"], "--unverified").status == 0


@pytest.mark.parametrize(
    ("spec", "path", "code", "runner"),
    [
        (EVERY_FORM, "shapes.py", SHAPES, "pytest -p no:cacheprovider"),
        ((ROOT / "examples/wordcount-node.md").read_text(), "wc.js", WORD_COUNT, "node --test"),
        (NODE_EXAMPLES, "shapes.mjs", NODE_SHAPES, "node --test"),
        (GREETING, "hi.sh", 'echo "hi $1"\n', "./spec.test.sh"),
    ],
    ids=["python", "node", "node examples", "shell"],
)
def test_merged_checks_are_ordinary_tests_that_can_fail(devfarm, repo, spec, path, code, runner):
    run = run_to_a_branch(devfarm, repo, spec, path, code)
    search_path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"

    def status_of_tests():
        env = os.environ | {"PATH": search_path, "PYTHONDONTWRITEBYTECODE": "1"}
        return subprocess.run(runner, shell=True, cwd=repo.path, env=env).returncode

    assert devfarm("merge", run["run_id"], "--with-checks").status == 0

    assert status_of_tests() == 0
    added = repo.git("diff", "--name-only", run["branch"], "HEAD").split()
    assert all(map(looks_like_test, added)), "a later worker would see them"
    assert repo.git("status", "--porcelain") == ""
    assert "no checks to add" in devfarm("merge", run["run_id"], "--with-checks").stderr
    repo.write({path: code.replace("3", "4").replace("2", "1").replace("hi ", "ho ")})
    assert status_of_tests() == 1


def test_checks_that_the_projects_tool_cannot_run_are_left_out(devfarm, repo):
    repo.write({"package.json": '{"scripts": {"test": "sh all.sh"}}', "all.sh": "true\n"})
    run = run_to_a_branch(devfarm, repo, NODE_EXAMPLES, "shapes.mjs", NODE_SHAPES)

    merged = devfarm("merge", run["run_id"], "--with-checks", "--unverified")

    assert (merged.status, "Left out" in merged.stderr) == (0, True)
    assert repo.git("diff", "--name-only", "HEAD^", "HEAD").split() == ["shapes.mjs"]


def test_only_the_runs_own_work_is_merged_whatever_became_of_its_base(devfarm, repo, monkeypatch):
    start = repo.commit({"README.md": "Sums.\n"})
    repo.commit({"dropped.txt": "A mistake.\n"})
    run = run_to_a_branch(devfarm, repo)
    monkeypatch.setenv("DEVFARM_HOME", str(devfarm.home))
    record = Caller(running_daemon().address).get_run(run["run_id"]).run
    assert merge_target(record, repo.path) == ("main", False)

    repo.git("switch", "--quiet", run["branch"])
    assert merge_target(record, repo.path) == (run["branch"], False)
    assert "the run's own branch" in devfarm("merge", run["run_id"]).stderr

    repo.git("switch", "--quiet", "--create", "other", start)
    merged = devfarm("merge", run["run_id"])
    assert "have not been verified" in merged.stderr
    assert repo.git("diff", start, "HEAD") == devfarm("diff", run["run_id"]).stdout
    assert "already in other" in devfarm("merge", run["run_id"]).stdout

    repo.git("switch", "--quiet", "main")
    assert merge_target(record, repo.path) == ("other", True)
    repo.git("reset", "--quiet", "--hard", start)
    repo.commit({"calculator.py": "mine = 1\n"})
    before = repo.checkout()
    refused = devfarm("merge", run["run_id"])
    assert (refused.status, "(calculator.py)" in refused.stderr) == (2, True), refused
    assert repo.checkout() == before


def test_a_changed_branch_is_taken_only_if_asked_for_and_never_with_dropped_commits(devfarm, repo):
    start = repo.commit({"README.md": "Sums.\n"})
    run = run_to_a_branch(devfarm, repo)
    repo.git("switch", "--quiet", run["branch"])
    repo.commit({"mine.txt": ""})
    repo.git("switch", "--quiet", "--detach", start)

    assert "commits from before it" in devfarm("merge", run["run_id"], "--unverified").stderr
    repo.git("switch", "--quiet", "main")
    assert "taken as it is now" in devfarm("merge", run["run_id"], "--unverified").stderr
    assert (repo.path / "mine.txt").exists()


def test_nothing_that_git_does_not_track_is_overwritten(devfarm, repo):
    repo.commit({".gitignore": "calculator.py\nlib\ntest_*\n", "spec.md": SPEC})
    devfarm.model.script("coder", reply(RIGHT) + reply("A = 1\n", "lib/more.py"))
    run_id = devfarm("run", "spec.md", *DIRECT, "--json").json["run_id"]

    for mine in ("calculator.py", "calculator.py/inner", "lib", "test_spec_examples.py"):
        repo.write({mine: "Mine.\n"})
        before = repo.checkout()
        refused = devfarm("merge", run_id, "--with-checks")
        assert (refused.status, f"would overwrite {mine}," in refused.stderr) == (2, True)
        assert repo.checkout() == before
        repo.git("clean", "-fdxq")

    repo.write({"lib/beside.py": "Mine.\n"})
    assert devfarm("merge", run_id).status == 0
    assert (repo.path / "lib/beside.py").read_text() == "Mine.\n"


def test_every_commit_of_a_merge_is_signed_if_the_user_signs(devfarm, repo, tmp_path):
    key, signers = tmp_path / "key", tmp_path / "signers"
    run = run_to_a_branch(devfarm, repo)
    repo.git("config", "commit.gpgSign", "true")
    repo.git("config", "gpg.format", "ssh")
    repo.git("config", "gpg.ssh.allowedSignersFile", signers)
    repo.git("config", "user.signingKey", key)
    before = repo.checkout()

    assert "could not sign" in devfarm("merge", run["run_id"]).stderr
    assert repo.checkout() == before

    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    signers.write_text(f"* {key.with_suffix('.pub').read_text()}")
    assert devfarm("merge", run["run_id"], "--with-checks").status == 0
    assert repo.git("log", "--format=%G?", "HEAD^..HEAD").split() == ["G"] * 3
    assert run["branch"] in repo.git("branch", "--merged")
    assert "already in main" in devfarm("merge", run["run_id"]).stdout
