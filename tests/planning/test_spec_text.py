from devfarm.planning.spec_text import named_paths


def test_paths_come_in_order_without_repeats():
    text = "# `a.py`\n\nEdit `./src/a/b.ts`, `Makefile`,\n`a.py::f`, `.gitignore` and `größe.py`.\n"
    assert named_paths(text) == ["a.py", "src/a/b.ts", "Makefile", ".gitignore", "größe.py"]


def test_other_names_are_not_paths():
    names = "os.path add 1.5 Node.js https://a.org/b.py /api/login ../a.py .py src/ response.json"
    names += " application/json console.log *.py example.com/a.html"
    assert named_paths(" ".join(f"`{name}`" for name in names.split())) == []


def test_code_blocks_name_no_paths():
    assert named_paths("```js\nload(`a.js`)\n```\n") == []
