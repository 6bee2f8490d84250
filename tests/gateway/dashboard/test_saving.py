"""What a save does to the bytes that were not edited, and when a spec counts as edited."""

import random
import re

import pytest

from devfarm.core.errors import InputError
from devfarm.gateway.operations.spec_files import SpecFile, is_edited_since
from devfarm.v1.run_pb2 import Run


def saved(folder, content, edit):
    file = SpecFile(folder, "spec.md")
    file.path.write_bytes(content.encode())
    text, version = file.read()
    file.write(edit(re.sub(r"\r\n?", "\n", text)), version)
    return file.path.read_bytes().decode()


def test_changing_words_changes_nothing_else(tmp_path):
    chance = random.Random(0)
    for _ in range(200):
        lines = chance.choices(["old", "new", "a", " ", "é\u2028\x0c"], k=chance.randrange(30))
        ended = (line + chance.choice(["\n", "\r\n", "\r"]) for line in lines)
        content = "".join([chance.choice(["", "\ufeff"]), *ended, chance.choice(["", "old"])])

        assert saved(tmp_path, content, lambda text: text) == content
        assert saved(tmp_path, content, lambda text: text.replace("old", "new", 1)) == (
            content.replace("old", "new", 1)
        )


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("new\na\nb\nc\nd", "new\r\na\r\nb\nc\r\nd"),
        ("b\nc\nd\nnew\n", "b\nc\r\nd\r\nnew\r\n"),
        ("A\nb\nnew\nc\nD", "A\r\nb\nnew\r\nc\r\nD"),
        ("a\nb", "a\r\nb"),
    ],
)
def test_a_line_keeps_its_end_as_it_moves_and_a_new_one_gets_the_usual(tmp_path, typed, expected):
    assert saved(tmp_path, "a\r\nb\nc\r\nd", lambda _: typed) == expected


@pytest.mark.parametrize("content", ["é".encode("latin-1"), "a".encode("utf-16-le")])
def test_a_file_that_a_browser_would_spoil_is_neither_opened_nor_replaced(tmp_path, content):
    file = SpecFile(tmp_path, "spec.md")
    file.path.write_bytes(content)

    for use in (file.read, lambda: file.write("a", "")):
        with pytest.raises(InputError, match="UTF-8"):
            use()
    assert file.path.read_bytes() == content


def test_a_spec_is_edited_only_if_it_says_something_else(tmp_path):
    run = Run(
        order={"spec_path": "s.md", "spec_text": "a\n", "base": {"repository": str(tmp_path)}}
    )
    assert not is_edited_since(run)
    for content, is_edited in {b"\xef\xbb\xbfa\r\n": False, b"b\n": True}.items():
        (tmp_path / "s.md").write_bytes(content)
        assert is_edited_since(run) == is_edited

    run.order.given_plan.SetInParent()
    assert is_edited_since(run)
    run.created_at.FromJsonString("2999-01-01T00:00:00Z")
    assert not is_edited_since(run)
