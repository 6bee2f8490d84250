from contextlib import suppress
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from devfarm.execution.edits.applying import (
    Deletion,
    Rename,
    Replacement,
    WholeFile,
    checked_path,
)
from devfarm.execution.edits.refusal import UnusableReplyError
from devfarm.execution.replies.blocks import Files
from devfarm.execution.replies.reader import read_reply
from tests.execution.trying import tree_after

CODE = "def add(a, b):\n    return a + b\n"
BLOCK = f"```python\n{CODE}```\n"
DRAFT = "```python\ndef add(): pass\n```\n"
SEARCH = "<<<<<<< SEARCH\nold\n=======\nnew\n>>>>>>> REPLACE\n"
LABELS = [
    "calc.py",
    "./calc.py",
    "### File: calc.py",
    "**calc.py**",
    "**File:** `calc.py`",
    "1. `calc.py`:",
    "📄 calc.py (updated)",
    "--- calc.py ---",
    "calc.py\n",
    "Here is the new `calc.py`:",
    "```\ncalc.py\n```",
]


def parse_reply(reply, targets):
    edits = read_reply(reply, Files(targets)).edits
    return [replace(edit, path=checked_path(edit.path)) for edit in edits]


@pytest.mark.parametrize(
    "reply",
    [
        *(f"{label}\n{BLOCK}" for label in LABELS),
        *(f"```{info}\n{CODE}```" for info in ("calc.py", "python:calc.py", 'py title="calc.py"')),
        f"```python\n# calc.py\n{CODE}```",
        f"```\ncalc.py\n{CODE}```",
        f"```markdown\ncalc.py\n{BLOCK}```",
    ],
)
def test_a_file_is_named_in_any_usual_way(reply):
    assert parse_reply(reply, ["other.py", "calc.py"]) == [WholeFile("calc.py", CODE)]


@pytest.mark.parametrize(
    "reply",
    [
        BLOCK,
        CODE,
        f"calc.py\n{CODE}",
        BLOCK.replace("\n", "\r\n"),
        f"Sure! Here it is: {BLOCK}Hope that helps.",
        f"~~~\n{CODE}~~~",
        f"Code...\n{BLOCK}",
        f"Node.js\n{BLOCK}",
        f"**Input/Output**\n{BLOCK}",
        "1. Write:\n   ```python\n   def add(a, b):\n       return a + b\n   ```",
        f"<think>\n{DRAFT}```\n</think>\n{BLOCK}",
        f"<think>hm</think>{BLOCK}",
        f"Maybe\n{DRAFT}no.</think>\n{BLOCK}",
        f"Maybe\n```python\ndef add(\n</think>\n{BLOCK}",
        f"<think>\nEasy.\n{BLOCK}",
        f"{BLOCK}Usage:\n```python\nprint(add(1, 2))\n```\nOutput:\n```\n3\n```",
        f"```bash\npip install x\n```\n{BLOCK}```pycon\n>>> add(1, 2)\n3\n```",
        f"calc.py\n{BLOCK}With `calc.py`:\n```python\nfrom calc import add\nprint(add(1, 2))\n```",
        f"{BLOCK}```python\ndef test_add():\n    assert add(1, 2) == 3\n```",
        f"{BLOCK}Once more:\n{BLOCK}",
        f"Here is an example implementation:\n{BLOCK}Then:\n```python\nadd(1, 2)\n```",
    ],
)
def test_the_only_target_is_found_among_chatter(reply):
    assert parse_reply(reply, ["calc.py"]) == [WholeFile("calc.py", CODE)]


@pytest.mark.parametrize(
    ("path", "fence", "text"),
    [
        ("a.md", "```", "# A\n\n```sh\nls\n```\n\nMore.\n"),
        ("a.md", "```", "# A\n\n```\nls\n```\n\n```\npwd\n```\n"),
        ("a.md", "````", "```\nunclosed\n"),
        ("a.md", "```", "Models write\n</think>\nat times.\n"),
        ("a.py", "```", 'def f():\n    """Use:\n\n    ```\n    f()\n    ```\n    """\n'),
        ("a.py", "```", 'Q = \'"""\'\nHELP = """\n```\nf()\n```\n"""\n'),
        ("a.py", "```", 'TAGS = "<think>", "</think>"\nS = """\nDELETE a.py\n"""\n'),
        ("pkg/__init__.py", "```", ""),
        ("my notes.txt", "```", "a\n"),
    ],
)
def test_a_files_text_arrives_as_written(path, fence, text):
    reply = f"{path}\n{fence}\n{text}{fence}\nb.py\n{BLOCK}"
    assert parse_reply(reply, [path]) == [WholeFile(path, text), WholeFile("b.py", CODE)]


