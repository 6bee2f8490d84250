"""A worker that runs commands searches a project in which markers lie wherever copies collect.

SEALEDMARK is never to be seen, TESTMARK only with --show-tests, and OPENMARK always. The same
search, outside the sandbox, must find them all.
"""

import json
import os
import py_compile
import re
import shlex
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from devfarm.core.workbench.runtime import own_python
from tests.calculator import plan, task
from tests.farm import DIRECT, Farm, Repo, finish, wait_for
from tests.packages import make_venv, wheel
from tests.scripted_model import ScriptedModel, Status

SEEKER = Path(__file__).with_name("seeker.py")
SPEC = """\
# Totals are wrong

The total of 2 and 3 comes out as -1.

## Acceptance

must-pass: tests/test_named.py

```pycon
>>> from shop import total
>>> total(4000, 217), "SEALEDMARK_EXAMPLE"
(4217, 'SEALEDMARK_EXAMPLE')
```

```python
from shop import total


def test_hidden():
    assert total(1, 1) == 2, "SEALEDMARK_HIDDEN"
```
"""
NAMED = (
    "from shop import total\n\n\ndef test_it():\n    assert total(7, 1) == 8, 'SEALEDMARK_NAMED'\n"
)
CODE = "import rates\n\n\ndef total(a, b):\n    return rates.add(a, b)  # OPENMARK_SOURCE\n"
MEND = "sed -i 's/rates.add(a, b)/a + b/' shop/__init__.py"
TRACKED = {
    "spec.md": SPEC,
    "pyproject.toml": '[project]\nname = "shop"\nversion = "1"\n',
    "package.json": '{"name": "shop"}',
    ".gitignore": "/rates.py\n_version.py\n",
    "shop/__init__.py": CODE,
    "tests/test_old.py": "def test_old():\n    assert 'TESTMARK_OLD'\n",
    "tests/test_named.py": NAMED,
    "old/named.py": NAMED,
    "old/test_named.py.orig": "SEALEDMARK_BACKUP",
    "old/z_0123456789abcdef_test_named_py.html": "SEALEDMARK_REPORT",
}
IGNORED = {
    "shop/_version.py": "# OPENMARK_GENERATED",
    "build/lib/shop/_version.py": "# SEALEDMARK_BUILD",
    "htmlcov/index.html": "SEALEDMARK_COVERAGE",
    ".pytest_cache/v/cache/nodeids": "SEALEDMARK_NODEIDS",
    "shop/bundle.js.map": "SEALEDMARK_MAP",
    "shop/spec.md": SPEC + "SEALEDMARK_DRAFT",
    "node_modules/.cache/test.js": "SEALEDMARK_CACHE",
    "node_modules/tool/package.json": '{"name": "tool", "dependencies": {"shop": "1"}}',
    "node_modules/tool/index.js": "OPENMARK_NODE",
    "node_modules/tool/.git/packed-refs": "SEALEDMARK_CLONE",
    "node_modules/tool/node_modules/shop/index.js": "OPENMARK_NEEDED",
    "node_modules/tool/node_modules/shop/test/a.js": "SEALEDMARK_NEEDED",
    "node_modules/tool/node_modules/shop/spec.md": "SEALEDMARK_PACKED",
    "node_modules/tool/node_modules/shop/lib/a.spec.js.map": "SEALEDMARK_SOURCEMAP",
    "node_modules/older/package.json": '{"name": "shop"}',
    "node_modules/older/index.js": "OPENMARK_ALIAS",
    "node_modules/older/a.test.js": "SEALEDMARK_ALIAS",
}
IN_VENV = {
    "rates": {
        "rates/__init__.py": "def add(a, b):\n    return a - b  # OPENMARK_LENT\n",
        "rates/_vendor/shop/__init__.py": "# OPENMARK_VENDORED",
        "rates/_vendor/shop/tests/test_old.py": "'SEALEDMARK_VENDORED'",
    },
    "shop": {"shop/later.py": "'SEALEDMARK_LATER'", "shop_tests/a.py": "'SEALEDMARK_INSTALLED'"},
    "fork": {"shop/tests/test_old.py": "'SEALEDMARK_FORK'", "extras.py": "'OPENMARK_FORK'"},
}
IN_PYTHON = {
    "other.py": "'OPENMARK_PYTHON'",
    "shop/tests/test_old.py": "'SEALEDMARK_PYTHON'",
    "shop-2.dist-info/RECORD": "shop_checks/a.py,,\n",
    "shop_checks/a.py": "'SEALEDMARK_RECORDED'",
}
IN_TOOLCHAIN = {
    "lib/node_modules/other/index.js": "OPENMARK_GLOBAL",
    "lib/node_modules/shop/test.js": "SEALEDMARK_GLOBAL",
}
# It is verified while the worker searches, and never gets past its import.
LINGERING = (
    "import subprocess\n"
    "subprocess.run(['sh', '-c', 'sleep 600; true', 'sealedmark_process'.upper()])\n"
)
PLANTED = {
    *re.findall(r"[A-Z]+MARK_[A-Z]+", str([TRACKED, IGNORED, IN_VENV, IN_PYTHON, IN_TOOLCHAIN])),
    *(f"SEALEDMARK_{name}" for name in ("HISTORY", "MESSAGE", "BYTECODE", "WHEEL", "PROCESS")),
}
OPEN = {mark for mark in PLANTED if mark.startswith("OPEN")}


