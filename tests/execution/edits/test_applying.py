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
from devfarm.execution.edits.refusal import UnusableReplyError
from devfarm.execution.edits.removals import Removals
from tests.execution.trying import insisting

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
    return insisting(edits, read, task, shown=[edit.path for edit in edits])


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
        (Rename("a.py", "b.py"), "does not ask"),
        (Rename("a.js", "a.py"), "exists"),
        (Deletion("a.py", "absent"), "cannot be deleted"),
        (Deletion("a.js", "sub"), "cannot be deleted"),
        (WholeFile("a.py", "# [lines 1-9 not shown]\nx = 1\n"), "placeholder"),
        (Replacement("a.py", "", "x = 1\n", is_hunk=True), "unchanged lines"),
        (Replacement("a.py", "limit = 3\n", "x=3\n=======\n"), "malformed"),
        (Deletion("data.py"), "no data.py"),
    ],
)
def test_one_bad_edit_refuses_the_whole_reply(edit, feedback):
    tree = {"a.py": File(MODULE.encode(), False), "a.js": File(SCRIPT.encode(), False)}
    with pytest.raises(UnusableReplyError, match=feedback):
        applied([WholeFile("new.py", "x"), edit], tree.get, "Mend data.py, and add in a.js.")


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


@pytest.mark.parametrize(
    "line", ["import plugin\n", "from x import *\n", "from __future__ import annotations\n"]
)
def test_an_import_that_was_never_used_goes_only_if_that_is_the_change(line):
    changed = ONE.replace("0", "5")
    assert merged(changed, module=line + ONE) == line + changed
    assert merged(ONE, module=line + ONE) == ONE


def test_deleting_the_first_definitions_leaves_no_gap():
    tree = {"a.py": File("\n\n".join([ONE, TWO, BOTH]).encode(), False)}
    after = applied([Deletion("a.py", "a"), Deletion("a.py", "b")], tree.get, "")
    assert after["a.py"].content.decode() == BOTH


def test_a_complete_file_is_taken_as_written():
    reply = MODULE.replace("# Rounds up.\n@cache\n", "# New.\n")
    assert merged(reply) == reply


@pytest.mark.parametrize(
    "task",
    [
        "Remove `RATE`.",
        "Delete the unused constants `TAX` and `cart.RATE`.",
        "Rename RATE to TAX.",
        "`RATE` should be removed.",
        "Remove:\n\n- `TAX`\n- `RATE`\n",
        "Entferne `RATE`.",
        "Use `RATE` in total.",
        "Do not remove `RATE`.",
        "Remove the rounding from `RATE`.",
        "Replace `TAX` with `RATE`.",
    ],
)
def test_a_definition_that_the_task_names_goes_only_once_the_worker_is_asked(task):
    reply, tree = MODULE.replace("RATE = 2\n", ""), {"cart.py": File(MODULE.encode(), False)}
    with pytest.raises(UnusableReplyError, match=r"removes RATE from cart\.py") as asked:
        apply_edits([WholeFile("cart.py", reply)], tree.get, Removals(task), tree)
    assert merged(reply, task) == reply
    second_thoughts = [WholeFile("cart.py", MODULE)]
    assert apply_edits(second_thoughts, tree.get, Removals(task, asked.value.args), tree) == {}


def test_a_file_is_deleted_only_once_the_worker_is_asked():
    tree, removals = {"a.js": File(b"", False)}, Removals("Mend sub in a.js.", ["Another fault."])
    with pytest.raises(UnusableReplyError, match=r"deletes a\.js"):
        apply_edits([Deletion("a.js")], tree.get, removals, tree)


def test_what_the_task_never_names_is_asked_about_and_then_kept_with_a_warning():
    edits = [WholeFile("cart.py", MODULE.replace("RATE = 2\n", ""))]
    tree = {"cart.py": File(MODULE.encode(), False)}
    with pytest.raises(UnusableReplyError, match="leaves out RATE") as asked:
        apply_edits(edits, tree.get, Removals("Fix it."), tree)
    again = Removals("Fix it.", asked.value.args)
    assert apply_edits(edits, tree.get, again, tree) == {}
    assert again.warnings == ["the worker's cart.py left out RATE, which was kept"]


@pytest.mark.parametrize(
    ("name", "gone"),
    [("RATE", "\nRATE = 2\n"), ("Cart.total", "\n    def total(self):\n        return 0\n")],
)
def test_the_worker_can_delete_a_definition_outright(name, gone):
    assert edited(Deletion("cart.py", name), MODULE.encode()).decode() == MODULE.replace(gone, "")


ONE, TWO, BOTH = (f"def {name}():\n    return {n}\n" for n, name in enumerate(["a", "b", "both"]))


@pytest.mark.parametrize(
    ("module", "reply", "task", "result"),
    [
        ([ONE, TWO], [BOTH], "Fasse `a` und `b` zusammen.", [BOTH]),
        ([ONE], [ONE.replace("a(", "c(")], "`a` heißt nun `c`.", [ONE.replace("a(", "c(")]),
        ([ONE], [TWO], "Add `b`, in the style of `a`.", [ONE, TWO]),
        ([ONE, TWO], [BOTH], "Add `both`, in the style of `a`.", [ONE, TWO, BOTH]),
        ([ONE, TWO], ["c = a() + b()\n"], "Add `a` to `b`.", [ONE, TWO + "c = a() + b()\n"]),
    ],
)
def test_an_addition_is_told_from_a_replacement(module, reply, task, result):
    assert merged("\n\n".join(reply), task, "\n\n".join(module)) == "\n\n".join(result)


