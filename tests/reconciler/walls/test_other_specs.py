import pytest

from devfarm.core.settings import SEALED_HEADINGS
from devfarm.reconciler.walls.other_specs import is_spec

EXAMPLES = "## Tests\n```pycon\n>>> f()\n1\n```\n"


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("a.md", "## Acceptance\nIt works.\n"),
        ("README.md", "## Tests\n### Hidden tests\nIt works.\n"),
        ("specs/a.MD", EXAMPLES),
        ("specs/history.md", EXAMPLES),
        ("a.md", "## Tests\n```pycon\n>>>f(\n"),
        ("a.md", "## Tests\n```\n$ node wc.js\n0\n```\n"),
        ("a.md", "## Tests\n```\n$ echo test | node wc.js\n1\n```\n"),
        ("a.md", "## Tests\nmust-pass: a.py::b\n"),
        ("a.md", "```\nnever closed\n## Acceptance\nIt works.\n"),
    ],
)
def test_a_file_with_sealed_content_is_a_spec(path, text):
    assert is_spec(path, text, SEALED_HEADINGS)


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("README.md", EXAMPLES),
        ("CONTRIBUTING.md", "## Tests\n```console\n$ pytest\n3 passed\n```\n"),
        ("docs/setup.md", "## Tests\nRun them.\n```\n$ python -m pytest\n$ npm test\n```\n"),
        ("a.py", "# Acceptance\n"),
        ("a.md", ""),
    ],
)
def test_a_manual_is_not_a_spec(path, text):
    assert not is_spec(path, text, SEALED_HEADINGS)
