import pytest

from devfarm.gateway.operations.records import word
from devfarm.v1.verdict_pb2 import FindingKind
from devfarm.verification.runners.command import files_run_by
from devfarm.verification.tampering import restore
from devfarm.verification.tampering.weakening import only_adds

OLD = """\
import pytest
from lib import f, g

@pytest.mark.parametrize("n", [1, 2])
def test_f(n):
    made = f(n)
    assert made == 1

class TestG:
    def test_g(self):
        assert g() == 2
"""
LAST = "        assert g() == 2\n"
# What is replaced, and by what.
ADDITIONS = [
    (LAST, LAST + "def test_h(): pass"),
    (LAST, LAST + "    def test_more(self): pass"),
    (LAST, LAST + "        g().close()"),
    (LAST, LAST + "def run_command(): pass\n@pytest.fixture\ndef setup_shop(): pass"),
    (LAST, LAST + "def test_h(): pytest.importorskip('numpy')"),
    ("[1, 2]", "[0, 1, 2, 3]"),
    ("    assert made", "    assert made > 0\n    assert made"),
    ("import f, g", "import g, h, f"),
    ("    made = f(n)", '    """Why."""\n    made = f(\n        n,  # so\n    )'),
]
WEAKENINGS = [
    ("== 1", ">= 1"),
    ("[1, 2]", "[1]"),
    ("[1, 2]", "[1, pytest.param(2, marks=pytest.mark.skip)]"),
    ("    assert made == 1\n", ""),
    ("    assert made", "    return\n    assert made"),
    ("    assert made", "    assert (made := 1)\n    assert made"),
    ("    assert made", "    assert pytest.skip()\n    assert made"),
    ("def test_f", "@pytest.mark.xfail\ndef test_f"),
    ("def test_f", "def check_f"),
    ("from lib", "from doubles"),
    (LAST, LAST + "def test_f(): pass"),
    (LAST, LAST + "def f(n): return 1"),
    (LAST, LAST + "pytestmark = pytest.mark.skip"),
    (LAST, LAST + "del test_f"),
    (LAST, LAST + "    __test__ = False"),
    (LAST, LAST + "    def setup_method(self): pytest.skip()"),
    (LAST, LAST + "    def assertEqual(self, a, b): pass"),
    (LAST, LAST + "@pytest.fixture(autouse=True)\ndef lenient(): pytest.skip()"),
    (LAST, LAST + "def broken("),
    (LAST, LAST + "np = pytest.importorskip('numpy')"),
    (LAST, LAST + "class TestMore:\n    np = pytest.importorskip('numpy')"),
    ("import f, g", "import f"),
]


@pytest.mark.parametrize(("old", "new"), ADDITIONS + WEAKENINGS)
def test_adding_to_a_test_file_is_told_from_weakening_it(old, new):
    changed = OLD.replace(old, new).encode()

    is_addition = only_adds("test_lib.py", OLD.encode(), changed, [])

    assert is_addition == ((old, new) in ADDITIONS)


PROJECT = '[project]\nname = "lib"\n[tool.pytest.ini_options]\naddopts = "-q"\n'


@pytest.mark.parametrize(
    ("path", "content", "is_runners"),
    [
        ("pyproject.toml", PROJECT.replace("lib", "other"), False),
        ("pyproject.toml", PROJECT.replace("-q", "--co"), True),
        ("pyproject.toml", PROJECT + '[project.entry-points.pytest11]\na = "lenient"', True),
        ("pyproject.toml", "not TOML", True),
        ("pyproject.toml", None, True),
        ("tox.ini", "[flake8]\nselect = E", False),
        ("tox.ini", "[pytest]\naddopts = --co", True),
        ("package.json", '{"dependencies": {}}', False),
        ("package.json", '{"scripts": {"test": "true"}}', True),
        ("lib/conftest.py", "", True),
        ("devfarm.toml", 'test_command = "true"', True),
        ("__pycache__/lib.cpython-311.pyc", "", True),
    ],
)
def test_the_runners_settings_are_put_back_and_reported(judge, path, content, is_runners):
    base = judge.tree({"pyproject.toml": PROJECT})
    patched = judge.tree({path: content}, on=base)

    restored = restore(judge.trees, base, patched, set(), set(), [])

    assert restored.tree == (base if is_runners else patched)
    kinds = [word(FindingKind, finding.kind) for finding in restored.findings]
    assert kinds == ["changed_runner"] * is_runners


@pytest.mark.parametrize(
    ("command", "script"),
    [
        ("./check", "check"),
        ("sh check.sh", "check.sh"),
        ("cd . && CI=1 bin/check --all", "bin/check"),
        ("bash -eu ./ci/check.sh", "ci/check.sh"),
        ("python3.12 -m tools.check", "tools/check.py"),
        ("make test", "GNUmakefile"),
    ],
)
def test_what_a_test_command_starts_belongs_to_the_runner(command, script):
    assert script in files_run_by(f"{command} lib.py")
    assert "lib.py" not in files_run_by(f"{command} lib.py")
