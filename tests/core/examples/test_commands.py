import pytest

from devfarm.core.errors import InputError
from devfarm.core.examples.commands import Command, parse_commands


def test_commands_have_output_status_and_lines():
    assert parse_commands("$ a\none\n\ntwo\n\n# fails\n$ b\nno\n[2]\n$ c\n$\n") == [
        Command("a", "one\n\ntwo\n", 0, 1, 4),
        Command("b", "no\n", 2, 7, 9),
        Command("c", "", 0, 10, 10),
    ]


@pytest.mark.parametrize("prompt", ["", "> "])
@pytest.mark.parametrize(
    "command",
    [
        "echo a \\\nb",
        "echo a |\nwc",
        "true &&\nfalse ||\necho 'a\n# b'",
        "cat <<'END' > f\nit's\n\n$ 5\nEND",
        "for x in a; do\n  if true; then echo done; fi\ndone",
        "case a in\na) echo if;;\nesac",
        "f() {\necho $((1 << n))\n}",
        "echo \"it's\" # don't",
        'echo "$(echo "it\'s")"',
    ],
)
def test_a_command_goes_on_until_it_is_complete(command, prompt):
    typed = command.replace("\n", f"\n{prompt}")
    [parsed] = parse_commands(f"$ {typed}\nout\n")
    assert (parsed.command, parsed.output) == (command, "out\n")


@pytest.mark.parametrize(
    ("typed", "output"),
    [
        ("> quoted", "> quoted\n"),
        ("[3]\n[0]", "[3]\n"),
        ("[300]", "[300]\n"),
        ("# A", "# A\n"),
        ("# A\n\n# End", "# A\n\n# End\n"),
    ],
)
def test_output_may_look_like_markup(typed, output):
    first, _ = parse_commands(f"$ show\n{typed}\n$ true\n")
    assert (first.command, first.output, first.status) == ("show", output, 0)


@pytest.mark.parametrize(
    ("source", "line"), [("ls\n$ ls\n", 1), ("$ a\n$ echo 'b\n$ c\n", 2), ("$ cat <<A\nb\n", 1)]
)
def test_a_malformed_block_is_refused(source, line):
    with pytest.raises(InputError, match=f"^line {line}: "):
        parse_commands(source)
