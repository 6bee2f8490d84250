import pytest

from devfarm.core.errors import InputError
from devfarm.v1.verdict_pb2 import CONCLUSION_PASSED
from tests.layer import LocalLayer

PACKAGE = {
    "app/__init__.py": "from app._version import VERSION\n",
    "app/fast.c": "",
    "test_app.py": "import app\ndef test_it():\n    assert app.double(2) == 4\n",
}


@pytest.fixture
def loans(repo):
    repo.commit(PACKAGE)
    files = {"app/_version.py": "VERSION = '1.2'\n", "app/fast.so": ""}
    repo.write({f"../built/{path}": text for path, text in files.items()})
    return [{"path": path, "source": str(repo.path.with_name("built") / path)} for path in files]


def in_checkout(layer, loans, change):
    """What `app` holds after the change, and the generated files that it made stale."""
    request = layer.request(generated_files=loans)
    patch = layer.trees.diff(request.tree_id, layer.repo.commit(change))
    layer.repo.git("reset", "--hard", "HEAD^")

    async def work(bench, request):
        tree = bench.trees.patched(request.tree_id, patch)
        async with bench.checkout(tree) as checkout:
            listed = await checkout.run_shell("ls app/")
        return listed.stdout.decode().split(), bench.stale_files(tree)

    return layer.at_workbench(work, generated_files=loans)


def test_a_package_that_imports_its_generated_version_can_pass(layer, loans):
    change = {"app/__init__.py": PACKAGE["app/__init__.py"] + "def double(a):\n    return a * 2\n"}

    verdict = layer.verify(change, ["test_app.py"], generated_files=loans)

    assert verdict.conclusion == CONCLUSION_PASSED, verdict


def test_a_checkout_cannot_change_a_lent_file_for_any_other(layer, loans):
    assert layer.outputs("echo 'VERSION = 0' > app/_version.py", generated_files=loans) == [""]
    assert layer.outputs("cat app/_version.py", generated_files=loans) == ["VERSION = '1.2'"]


@pytest.mark.parametrize(
    ("change", "has_extension", "stale"),
    [
        ({"app/more.py": ""}, True, []),
        ({"app/fast.c": "int changed;"}, False, ["app/fast.so"]),
        ({"app/fast.py": ""}, False, []),
    ],
)
def test_an_extension_never_stands_in_for_changed_source(
    layer, loans, change, has_extension, stale
):
    names, found = in_checkout(layer, loans, change)

    assert ("fast.so" in names, "_version.py" in names, found) == (has_extension, True, stale)


def test_nothing_is_written_through_a_link_that_a_patch_made(layer, loans, repo, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    repo.git("rm", "-r", "app")
    (repo.path / "app").symlink_to(tmp_path / "elsewhere")
    repo.commit({})

    assert layer.outputs("true", generated_files=loans) == [""]
    assert list((tmp_path / "elsewhere").iterdir()) == []


def test_a_loan_needs_a_local_farm_and_a_path_in_the_tree(layer, loans, repo):
    with pytest.raises(InputError, match="lends none of its own folders"):
        LocalLayer(repo, is_local=False).prepare(generated_files=loans)
    with pytest.raises(InputError, match="no path in the tree"):
        layer.prepare(generated_files=[loans[0] | {"path": "../outside.py"}])