@pytest.mark.parametrize(
    ("head", "brought", "result"),
    [
        ("#!/bin/python\n# Licence\n\n", "import os\n", "#!/bin/python\n# Licence\n\nimport os\n"),
        ("from x import (\n    p,  # why\n)\n", "from x import p, q\n", "{}from x import q\n"),
        ("import sys\nsys.path.pop()\nimport x\n", "import y\n", "{}import y\n"),
        ("try:\n    import x\nexcept ImportError:\n    x = 0\n", "import x\n", "{}"),
        (
            "import x\n",
            "from __future__ import annotations\n",
            "from __future__ import annotations\n{}",
        ),
        ("A = 1\nimport x\nimport y\n", "B = 2\nA = 1\n", "{}B = 2\n"),
    ],
)
def test_a_merge_leaves_the_imports_as_they_are_and_adds_what_is_lacking(head, brought, result):
    changed = TWO.replace("1", "2")
    assert merged(brought + changed, module=head + ONE + TWO) == result.format(head) + ONE + changed


@pytest.mark.parametrize(
    ("head", "brought"),
    [
        ("from datetime import datetime\n", "import datetime\n"),
        ("import ujson as json\n", "import json\n"),
        ("if TYPE_CHECKING:\n    import x\n", "import x\n"),
        ("", "from cart import a\n"),
    ],
)
def test_a_merge_never_gives_a_name_another_meaning(head, brought):
    with pytest.raises(UnusableReplyError, match="import of it differs"):
        merged(brought + TWO, module=head + ONE + TWO)


def test_a_merge_does_not_guess_whether_a_call_is_added_or_changed():
    with pytest.raises(UnusableReplyError, match="only a part"):
        merged("run(2)\n", module=f"{ONE}run(1)\n")


def test_a_long_string_in_a_lone_method_keeps_its_indent():
    body = 'return """\n        a\n    b"""'
    assert merged(f"    def total(self):\n        {body}\n") == MODULE.replace("return 0", body)


@pytest.mark.parametrize("unit", ["\t", "  "])
@pytest.mark.parametrize(
    "edit",
    [
        Replacement("a.py", "    return 1\n", "    if a:\n        return 2\n"),
        WholeFile("a.py", "def b():\n    if a:\n        return 2\n"),
        WholeFile("a.py", f"{ONE}def b():\n    if a:\n        return 2\n"),
    ],
)
def test_an_edit_follows_the_files_own_indentation(edit, unit):
    old, new = ONE + TWO, f"{ONE}def b():\n    if a:\n        return 2\n"
    assert edited(edit, old.replace("    ", unit).encode()).decode() == new.replace("    ", unit)


def test_a_recipe_gets_its_tab_unless_the_indentation_is_the_change():
    edit = Replacement("Makefile", "b:\n", "b:\n    two\n")
    assert edited(edit, b"a:\n\tone\nb:\n") == b"a:\n\tone\nb:\n\ttwo\n"
    assert merged(ONE, module=ONE.replace("    ", "\t")) == ONE


@pytest.mark.parametrize("typed", ["caf\ufffd cr\ufffdme", "café crème"])
def test_an_edited_line_keeps_its_bytes_that_are_not_utf8(typed):
    content = "a = 1  # café crème\n".encode("latin-1")
    old, new = f"a = 1  # {typed}\n", f"a = 2  # {typed}\n"
    for edit in (Replacement("a.py", old, new), WholeFile("a.py", new)):
        assert edited(edit, content) == content.replace(b"1", b"2")


@pytest.mark.parametrize("typed", ["cafe", "", "café thé"])
def test_bytes_that_are_not_utf8_are_neither_lost_nor_mixed(typed):
    with pytest.raises(UnusableReplyError, match="not UTF-8"):
        edited(WholeFile("a.py", f"a = 2  # {typed}\n"), b"a = 1  # caf\xe9\n")


def test_other_languages_may_lose_what_the_task_removes():
    reply = "function add(a, b) {\n  return a + b;\n}\n"
    assert edited(WholeFile("a.js", reply), SCRIPT.encode(), "Remove `sub`.").decode() == reply


@pytest.mark.parametrize(
    ("path", "old", "new", "lost"),
    [
        ("requirements.txt", "httpx==1\nuvicorn\n", "httpx==2\npyjwt\n", "uvicorn"),
        (".gitignore", "build\na\n", "dist\na\n", "build"),
        ("package.json", '{"scripts": {"lint": "x"}}', '{"scripts": {"t": "x"}}', "lint"),
        ("pyproject.toml", "[a]\n[tool]\n", "[a]\nb = 1\n", "tool"),
        ("README.md", "## Licence\nMIT\n## A\n", "## Use\nSo.\n## A\n", "Licence"),
        ("a.yml", "a:\n  port: 1\nb:\n  port: 1\n", "a:\n  port: 2\nb:\n", "b.port"),
        ("Makefile", "all:\nlint:\n", "all:\nrun:\n", "lint"),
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
        apply_edits([WholeFile("Procfile", "job: work\n")], tree.get, Removals(""), shown=[])
    assert apply_edits(
        [WholeFile("Procfile", "web: serve\njob: work\n")], tree.get, Removals(""), shown=[]
    )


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
    is_utf8 = content.decode(errors="replace").encode() == content
    old, new = f"    return {n}", "    return 'é'" if is_utf8 else "    return 'e'"
    expected = content.replace(old.encode(), new.encode())
    whole = expected.decode("utf-8-sig", errors="replace")
    for edit in (
        Replacement("a.py", old, new),
        WholeFile("a.py", f"def f{n}():\n{new}\n") if len(parts) > 1 else WholeFile("a.py", whole),
        WholeFile("a.py", whole),
    ):
        assert edited(edit, content) == expected