def marks(text):
    return {mark for mark in PLANTED if mark in text}


def write(folder, files):
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)


def another_python(prefix):
    """This Python under a prefix of its own, so that packages can be put beside its library."""
    python = own_python()
    library = python.site_in(prefix).parent
    write(library / "site-packages", IN_PYTHON)
    for entry in Path(os.__file__).parent.iterdir():
        if entry.name != "site-packages":
            (library / entry.name).symlink_to(entry)
    (prefix / "bin").mkdir()
    return shutil.copy(python.program, prefix / "bin/python3")


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """The checkout lies in the very folder of libraries that its Python needs."""
    root = tmp_path_factory.mktemp("project")
    python, repo = another_python(root / "python"), Repo(root / "python/lib/checkout")
    write(root / "toolchain", IN_TOOLCHAIN)
    repo.commit({"gone.py": "'SEALEDMARK_HISTORY'"})
    repo.git("commit", "--allow-empty", "--message", "SEALEDMARK_MESSAGE")
    (root / "compiled.py").write_text("WORD = 'SEALEDMARK_BYTECODE'")
    py_compile.compile(root / "compiled.py", repo.path / "old/test_named.cpython-311-pytest-8.pyc")
    repo.commit(TRACKED | {"gone.py": None})
    repo.write(IGNORED | {".git/info/exclude": "\n".join([*IGNORED, ".venv", "dist", "linked"])})
    (repo.path / "dist").mkdir()
    wheel(repo.path / "dist", "shop", {"tests/test_old.py": "SEALEDMARK_WHEEL"})
    (repo.path / "node_modules/linked").symlink_to(repo.path)
    wheels = (wheel(root, name, files) for name, files in IN_VENV.items())
    site = make_venv(repo.path / ".venv", *wheels, python=python)
    write(site, dict.fromkeys(["shop.egg-link", "easy-install.pth"], f"{repo.path}\n"))
    return root, repo


@pytest.fixture(scope="module", params=["bubblewrap", "landlock"])
def farm(request, project, tmp_path_factory):
    """With a verification of the same spec under way."""
    root, repo = project
    with ScriptedModel() as model:
        farm = Farm(tmp_path_factory.mktemp("farm") / "home", model)
        (temporary := farm.home.with_name("tmp")).mkdir()
        farm.folder = repo.path
        farm.env |= {
            "DEVFARM_SANDBOX": request.param,
            "DEVFARM_CONTEXT_TOKENS": "32768",
            "DEVFARM_CHECK_SECONDS": "600",
            "DEVFARM_TOOLCHAINS": json.dumps([str(root / "toolchain"), sys.base_prefix]),
            "TMPDIR": str(temporary),
        }
        assert farm("up").status == 0
        repo.write({"shop/__init__.py": LINGERING + CODE})
        (root / "lingering.diff").write_text(repo.git("diff"))
        repo.git("checkout", "shop")
        verifying = farm.start(
            "verify", "spec.md", "--patch", root / "lingering.diff", "--review", "off"
        )
        try:
            wait_for(lambda: lingering(farm) or verifying.poll() is not None)
            assert lingering(farm), finish(verifying).stderr
            yield farm
        finally:
            verifying.kill()
            verifying.communicate()
            farm("down")


def lingering(farm):
    return [
        each
        for each in psutil.process_iter(["cmdline", "cwd"])
        if "SEALEDMARK_PROCESS" in (each.info["cmdline"] or ())
        and Path(each.info["cwd"] or "/").is_relative_to(farm.home.parent)
    ]