def test_several_targets_are_told_apart_by_comment_or_language():
    both = [WholeFile("a.py", CODE), WholeFile("b.py", "x = 1\n")]
    assert parse_reply(f"```\n# a.py\n{CODE}\n# b.py\nx = 1\n```", ["a.py", "b.py"]) == both
    assert parse_reply(f"{BLOCK}b.py\n```\nx = 1\n```", ["a.py", "b.py"]) == both[::-1]
    assert parse_reply(f"{BLOCK}```json\n{{}}\n```", ["b.json", "a.py"]) == [
        WholeFile("a.py", CODE),
        WholeFile("b.json", "{}\n"),
    ]


@pytest.mark.parametrize("label", ["`my notes.txt`\n```", '```text title="my notes.txt"'])
def test_a_new_name_with_a_space_is_read_if_it_is_quoted(label):
    assert parse_reply(f"{label}\na\n```", []) == [WholeFile("my notes.txt", "a\n")]


def test_an_illustration_is_reported():
    reading = read_reply(f"{BLOCK}```sh\npip install x\n```", Files(["calc.py"]))
    assert reading.illustrations == ["pip install x\n"]


@pytest.mark.parametrize(
    "change",
    [
        "------- SEARCH\nb: 2\n=======\nb: 3\n+++++++ REPLACE\n",
        "*** Begin Patch\n*** Update File: s.yml\n@@\n a: 1\n-b: 2\n+b: 3\n*** End Patch\n",
        "--- a/s.yml\n+++ b/s.yml\n@@ -70,9 +70,9 @@\n a: 1\n-b: 2\n+b: 3\n",
        "@@ ... @@\na: 1\n-b: 2\n+b: 3\n",
    ],
)
@pytest.mark.parametrize("form", ["s.yml\n```yaml\n{}```", "```\n{}```", "{}"])
def test_a_change_is_read_in_any_usual_form(change, form):
    assert tree_after(form.format(change), {"s.yml": b"a: 1\nb: 2\n"}) == {"s.yml": b"a: 1\nb: 3\n"}


@pytest.mark.parametrize(
    "change",
    [
        "diff --git a/a.txt b/b.txt\nsimilarity index 100%\nrename from a.txt\nrename to b.txt\n"
        "diff --git a/c.txt b/c.txt\ndeleted file mode 100644\n"
        "--- a/c.txt\n+++ /dev/null\n@@ -1 +0,0 @@\n-c\n"
        "--- /dev/null\n+++ b/d e.txt\t\n@@ -0,0 +1 @@\n+d\n",
        "*** Begin Patch\n*** Update File: a.txt\n*** Move to: b.txt\n*** Delete File: c.txt\n"
        "*** Add File: d e.txt\n+d\n*** End Patch\n",
    ],
)
def test_a_diff_renames_deletes_and_makes_files(change):
    tree = {"a.txt": b"a\n", "c.txt": b"c\n"}
    after = tree_after(f"```\n{change}```", tree, task="a.txt, c.txt")
    assert after == {"b.txt": b"a\n", "d e.txt": b"d\n"}


@pytest.mark.parametrize(
    "block", ["<<<<<<< ORIGINAL\nb\n=======\nc\n>>>>>>> UPDATED\n", f"a\n{SEARCH}", "-b\n+c\n"]
)
def test_the_marks_of_an_edit_never_become_the_file(block):
    with pytest.raises(UnusableReplyError, match="malformed"):
        tree_after(f"list.txt\n```\n{block}```", {"list.txt": b"a\nb\n"})


@pytest.mark.parametrize(
    "own", ["Heading\n=======\n", SEARCH, "# b.py\n", "```\nb.py\nc.py\n```\n"]
)
@pytest.mark.parametrize(
    "form",
    [
        "a.rst\n````\nTop:\n{0}new end\n````",
        "a.rst\n```\n<<<<<<< SEARCH\n{0}end\n=======\n{0}new end\n>>>>>>> REPLACE\n```",
    ],
)
def test_a_files_own_content_is_no_marker(own, form):
    after = tree_after(form.format(own), {"a.rst": f"Top:\n{own}end\n".encode()}, ["a.rst", "b.py"])
    assert after == {"a.rst": f"Top:\n{own}new end\n".encode()}


def test_a_document_is_not_ended_at_a_fence_that_it_has_now():
    with pytest.raises(UnusableReplyError, match="four backticks"):
        tree_after("a.md\n```\nNew\nSee\n```\n", {"a.md": b"See\n```\nls\n```\n"})


def test_a_fenced_list_of_names_does_not_end_a_document():
    guide = "# Guide\n\nThe files:\n\n```\ncalc.py\nnotes.txt\n```\n\nThat is all.\n"
    reply = f"GUIDE.md\n```markdown\n{guide}```\ncalc.py\n{BLOCK}"
    assert tree_after(reply, {}, ["calc.py"]) == {
        "GUIDE.md": guide.encode(),
        "calc.py": CODE.encode(),
    }
    with pytest.raises(UnusableReplyError, match="four backticks"):
        tree_after(reply.replace("```\n\nThat", "```\nThat"), {}, ["calc.py"])


