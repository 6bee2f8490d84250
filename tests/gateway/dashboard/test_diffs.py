import pytest
from markupsafe import Markup

from devfarm.gateway.dashboard.diffs import MOST_LINES, highlighted


def change(repo, before, after):
    repo.commit(before)
    repo.commit(after)
    return highlighted(repo.git("show", "--format=", "--binary"))


def rows(file):
    texts = (Markup(line.code.replace(" ", "\0")).striptags() for line in file.lines)
    return [
        (line.kind, line.old, line.new, text.replace("\0", " "))
        for line, text in zip(file.lines, texts, strict=True)
        if line.kind != "note"
    ]


def test_lines_that_look_like_headers_stay_in_their_file_with_their_numbers(repo):
    before, after = "keep\n-- a/other\nend", "keep\n++ b/other\n@@ -1 +1 @@\nend"

    (file,) = change(repo, {"q.sql": before}, {"q.sql": after}).files

    assert file.path == "q.sql"
    assert rows(file) == [
        ("kept", 1, 1, "keep"),
        ("removed", 2, None, "-- a/other"),
        ("added", None, 2, "++ b/other"),
        ("added", None, 3, "@@ -1 +1 @@"),
        ("kept", 3, 4, "end"),
    ]


def test_a_file_is_shown_even_if_no_line_of_it_changed(repo):
    before = {"gone.py": "x = 1\n", "old name.txt": "the same\n"}
    after = dict.fromkeys(before) | {"new name.txt": "the same\n", "logo.png": b"\0\1", "é": ""}

    assert {file.path: file.remarks for file in change(repo, before, after).files} == {
        "gone.py": ["deleted file"],
        "logo.png": ["new file", "GIT binary patch"],
        "new name.txt": ["rename from old name.txt"],
        "é": ["new file"],
    }


@pytest.mark.parametrize("name", ["größe.py", "日本 語.py", 'a "b" \\n.py', "a\nb.py"])
def test_a_name_that_git_quotes_is_shown_as_it_is(repo, name):
    files = change(
        repo, {f"1{name}": "old\n"}, {f"1{name}": None, f"2{name}": "old\n", name: "x\n"}
    )

    assert {file.path: file.remarks for file in files.files} == {
        f"2{name}": [f"rename from 1{name}"],
        name: ["new file"],
    }


@pytest.mark.parametrize("name", ["a.py", "a.html", "a.md", "a.sh", "a.unknown"])
def test_no_text_becomes_markup_hides_or_moves_a_line(name):
    lines = ["", "<script>", "# \u202eevil", "a\rb\x0cc", "", "last"]
    body = "".join(f"+{line}\n" for line in lines)

    (file,) = highlighted(f"--- /dev/null\n+++ b/{name}\n@@ -0,0 +1,6 @@\n{body}").files

    shown = ["", "<script>", "# \\u202eevil", "a\\rb\\x0cc", "", "last"]
    assert rows(file) == [("added", None, n, text) for n, text in enumerate(shown, 1)]


def test_a_huge_diff_says_how_much_is_left_out():
    diff = highlighted(f"--- a/a\n+++ b/a\n@@ -0,0 +1,{MOST_LINES} @@\n" + "+x\n" * MOST_LINES)

    assert diff.files[0].count("added") + diff.lines_left_out == MOST_LINES
    assert diff.lines_left_out == 3
