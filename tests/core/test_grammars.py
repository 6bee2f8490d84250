import pytest

from devfarm.core.grammars import syntax_error


@pytest.mark.parametrize(
    ("path", "source"),
    [
        ("a.mjs", b"export const a = await b?.c;\n"),
        ("a.jsx", b"const a = <p>hi</p>;\n"),
        ("a.ts", b"const a = <number>b;\n"),
        ("a.tsx", b"const a: Node = <p>hi</p>;\n"),
        ("a.cjs", b"#!/usr/bin/env node\n"),
        ("a.js", b"\xef\xbb\xbflet a;\r\n"),
        ("a.js", b""),
        ("a.py", b"def ("),
        ("a.go", b"func ("),
    ],
)
def test_sound_scripts_and_other_languages_have_no_syntax_error(path, source):
    assert syntax_error(path, source) is None


@pytest.mark.parametrize(
    ("path", "source", "message"),
    [
        ("a.js", b"let a;\nfunction b() {\n  return 1;\n", "line 3: missing }"),
        ("a.ts", b"let a;\nlet b = = 1;\nlet c = = 2;\n", "line 2: invalid syntax at `=`"),
    ],
)
def test_the_first_syntax_error_is_given_with_its_line(path, source, message):
    assert syntax_error(path, source) == message
