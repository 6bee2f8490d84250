import pytest

from devfarm.core.harness import skills_for
from devfarm.v1.harness_pb2 import Harness, Skill


@pytest.mark.parametrize(
    ("instructions", "task", "enters"),
    [
        ("Use `dates`.", "Parse a Date.", True),
        ("Use `dates`.", "def parse_date(text)", True),
        ("Use `dates`.", "Write it in C++.", True),
        ("Use `dates`.", "Update the record.", False),
        ("Mind the dates.", "Parse a date.", False),
    ],
)
def test_a_skill_enters_only_when_named_and_a_keyword_matches(instructions, task, enters):
    skill = Skill(name="dates", keywords=["date", "c++", ""])

    assert bool(skills_for(Harness(instructions=instructions, skills=[skill]), task)) == enters
