"""For generated files, edits and replies, the result is the intended tree or a refusal."""

import difflib
import random
from collections import Counter

from devfarm.execution.edits.refusal import UnusableReplyError
from tests.execution.trying import tree_after

CASES = 2000
# Each part has one line with VALUE in it, and N stands for the part's number.
PARTS = {
    "calc.py": [
        "def f_N(x):\n\tif x:\n\t\treturn VALUE\n\treturn x\n\n",
        'def g_N():\n\tsize = VALUE  # café\n\treturn """\n```\n=======\n"""\n\n',
        "class C_N:\n\tdef m(self):\n\t\treturn VALUE\n\n",
    ],
    "app.js": ["function f_N(x) {\n\tif (x) {\n\t\treturn VALUE;\n\t}\n}\n"],
    "my settings.yml": ["key_N:\n  port: VALUE\n  name: café\n", "list_N:\n  - VALUE\n  - b\n"],
    "Makefile": ["goal_N: a\n\techo VALUE\n\t-rm b\n\n"],
    "GUIDE.md": [
        "## Part N\n\nThe files are VALUE:\n\n```\ncalc.py\napp.js\n```\n\n",
        "See VALUE\n```\ncalc.py\n```\nand part N\n",
        "Heading\n=======\nVALUE\n\n```sh\nls\n```\n",
        "<<<<<<< HEAD\nVALUE\n=======\ntheirs\n>>>>>>> side\n",
        "Write\n<<<<<<< SEARCH\nVALUE\n=======\nnew\n>>>>>>> REPLACE\n",
        "- item\n  ```\n  VALUE\n  ```\n-- a\n++ b\nDELETE calc.py\n",
    ],
}
CHATTER = ["", "", "\n", "Sure!\n\n", "\nThat should do it.\n\n"]


def text_of(lines):
    return "".join(f"{line}\n" for line in lines)


def whole(path, old, new, at, dice):
    return new


def search(path, old, new, at, dice):
    start, after = max(0, at - dice.randint(0, 3)), len(old) - at - 1 - dice.randint(0, 3)
    old, new = (lines[start : len(lines) - max(after, 0)] for lines in (old, new))
    top, end = dice.choice([("<<<<<<<", ">>>>>>>"), ("-------", "+++++++")])
    return [f"{top} SEARCH", *old, "=======", *new, f"{end} REPLACE"]


def diff(path, old, new, at, dice):
    names = f"a/{path}", f"b/{path}"
    return list(difflib.unified_diff(old, new, *names, n=dice.randint(1, 3), lineterm=""))


def envelope(path, old, new, at, dice):
    hunks = ["@@" if line[:2] == "@@" else line for line in diff(path, old, new, at, dice)[2:]]
    return ["*** Begin Patch", f"*** Update File: {path}", *hunks, "*** End Patch"]


def definition(path, old, new, at, dice):
    if not path.endswith(".py"):
        return new
    tops = [n for n, line in enumerate(new) if line.startswith(("def ", "class "))]
    return new[max(n for n in tops if n <= at) : min([n for n in tops if n > at] or [len(new)])]


def block_for(path, old, new, at, dice, forms=(whole, search, diff, envelope, definition)):
    """Its lines, and which of them frame the change."""
    form = dice.choice(forms)
    body, fence = form(path, old, new, at, dice), dice.choice(["```", "```", "````"])
    label = dice.choice(["", {"md": "markdown", "yml": "yaml"}.get(path.split(".")[-1], "")])
    name = dice.choice(["{}", "**{}**", "### File: `{}`"]).format(path)
    lines = [name, fence + label, *body, fence]
    marks = {search: [2, len(lines) - 2], diff: [2, 3, 4], envelope: [2, 3, len(lines) - 2]}
    return lines, [0, 1, len(lines) - 1, *marks.get(form, [])]


def mangled(lines, frame, dice):
    at = dice.choice(frame)
    return dice.choice(
        [
            lines[:at] + lines[at + 1 :],
            lines[: at + 1] + lines[at:],
            [
                *lines[:at],
                lines[at].replace("SEARCH", "OLD").replace("File", "Path"),
                *lines[at + 1 :],
            ],
            lines[: dice.randrange(2, len(lines))],
            lines + lines,
        ]
    )


def encoded(lines, style):
    encoding, ending, ends_open = style
    text = text_of(lines)
    return (text.removesuffix("\n") if ends_open else text).replace("\n", ending).encode(encoding)


def generated(dice):
    """The tree, the intended tree, the reply, and whether the reply is mangled."""
    tree, intended, reply, is_mangled = {}, {}, "", False
    for path in dice.sample(sorted(PARTS), dice.randint(1, 3)):
        parts = [dice.choice(PARTS[path]) for _ in range(dice.randint(2, 4))]
        text = "".join(
            p.replace("_N", f"_{n}").replace(" N", f" {n}").replace("VALUE", f"v{n}00")
            for n, p in enumerate(parts)
        )
        old = text.rstrip("\n").split("\n")
        at = dice.choice([n for n, line in enumerate(old) if "00" in line])
        changed = old[at].replace("00", "11")
        new = [*old[:at], *dice.choice([[changed], [old[at], changed]]), *old[at + 1 :]]
        unit = dice.choice(["\t", "  ", "    "]) if path.endswith((".py", ".js")) else "\t"
        typed = dice.choice([unit, "    "]) if unit == "\t" or path.endswith(".py") else unit
        encoding = dice.choice(["utf-8", "utf-8", "utf-8-sig", "latin-1"])
        style = encoding, dice.choice(["\n", "\r\n"]), dice.random() < 0.3
        tree[path], intended[path] = (
            encoded([line.replace("\t", unit) for line in lines], style) for lines in (old, new)
        )
        old, new = ([line.replace("\t", typed) for line in lines] for lines in (old, new))
        lines, frame = block_for(path, old, new, at, dice)
        if not is_mangled and dice.random() < 0.3:
            lines, is_mangled = mangled(lines, frame, dice), True
        reply += dice.choice(CHATTER) + text_of(lines)
    return tree, intended, reply + dice.choice(CHATTER), is_mangled


def outcomes(seeds):
    counts = Counter()
    for seed in seeds:
        tree, intended, reply, is_mangled = generated(random.Random(seed))
        try:
            assert tree_after(reply, tree) == intended, f"seed {seed}:\n{reply}"
            counts[is_mangled, "applied"] += 1
        except UnusableReplyError:
            counts[is_mangled, "refused"] += 1
    return counts


def test_a_reply_gives_exactly_the_intended_tree_or_is_refused():
    counts = outcomes(range(CASES))
    # Refusing everything would be safe too.
    assert counts[False, "applied"] > 5 * counts[False, "refused"]
    assert min(counts[True, "applied"], counts[True, "refused"]) > CASES / 10
