"""Replies that look usable, and would damage a file or drop a part of the work."""

import pytest

from devfarm.execution.edits.applying import File, WholeFile, apply_edits
from devfarm.execution.edits.refusal import UnusableReplyError
from devfarm.execution.edits.removals import Removals
from tests.execution.trying import tree_after

TREE = {
    "a.py": b"import os.path\n\n\ndef a():\n    x = 1\n    log(x)\n    return x\n",
    "a.yml": b"a:\n  b: 1\n  d: 3\n",
    "a.json": b'{\n  "a": 1\n}\n',
    "a.html": b"<p>1</p>\n<i>\n<b>\n",
    "old.py": b"# coding: latin-1\nx = 'a'\n",
    "pins.txt": b"flask==1.2.5\nkeep this word\n",
    "caf\u00e9.txt": b"a\n",
    "a.css": b"a {\n  top: 0;\n}\nb { top: 1px; }\n",
    "a.tsv": b"a\tb\t\nc\td\te\n",
    "latin.txt": b"caf\xe9\nend",
}


def whole(path, text):
    return f"{path}\n```\n{text}\n```\n"


def search(path, old, new):
    lines = ["<<<<<<< SEARCH", old, "=======", new, ">>>>>>> REPLACE"]
    return whole(path, "\n".join(filter(None, lines)))


def hunk(path, text):
    return f"```diff\n--- a/{path}\n+++ b/{path}\n@@\n{text}\n```\n"


NEW = whole("new.py", "x = 1")
FEEDBACK = {
    "not in": [
        search("a.py", "import os", "import sys"),
        search("pins.txt", "flask==1.2", "flask==2.0"),
        search("pins.txt", "this", ""),
        search("a.tsv", "a\tb\nc\td\te", "a\tx\nc\td\te"),
        hunk("pins.txt", "-this\n+that"),
    ],
    "one more space": [
        hunk("a.yml", "  b: 1\n+  c: 2\n  d: 3"),
        hunk("a.py", "def a():\n    x = 1\n+    y = 2"),
    ],
    "already": [search("a.yml", "", "a:\n  b: 2"), search("a.json", "", '{\n  "a": 2\n}')],
    "line numbers": [
        whole("a.html", "1| <p>2</p>\n2| <i>\n3| <b>"),
        whole("a.yml", "     1\ta:\n     2\t  b: 2\n     3\t  d: 3"),
        whole("new.js", "1: f();\n2:\n3: g();"),
        search("a.html", "<i>", "2\u2192<i>\n3\u2192<u>"),
    ],
    "no effect": [
        hunk("latin.txt", "-end\n\\ No newline at end of file\n+end"),
        search("latin.txt", "caf\u00e9", "caf\u00e8"),
    ],
    "loses b": [whole("a.css", "a {\n  top: 2px;\n}")],
    "no longer be read": [search("a.json", '  "a": 1', '  "a": 1\n  "b": 2')],
    "not UTF-8": [search("old.py", "x = 'a'", "x = '\u00e9'")],
    "placeholder": [
        whole("a.py", "def a():\n    x = 2\n    ...\n    return x"),
        whole("a.py", "def a():\n    x = 2\n    # ... lo dem\u00e1s igual"),
        whole("a.html", "<p>2</p>\n...\n<b>"),
    ],
    "not its text": [
        whole("a.html", text)
        for text in (
            "SEARCH:\n<i>\nREPLACE:\n<u>",
            "<search>\n<i>\n</search>\n<replace>\n<u>\n</replace>",
            "2c2\n< <i>\n---\n> <u>",
            " <i>\n+<u>\n <b>",
            "cat > a.html <<'EOF'\n<u>\nEOF",
            "sed -i s/i/u/ a.html",
        )
    ],
    "outside a block": [
        NEW + rest
        for rest in (
            "**a.yml**:\n\n    a: 2\n",
            '<file path="a.yml">\na: 2\n</file>\n',
            "> a.yml\n> ```\n> a: 2\n> ```\n",
            "a.yml: ```a: 2```\n",
        )
    ],
}


@pytest.mark.parametrize(
    ("reply", "feedback"), [(each, why) for why, replies in FEEDBACK.items() for each in replies]
)
def test_it_goes_back(reply, feedback):
    with pytest.raises(UnusableReplyError, match=feedback):
        tree_after(reply, TREE)


@pytest.mark.parametrize(
    ("reply", "changed"),
    [
        (
            f"{NEW}It strips </think> tags too.\n{whole('b.py', 'y = 1')}",
            {"new.py": b"x = 1\n", "b.py": b"y = 1\n"},
        ),
        (f"{NEW}These stay:\n- `a.yml`\n- `a.json`\n", {"new.py": b"x = 1\n"}),
        (search("pins.txt", "this", "that"), {"pins.txt": b"flask==1.2.5\nkeep that word\n"}),
        (search("a.tsv", "a\tb", "a\tx"), {"a.tsv": b"a\tx\t\nc\td\te\n"}),
        (whole("new.tsv", "1\ta\n2\tb"), {"new.tsv": b"1\ta\n2\tb\n"}),
        (
            whole("new.sh", "cat <<'EOF'\n```\nmake\n```\nEOF\necho done"),
            {"new.sh": b"cat <<'EOF'\n```\nmake\n```\nEOF\necho done\n"},
        ),
        (search("a.yml", "", "z: 1"), {"a.yml": TREE["a.yml"] + b"z: 1\n"}),
        (hunk("a.yml", "  b: 1\n- d: 3\n+ d: 4"), {"a.yml": b"a:\n  b: 1\n  d: 4\n"}),
        (
            "diff --git a/p/__init__.py b/p/__init__.py\nnew file mode 100644\nindex 000..e69\n"
            'diff --git a b\n--- "a/caf\\303\\251.txt"\n'
            '+++ "b/caf\\303\\251.txt"\n@@\n-a\n+b\n',
            {"p/__init__.py": b"", "caf\u00e9.txt": b"b\n"},
        ),
    ],
)
def test_its_honest_neighbour_is_applied(reply, changed):
    assert tree_after(reply, TREE) == TREE | changed


def test_a_worker_is_asked_before_a_piece_replaces_a_short_script():
    script = {"go.sh": File(b"set -e\nmake\nmake install\n", False)}
    edits = [WholeFile("go.sh", "make -j2\nmake check\n")]

    with pytest.raises(UnusableReplyError, match="removes most of go"):
        apply_edits(edits, script.get, Removals("Use two jobs."), ["go.sh"])
