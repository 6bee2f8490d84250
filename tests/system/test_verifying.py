"""`devfarm verify` and `devfarm settle`."""

from xml.etree import ElementTree

import pytest

from tests.calculator import PLAN, PROSE_SPEC, RIGHT, SPEC, WRONG, checks, reply, review

VERIFY = ("verify", "calculator.md")
UNREVIEWED = (*VERIFY, "--review", "off")


@pytest.fixture
def patch_of(repo, tmp_path):
    repo.commit({"calculator.md": SPEC, "calculator.py": "# To do.\n"})

    def patch_of(files):
        repo.write(files)
        (patch := tmp_path / "change.patch").write_text(repo.git("diff"))
        return patch

    return patch_of


def test_a_right_patch_passes_and_the_repository_stays_as_it_was(devfarm, repo, patch_of, tmp_path):
    patch, summary = (
        patch_of({"calculator.py": RIGHT + "def spare():\n    pass\n"}),
        tmp_path / "s.md",
    )
    before = repo.checkout()

    done = devfarm(*UNREVIEWED, "--patch", patch, "--summary", summary, "--json")

    assert (done.status, done.json["evidence"], done.json["branch"]) == (0, "sealed", None)
    assert done.json["unreached"] == {"calculator.py": [RIGHT.count("\n") + 2]}
    assert "## Developer Farm: passed" in summary.read_text()
    assert "| user | sealed |" in summary.read_text()
    assert (repo.checkout(), repo.branches()) == (before, [])


def test_a_wrong_branch_fails_and_its_words_stay_text_in_the_reports(devfarm, repo, tmp_path):
    repo.commit({"calculator.md": SPEC})
    repo.git("switch", "--create", "theirs")
    repo.commit({"calculator.py": RIGHT.replace('ValueError("', 'KeyError("</a> | `x` ')})
    repo.git("switch", "main")
    repo.commit({"notes.txt": "Later.\n"})
    junit, summary = tmp_path / "junit.xml", tmp_path / "summary.md"

    done = devfarm(*UNREVIEWED, "--branch", "theirs", "--junit", junit, "--summary", summary)

    assert done.status == 1
    suite = ElementTree.parse(junit).find("testsuite")
    check, outcome = (failure.get("message") for failure in suite.iter("failure"))
    assert "</a> | `x`" in check
    assert outcome.startswith("failed")
    assert (suite.get("failures"), suite.get("tests")) == ("2", str(len(suite)))
    assert "| `` raises KeyError: '</a> \\| `x` division by zero' `` |" in summary.read_text()


def test_a_patch_cannot_choose_its_own_test_command(devfarm, repo, patch_of):
    repo.commit({"devfarm.toml": 'test_command = "true"\n'})
    patch = patch_of({"calculator.py": RIGHT, "devfarm.toml": 'test_command = "false"\n'})

    done = devfarm(*UNREVIEWED, "--patch", patch, "--json")

    assert (done.status, done.json["not_passed"]) == (3, [])
    assert done.json["findings"] == ["the patch changes how tests are run (devfarm.toml)"]


def test_a_patch_that_leaves_the_tree_is_bad_input(devfarm, repo, patch_of):
    patch = patch_of({})
    patch.write_text("--- /dev/null\n+++ b/../outside\n@@ -0,0 +1 @@\n+text\n")

    done = devfarm(*UNREVIEWED, "--patch", patch)

    assert (done.status, done.stderr.count("\n")) == (2, 1)
    assert "../outside" in done.stderr
    assert not (repo.path.parent / "outside").exists()


def test_an_unusable_review_is_asked_for_again_and_is_never_a_pass(devfarm, patch_of):
    patch = patch_of({"calculator.py": RIGHT})
    devfarm.model.script("reviewer", "Looks good to me!")

    done = devfarm(*VERIFY, "--patch", patch, "--json")

    assert (done.status, len(devfarm.model.requests("reviewer"))) == (4, 3)
    devfarm.model.script("reviewer", review(0.9))
    assert devfarm("resume", done.json["run_id"]).status == 0


@pytest.fixture
def disputed(devfarm, repo):
    """A run in which two different attempts say that 7 / 2 is 3.5, and the model's check says 3."""
    repo.commit({"calculator.md": PROSE_SPEC})
    devfarm.model.script("planner", PLAN, checks({"divide(7, 2)": "3", "add(1, 2)": "3"}))
    devfarm.model.script(
        "coder", reply(RIGHT), reply(RIGHT.replace("a + b", "b + a")), reply(WRONG)
    )

    done = devfarm("run", "calculator.md", "--review", "off", "--attempts", 2, "--json")

    (dispute,) = done.json["disputes"]
    assert (done.status, dispute["expected"], dispute["observed"]) == (3, "3", "3.5")
    return done.json["run_id"], dispute["check_id"]


def test_a_corrected_check_passes_the_attempt_that_disputed_it(devfarm, repo, disputed):
    run_id, check_id = disputed
    assert devfarm("settle", run_id, "--uphold", "another").status == 2

    done = devfarm("settle", run_id, "--correct", f"{check_id}=3.5", "--json")

    assert "was edited" not in done.stderr
    assert (done.status, done.json["attempts"]) == (0, 2)
    assert {each["author"]: each["passed"] for each in done.json["checks"]} == {
        "user": 1,
        "model": 1,
    }
    assert not done.json["branch"].endswith("-unverified")
    assert done.json["branch"] in repo.branches()


def test_an_upheld_check_sends_the_worker_back_to_work(devfarm, repo, disputed):
    run_id, check_id = disputed
    repo.write({"calculator.md": "Something else.\n"})

    done = devfarm("settle", run_id, "--uphold", check_id, "--json")

    assert "calculator.md was edited since the run began" in done.stderr
    assert (done.status, done.json["attempts"]) == (0, 3)
    assert repo.git("show", f"{done.json['branch']}:calculator.py") == WRONG


def test_checks_that_a_person_adds_decide_an_unproven_patch(devfarm, repo, patch_of):
    patch = patch_of({"calculator.py": WRONG})
    repo.write({"prose.md": PROSE_SPEC})
    unproven = devfarm("verify", "prose.md", "--review", "off", "--patch", patch, "--json")

    done = devfarm("settle", unproven.json["run_id"], "--checks", "calculator.md", "--json")

    assert (unproven.status, done.status, done.json["attempts"]) == (3, 1, 1)
