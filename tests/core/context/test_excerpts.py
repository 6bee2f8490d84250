import random
import re

import pytest

from devfarm.core.context.excerpts import excerpt
from devfarm.core.models import estimate_tokens

MARK = re.compile(r"(?:#|//) \[lines (\d+)-(\d+) not shown\]\n")


def filler(template, count=100):
    return "".join(template.replace("N", str(number)) for number in range(count))


HELPER = "def round_down(value):\n    return value // 1\n"
METHOD = (
    "    @logged\n    def withdraw(self, amount):\n"
    '        """Refuses an overdraft."""\n        self.left -= round_down(amount)\n'
)
PYTHON = (
    f"import os\n\n{HELPER}\n"
    + filler("def other_N(x):\n    y = x * N + x * x - 1\n    return y + y * y - 1\n\n")
    + "class Account:\n"
    + filler("    def method_N(self):\n        return self.left * N + self.left - 1\n\n")
    + METHOD
    + "\nclass Wallet:\n    def withdraw(self):\n        return 'some coins, all small'\n"
)
FUNCTION = "/** Says hello. */\nexport const greet = (name) => {\n  return `hi ${name}`;\n};\n"
ROUTE = "app.get('/health', (request, response) => {\n  response.send('fine');\n});\n"
SCRIPT = (
    f"import app from './app.js';\n{FUNCTION}"
    + filler("function otherN(x) {\n  const y = x * N + x * x - 1;\n  return y;\n}\n")
    + ROUTE
)
GO = filler("var beforeN = N\n") + "func Shutdown() {\n\tstop()\n}\n" + filler("var afterN = N\n")


def restored(shown, source):
    lines = re.findall(r"[^\n]*\n|[^\n]+", source)
    return MARK.sub(lambda mark: "".join(lines[int(mark[1]) - 1 : int(mark[2])]), shown)


def test_a_file_that_fits_is_given_as_it_is():
    assert excerpt("a.py", PYTHON, "anything", estimate_tokens(PYTHON)) == PYTHON


@pytest.mark.parametrize("text", ["Fix `Account.withdraw`.", "Allow a small overdraft amount."])
def test_a_method_comes_whole_with_its_class_header_imports_and_what_it_calls(text):
    shown = excerpt("a.py", PYTHON, text, 300)
    for part in (METHOD, "class Account:\n", "import os\n", HELPER):
        assert part in shown


def test_the_named_definition_is_the_last_thing_to_go():
    shown = excerpt("a.py", HELPER + filler("value_N = N\n"), "`round_down`", 38)
    assert shown == f"{HELPER}# [lines 3-102 not shown]\n"


def test_spare_room_goes_to_other_signatures():
    shown = excerpt("a.py", PYTHON, "`round_down`", 200)
    assert "def other_1(x):\n# [lines 11-13 not shown]\ndef other_2(x):\n" in shown


@pytest.mark.parametrize(("text", "budget"), [("`Account.withdraw`", 40), ("`Account`", 500)])
def test_there_is_no_excerpt_if_the_named_definition_does_not_fit(text, budget):
    assert excerpt("a.py", PYTHON, text, budget) is None


def test_a_class_too_long_to_show_can_still_be_given_a_method():
    assert "class Account:\n" in excerpt("a.py", PYTHON, "Add `deposit` to `Account`.", 300)


@pytest.mark.parametrize("path", ["a.js", "a.ts", "a.tsx"])
def test_a_script_function_comes_with_its_comment_and_gaps_are_script_comments(path):
    shown = excerpt(path, SCRIPT, "`greet`", 75)
    assert shown == f"import app from './app.js';\n{FUNCTION}// [lines 6-408 not shown]\n"


def test_matching_code_outside_any_definition_is_shown():
    assert ROUTE in excerpt("a.js", SCRIPT, "The health route reports uptime.", 300)


def test_other_languages_get_a_window_round_the_matching_line():
    shown = excerpt("a.go", GO, "`Shutdown` must wait.", 100)
    window = "".join(GO.splitlines(keepends=True)[97:104])
    assert shown == f"// [lines 1-97 not shown]\n{window}// [lines 105-203 not shown]\n"


def test_the_top_of_a_file_is_shown_when_no_word_matches():
    assert excerpt("a.go", GO, "quiche", 100).startswith("var before0 = 0\n")


def test_there_is_no_excerpt_if_no_line_fits():
    assert excerpt("a.txt", "word " * 500, "word", 100) is None


@pytest.mark.parametrize("seed", range(40))
def test_an_excerpt_is_within_budget_and_its_marks_account_for_every_missing_line(seed):
    chance = random.Random(seed)
    path, source = chance.choice([("a.py", PYTHON), ("a.ts", SCRIPT), ("a.go", GO)])
    letters = list(source.replace("\n", chance.choice(["\n", "\r\n"])))
    for odd in chance.choices(["\f", "\u2028", "é", "\udcff", "\r", "(", "\n", '"'], k=5):
        letters.insert(chance.randrange(len(letters)), odd)
    source = "".join(letters[: -chance.randrange(1, 9)])
    budget = chance.randrange(100, 1200)
    shown = excerpt(path, source, "withdraw, greet and shutdown", budget)
    assert estimate_tokens(shown) <= budget
    assert restored(shown, source) == source
