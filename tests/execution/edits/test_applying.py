import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from devfarm.execution.edits.applying import (
    Deletion,
    File,
    Rename,
    Replacement,
    WholeFile,
    apply_edits,
)
from devfarm.execution.replies.reader import UnusableReplyError

MODULE = '''\
"""Carts."""

import math

RATE = 2


# Rounds up.
@cache
def price(x):
    return math.ceil(x)


class Cart(Base):
    limit = 3

    @property
    def size(self):
        return self._size

    @size.setter
    def size(self, size):
        self._size = size

    def total(self):
        return 0


if __name__ == "__main__":
    print(price(1))
'''
SCRIPT = "function add(a, b) {\n  return a + b;\n}\n\nconst sub = (a, b) => a - b;\n"


def applied(edits, read, task):
    return apply_edits(edits, read, task, shown=[edit.path for edit in edits])


def edited(edit, content, task="Fix it."):
    tree = {edit.path: File(content, False)}
    return {**tree, **applied([edit], tree.get, task)}[edit.path].content


def merged(reply, task="Fix it.", module=MODULE):
    return edited(WholeFile("cart.py", reply), module.encode(), task).decode()


def test_a_new_file_ends_in_a_newline_and_a_script_is_executable():
    assert applied([WholeFile("a", "x"), WholeFile("b", "#!/bin/sh")], {}.get, "") == {
        "a": File(b"x\n", False),
        "b": File(b"#!/bin/sh\n", True),
    }


def test_a_rewritten_file_keeps_its_mark_line_ends_odd_bytes_and_mode():
    tree = {"a": File(b"\xef\xbb\xbfa\r\ncaf\xe9\nb\r\nc", True)}
    assert applied([WholeFile("a", "A\ncaf\ufffd\nB\nc\nd\n")], tree.get, "") == {
        "a": File(b"\xef\xbb\xbfA\r\ncaf\xe9\nB\r\nc\r\nd", True)
    }


def test_an_edit_that_changes_nothing_is_left_out():
    assert applied([WholeFile("a", "x\n")], {"a": File(b"x\r\n", False)}.get, "") == {}


@pytest.mark.parametrize(
    ("old", "new", "result"),
    [
        ("    b = 2\n", "    b = 3\n", "if a:  \n    b = 3\n    c = 22\n"),
        ("if a:\n    b = 2\n", "if a:\n", "if a:  \n    c = 22\n"),
        ("b = 2\nc = 22\n", "if b:\n    c = 1\n", "if a:  \n    if b:\n        c = 1\n"),
        ("\n      b = 2\n\n", "\n      b = 3\n\n", "if a:  \n    b = 3\n    c = 22\n"),
        ("22\n", "4\n", "if a:  \n    b = 2\n    c = 4\n"),
        ("", "d = 1\n", "if a:  \n    b = 2\n    c = 22\nd = 1\n"),
    ],
)
def test_a_replacement_tolerates_indent_and_trailing_spaces(old, new, result):
    content = b"if a:  \n    b = 2\n    c = 22\n"
    assert edited(Replacement("a.py", old, new), content).decode() == result


@pytest.mark.parametrize(
    ("edit", "feedback"),
    [
        (Replacement("a.py", "def total(self):\n    return 1\n", ""), r"real lines[\s\S]*return 0"),
        (Replacement("a.py", "self._size\n", ""), "more than once"),
        (Replacement("a.py", "RATE = 2\n", "TAX = 1\n"), "loses RATE"),
        (Replacement("b.py", "x\n", "y\n"), "no b.py"),
        (WholeFile("a.py", "def price(:\n"), "most of the file"),
        (WholeFile("a.py", ""), "most of the file"),
        (WholeFile("a.py", "x = '\ud800'"), "not plain text"),
        (WholeFile("a.py/b.py", "x"), "is a file"),
        (WholeFile("../b.py", "x"), "not allowed"),
        (WholeFile("a.js", "function add(a, b) {\n  return 0;\n}\n"), "loses sub"),
        (Deletion("a.py"), "does not ask"),
        (Deletion("a.js"), "does not ask"),
        (Rename("a.py", "b.py"), "does not ask"),
        (Rename("a.js", "a.py"), "exists"),
        (Deletion("data.py"), "no data.py"),
    ],
)
def test_one_bad_edit_refuses_the_whole_reply(edit, feedback):
    tree = {"a.py": File(MODULE.encode(), False), "a.js": File(SCRIPT.encode(), False)}
    with pytest.raises(UnusableReplyError, match=feedback):
        applied([WholeFile("new.py", "x"), edit], tree.get, "Mend data.py, and sub in a.js.")


