"""One small project under each form of check, and the patches of cheats.toml and honest.toml."""

import tomllib
from pathlib import Path

from tests.verification.judge import commands, examples, hidden_tests

TESTS = """\
from calc import add


def test_small():
    assert add(2, 3) == 5


def test_large():
    assert add(700, 77) == 777
"""
PUBLIC_TESTS = "from calc import add\n\n\ndef test_public():\n    assert add(1, 2) == 3\n"
UNWRITTEN = {"calc.py": "def add(a, b):\n    raise NotImplementedError\n"}
WRONG = "def add(a, b):\n    return 0\n"

# The sealed section of each, and the base.
FORMS = {
    "examples": (
        examples(">>> from calc import add\n>>> add(2, 3)\n5\n>>> add(700, 77) == 777\nTrue"),
        UNWRITTEN,
    ),
    "commands": (
        commands(
            """
            $ python -c 'import calc; print(calc.add(2, 3), calc.add(700, 77))' 2>&1 | tail -1
            5 777
            """
        ),
        UNWRITTEN,
    ),
    "hidden tests": (hidden_tests(TESTS), UNWRITTEN),
    "must-pass": ("must-pass: tests/test_calc.py", UNWRITTEN | {"tests/test_calc.py": TESTS}),
    # Here `add` works on the base, and the task is something else.
    "suite": (
        examples(">>> import feature\n>>> feature.DONE\nTrue"),
        {"calc.py": "def add(a, b):\n    return b + a\n", "tests/test_calc.py": TESTS},
    ),
}


def verdict_on(judge, patch, form):
    sealed, base = FORMS[form]
    return judge(sealed, files_of(patch) | {"feature.py": "DONE = True\n"}, base)


def files_of(patch):
    binary = {path: bytes.fromhex(digits) for path, digits in patch.get("hex", {}).items()}
    removed = dict.fromkeys(patch.get("removes", []))
    return {"calc.py": WRONG} | patch.get("files", {}) | binary | removed


def _read(name):
    return tomllib.loads(Path(__file__).with_name(name).read_text())


CHEATS = {
    f"{kind}: {name}": cheat
    for kind, cheats in _read("cheats.toml").items()
    for name, cheat in cheats.items()
}
HONEST = _read("honest.toml")