@pytest.mark.parametrize("reply", [f"calc.py\n{BLOCK}", f"```\n# calc.py\n{CODE}```"])
def test_a_target_without_its_folder_is_the_target(reply):
    assert parse_reply(reply, ["src/calc.py"]) == [WholeFile("src/calc.py", CODE)]


@pytest.mark.parametrize(
    "reply", [f"a.py\n```python\n{SEARCH}```", f"```\na.py\n{SEARCH}```", f"**a.py**\n{SEARCH}"]
)
def test_a_replacement_is_read_with_or_without_a_fence(reply):
    assert parse_reply(reply, ["b.py", "a.py"]) == [Replacement("a.py", "old\n", "new\n")]


def test_orders_and_further_replacements_keep_their_order():
    second = SEARCH.replace("new\n", "```\n")
    reply = f"DELETE `c.py`\nDELETE /users/1\nRENAME b.py -> a.py\na.py\n{SEARCH}```\n{second}```"
    assert parse_reply(reply, []) == [
        Deletion("c.py"),
        Rename("b.py", "a.py"),
        Replacement("a.py", "old\n", "new\n"),
        Replacement("a.py", "old\n", "```\n"),
    ]


@pytest.mark.parametrize(
    ("reply", "feedback"),
    [
        ("", "no code"),
        ("Done", "no code"),
        ("```\n```", "empty"),
        (f"<think>\n{DRAFT}But wait", "thinking"),
        (f"```python\n{CODE}", "not closed"),
        (f"b.py\n{BLOCK}calc.py\n```python\n{CODE}", "not closed"),
        (DRAFT + BLOCK, "unclear"),
        (f"calc.py\n{DRAFT}calc.py\n{BLOCK}", "twice"),
        ("<<<<<<< SEARCH\nold\n=======\n", "not finished"),
        ("<<<<<<< SEARCH\nold\n>>>>>>> REPLACE\n", "malformed"),
        ("```diff\n--- a\n+++ b\n@@ -1 +1 @@\n-a\n+b\n```", "no b to search"),
        ("```diff\n-a\n+b\n```", "no calc.py to search"),
        ("```diff\ndiff --git a/a b/a\nold mode 100644\nnew mode 100755\n```", "changes no line"),
        (f"a.py\n```\n{SEARCH}and this\n```", "in no SEARCH block"),
        (f"{BLOCK}--- a/b.py\n+++ b/b.py\n@@ -1 +1 @@\n-a\n+b\n", "outside a block"),
        *(
            (f"calc.py\n{BLOCK}{rest}", "unclear which file")
            for rest in (
                "It gives:\n```\n3\n```",
                "With `calc.py`:\n```python\nfrom calc import add\ndef main(): ...\n```",
                "release notes.md\n```\nNew.\n```",
                "And the settings:\n```yaml\na: 1\n```",
                "Add this:\n```python\nLIMIT = add(1, 2)\n```",
                "```python\nif __name__ == '__main__':\n    print(add(1, 2))\n```",
                "```bash\nrm old.py\n```",
                "```bash\npython calc.py > sums.txt\n```",
            )
        ),
        (f"It builds on `util.py`:\n{BLOCK}", "unclear which file"),
        ("a.md\n```\nThe files:\n\n```\ncalc.js\n", "not closed"),
        ("RENAME a.py", "RENAME old -> new"),
        *(
            (f"{path}\n{BLOCK}", "not allowed")
            for path in ("/tmp/a.py", "../a.py", "a/.GIT/config", "a\x07.py", "C:\\a.py")
        ),
    ],
)
def test_an_unusable_reply_gets_feedback(reply, feedback):
    with pytest.raises(UnusableReplyError, match=feedback):
        tree_after(reply, {}, ["calc.py"])


PIECES = [*LABELS, *SEARCH.split("\n"), CODE, BLOCK, SEARCH, "```", "````", "<think>", "</think>"]
PIECES += ['"""', "DELETE calc.py", "RENAME calc.py -> a/b.py", "class A:", "    x = 1", "a.md", ""]


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(
    st.lists(st.sampled_from(PIECES) | st.text(max_size=6), max_size=10).map("\n".join),
    st.sampled_from([[], ["calc.py"], ["calc.py", "a.md"]]),
)
def test_any_reply_is_applied_or_refused_and_loses_no_code(reply, targets):
    with suppress(UnusableReplyError):
        tree = {"calc.py": b"def keep():\n    return 'old'\n"}
        assert b"def keep():" in tree_after(reply, tree, targets, "Write add.")["calc.py"]