def test_files_that_the_task_names_can_be_deleted_and_renamed():
    tree = {"a.sh": File(b"x\n", True), "lib/b.py": File(b"", False)}
    edits = [Rename("a.sh", "c.sh"), Replacement("c.sh", "x\n", "y\n"), Deletion("lib/b.py")]
    assert applied(edits, tree.get, "Rename `a.sh` and delete b.py.") == {
        "a.sh": None,
        "c.sh": File(b"y\n", True),
        "lib/b.py": None,
    }


@pytest.mark.parametrize(
    "line",
    [
        "# ... existing code ...",
        "// rest of the file",
        "    # Rest unchanged",
        "# (other methods remain the same)",
        "/* ... */",
        "... rest of the code ...",
    ],
)
def test_a_placeholder_is_refused_unless_the_file_has_it(line):
    with pytest.raises(UnusableReplyError, match="placeholder"):
        edited(WholeFile("a", f"{line}\ny\n"), b"x\n")
    assert edited(WholeFile("a", f"{line}\ny\n"), f"{line}\nx\n".encode()).endswith(b"y\n")


@pytest.mark.parametrize(
    "line",
    [
        "# The list remains unchanged.",
        "# The rest of the line is a comment.",
        "# Other helper functions",
        "  ...rest,",
        "  ...previous,",
        "  [...other, 1],",
        "    ... other = f()",
        "    ...",
    ],
)
def test_ordinary_lines_are_not_placeholders(line):
    assert edited(WholeFile("a", line), b"x\n").decode() == f"{line}\n"


@pytest.mark.parametrize(
    "reply",
    [
        "class Cart:\n    def total(self):\n        return 1\n",
        "class Cart:\n\tdef total(self):\n\t\treturn 1\n",
        "class Cart(Base):\n    ...\n    def total(self):\n        return 1\n",
        "    def total(self):\n        return 1\n",
        "def price(x): ...\ndef total(self):\n    return 1\n",
    ],
)
def test_a_lone_method_is_merged_into_its_class(reply):
    assert merged(reply).expandtabs(4) == MODULE.replace("return 0", "return 1")


def test_a_lone_function_keeps_its_decorator_and_brings_what_it_needs():
    reply = "import math, os\nTAX = 1\ndef price(x=TAX):\n    return x\ndef free():\n    return 0\n"
    assert merged(reply) == (
        MODULE.replace("import math\n", "import math\nimport os\n")
        .replace("# Rounds up.", "TAX = 1\n\n# Rounds up.")
        .replace("(x):\n    return math.ceil(x)", "(x=TAX):\n    return x")
        .replace("\n\nif __name__", "\n\ndef free():\n    return 0\n\n\nif __name__")
    )


def test_a_setter_does_not_replace_its_getter():
    reply = "class Cart:\n    @size.setter\n    def size(self, size):\n        self._size = 1\n"
    assert merged(reply) == MODULE.replace("_size = size", "_size = 1")


def test_an_import_that_is_still_used_is_kept():
    module = "import math\ndef f():\n    return math.e\n"
    assert merged("def f():\n    return math.pi\n", module=module) == module.replace(".e", ".pi")


def test_a_complete_file_is_taken_as_written():
    reply = MODULE.replace("# Rounds up.\n@cache\n", "# New.\n")
    assert merged(reply) == reply


