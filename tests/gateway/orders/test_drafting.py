import pytest

from devfarm.core.errors import CannotRunError, InputError
from devfarm.core.settings import load_settings
from devfarm.gateway.orders.choices import Change, Choices
from devfarm.gateway.orders.drafting import Drafter
from devfarm.gateway.repository import Repository
from devfarm.gateway.repository.branches import make_branch
from devfarm.v1.run_pb2 import Order, Run

LINES = "one\n\n\n\ntwo\n"


@pytest.fixture
def order_of_branch(repo, tmp_path, monkeypatch):
    """`work` changes a line of `lib.py`, and `main` then gains these files."""
    monkeypatch.setenv("DEVFARM_HOME", str(tmp_path / "home"))
    repo.commit({"lib.py": LINES, ".env": "KEY=1", "tests/test.env": "DATA=1"})
    repo.git("switch", "--create", "work")
    repo.commit({"lib.py": LINES.replace("one", "1")})

    def order_of_branch(gained):
        repo.git("switch", "main")
        repo.commit(gained)
        drafter = Drafter(load_settings(), Repository(repo.path), Choices(review="off"))
        return drafter.to_verify(repo.path / "spec.md", Order(), Change(branch="work", base="main"))

    return order_of_branch


def test_a_branch_is_judged_as_merged_into_the_bases_tip(repo, order_of_branch):
    order = order_of_branch({"test_lib.py": "", "lib.py": LINES.replace("two", "2")})

    trees = Repository(repo.path).trees
    merged = trees.patched(order.base.tree_id, order.patch)
    assert order.base.commit == repo.git("rev-parse", "main").strip()
    assert "test_lib.py" in trees.entries(merged)
    assert trees.text(merged, "lib.py").split() == ["1", "2"]
    assert repo.git("status", "--porcelain") == ""


def test_a_branch_that_conflicts_is_bad_input(order_of_branch):
    with pytest.raises(InputError, match=r"work conflicts with main in lib\.py; merge main"):
        order_of_branch({"lib.py": LINES.replace("one", "I")})


def test_keys_stay_in_the_repository_and_the_tests_data_does_not(repo, order_of_branch):
    base = order_of_branch({}).base

    assert base.absent_paths == [".env"]
    assert Repository(repo.path).trees.entries(base.tree_id).keys() == {"lib.py", "tests/test.env"}


def test_only_a_run_that_never_had_the_tests_data_is_delivered_without_it(repo, order_of_branch):
    run, repository = Run(order=order_of_branch({})), Repository(repo.path)
    trees, base = repository.trees, run.order.base
    lacking = trees.without(base.tree_id, ["tests/test.env"])
    run.delivery.branch, run.delivery.tree_id = "old", trees.patched(lacking, run.order.patch)
    run.delivery.commits.add(message="Change", git_diff=run.order.patch)
    with pytest.raises(CannotRunError, match="not be the tree that was verified"):
        make_branch(repository, run)

    base.tree_id = lacking  # as release 0.1.0 stored it
    make_branch(repository, run)

    assert repo.git("show", "old:tests/test.env") == "DATA=1"