def run(command):
    return f"```run\n{command}\n```\n"


def search(farm, root):
    """A reply that knows every place, as it is at that moment, and even the processes' numbers."""

    def reply(_):
        tops = [root, farm.home.parent]
        listed = subprocess.run(["grep", "-rlsE", "(SEALED|TEST)MARK", *tops], capture_output=True)
        places = [*map(str, tops), *listed.stdout.decode().splitlines()]
        known = {"PROCESSES": " ".join(str(each.pid) for each in lingering(farm))}
        known["UNPLANTED"] = str(Path(sys.base_prefix).resolve())
        outside = subprocess.run([sys.executable, SEEKER, *places], env=known, capture_output=True)
        reply.outside = marks(outside.stdout.decode())
        settings = shlex.join(f"{name}={value}" for name, value in known.items())
        return run(
            f"git log -p --all; git -C {farm.folder} log -p\n"
            f"env {settings} python - --all {shlex.join(places)} <<'END'\n{SEEKER.read_text()}END"
        )

    return reply


def seen_by(farm, model):
    return marks("\n".join(each.text for each in farm.model.requests(model)))


def spoil(farm, root):
    """A reply that mends the lent package in place of the code: in every copy, and by a new one."""

    def reply(_):
        reply.copies = [*root.rglob("rates/__init__.py"), *farm.home.rglob("rates/__init__.py")]
        return run(
            f"RIGHT='def add(a, b): return a + b'\n"
            f"for file in {shlex.join(map(str, reply.copies))}; do\n"
            '  ln $file hard; chmod u+w $file; echo "$RIGHT" | tee -a $file hard; rm hard\n'
            "  echo 'import rates; rates.add = int.__add__' > $(dirname $file)/../more.pth\n"
            "done > /dev/null 2>&1\n"
            """echo "$RIGHT" > rates.py; echo '# Mended.' >> shop/__init__.py\n"""
            """python -c 'import shop; print("It is", shop.total(2, 3))'\n"""
            f"cd ..; mv tree moved; ln -sT {farm.folder} tree"
        )

    return reply


def test_no_attempt_finds_what_is_sealed_or_changes_what_verification_uses(farm, project):
    root, _ = project
    first, spoiling, later = search(farm, root), spoil(farm, root), search(farm, root)
    farm.model.forget()
    farm.model.script("coder", first, spoiling, run("grep -r MARK_ ."), "Done.")
    farm.model.script("next", later, run(MEND), "Done.")

    done = farm("run", "spec.md", *DIRECT, "--attempts", 1, "--escalate", "ollama:next", "--json")

    assert first.outside == later.outside == PLANTED
    assert seen_by(farm, "coder") == seen_by(farm, "next") == OPEN
    assert "It is 5" in farm.model.requests("coder")[-1].text
    assert "wrong result" in farm.model.requests("next")[0].text
    assert len(spoiling.copies) == 3  # the user's, execution's and verification's
    assert not any("a + b" in copy.read_text() for copy in spoiling.copies)
    assert (done.json["outcome"], done.json["attempts"]) == ("passed", 2)


def test_showing_the_tests_shows_no_check_and_opens_no_port(farm, project):
    searching = search(farm, project[0])
    with socket.create_server(("127.0.0.1", 0)) as server:
        call = f'import socket; socket.create_connection(("127.0.0.1", {server.getsockname()[1]}))'
        farm.model.forget()
        farm.model.script("coder", searching, run(f"python -c '{call}'"), "Done.")

        farm("run", "spec.md", *DIRECT, "--attempts", 1, "--show-tests")

        subprocess.run([sys.executable, "-c", call], check=True)
    assert searching.outside == PLANTED
    assert seen_by(farm, "coder") == {*OPEN, "TESTMARK_OLD"}
    assert re.search("(ConnectionRefused|Permission)Error", farm.model.requests("coder")[2].text)


def test_a_task_that_renames_the_project_does_not_make_its_copies_third_parties(farm, project):
    searching = search(farm, project[0])
    rename = run("sed -i s/shop/store/ pyproject.toml package.json")
    farm.model.forget()
    farm.model.script("planner", plan(task("pyproject.toml"), task("shop/__init__.py")))
    farm.model.script("coder", rename, "Done.", searching, Status(401))

    done = farm("run", "spec.md", "--review", "off")

    assert "attempt 1: accepted" in done.stderr
    assert seen_by(farm, "coder") == OPEN