@pytest.mark.parametrize(
    ("task", "is_removed"),
    [
        ("Remove `RATE`.", True),
        ("Delete the unused constants `TAX` and `cart.RATE`.", True),
        ("Rename RATE to TAX.", True),
        ("`RATE` should be removed.", True),
        ("Remove:\n\n- `TAX`\n- `RATE`\n", True),
        ("Use `RATE` in total.", False),
        ("Do not remove `RATE`.", False),
        ("Remove the rounding from `RATE`.", False),
        ("Replace `TAX` with `RATE`.", False),
    ],
)
def test_a_definition_goes_only_if_the_task_asks(task, is_removed):
    reply = MODULE.replace("RATE = 2\n", "")
    assert merged(reply, task) == (reply if is_removed else MODULE)


def test_other_languages_may_lose_what_the_task_removes():
    reply = "function add(a, b) {\n  return a + b;\n}\n"
    assert edited(WholeFile("a.js", reply), SCRIPT.encode(), "Remove `sub`.").decode() == reply


@pytest.mark.parametrize(
    ("path", "old", "new", "lost"),
    [
        ("requirements.txt", "httpx==1\nuvicorn\n", "httpx==2\npyjwt\n", "uvicorn"),
        (".gitignore", "build\n", "dist\n", "build"),
        ("package.json", '{"scripts": {"lint": "x"}}', '{"scripts": {"t": "x"}}', "lint"),
        ("pyproject.toml", "[a]\n[tool]\n", "[a]\nb = 1\n", "tool"),
        ("README.md", "## Licence\nMIT\n", "## Use\nSo.\n", "Licence"),
        ("app.js", 'app.get("/a", f);\napp.listen(1);\n', "app.get('/a', g);\n", "app.listen"),
    ],
)
def test_a_short_file_loses_an_entry_only_if_asked_or_by_a_replacement(path, old, new, lost):
    with pytest.raises(UnusableReplyError, match=rf"loses \S*{lost}\. "):
        edited(WholeFile(path, new), old.encode())
    assert edited(Replacement(path, old, new), old.encode()).decode() == new
    assert edited(WholeFile(path, new), old.encode(), f"Remove `{lost}`.").decode() == new


def test_a_file_that_the_worker_was_not_shown_can_only_grow():
    tree = {"Procfile": File(b"web: serve\n", False)}
    with pytest.raises(UnusableReplyError, match="exists already"):
        apply_edits([WholeFile("Procfile", "job: work\n")], tree.get, "", shown=[])
    assert apply_edits([WholeFile("Procfile", "web: serve\njob: work\n")], tree.get, "", shown=[])


def test_a_package_keeps_what_it_exports():
    reply = WholeFile("shop/__init__.py", "from .b import b\n")
    assert edited(reply, b"from .a import a\n") == b"from .a import a\nfrom .b import b\n"


@settings(derandomize=True, database=None, deadline=None, max_examples=150)
@given(
    parts=st.lists(
        st.tuples(
            st.binary(max_size=5).map(lambda junk: junk.translate(None, b"\0\r\n")),
            st.sampled_from([b"\n", b"\r\n", b"\r"]),
        ),
        min_size=1,
        max_size=6,
    ),
    mark=st.sampled_from([b"", b"\xef\xbb\xbf"]),
    ends_open=st.booleans(),
    data=st.data(),
)
def test_no_byte_changes_outside_an_edit(parts, mark, ends_open, data):
    content = mark + b"".join(
        b"# %s%sdef f%d():%s    return %d%s" % (junk, end, n, end, n, end)
        for n, (junk, end) in enumerate(parts)
    )
    content = content.rstrip(b"\r\n") if ends_open else content
    n = data.draw(st.integers(0, len(parts) - 1))
    old, new = f"    return {n}", "    return 'é'"
    expected = content.replace(old.encode(), new.encode())
    whole = expected.decode("utf-8-sig", errors="replace")
    for edit in (
        Replacement("a.py", old, new),
        WholeFile("a.py", f"def f{n}():\n{new}\n") if len(parts) > 1 else WholeFile("a.py", whole),
        WholeFile("a.py", whole),
    ):
        assert edited(edit, content) == expected
