import pytest

from devfarm.reconciler.improving.flags import flags_of
from devfarm.v1.checks_pb2 import FORM_EXAMPLES
from devfarm.v1.run_pb2 import (
    FLAG_PASTES_SOLUTION,
    FLAG_QUOTES_CHECK,
    FLAG_UNNAMED_SKILL,
    Candidate,
    Improvement,
)


@pytest.mark.parametrize(
    ("instructions", "knowledge", "flags"),
    [
        ("Use `maths`.", "Halves go up, so return result + 1.", []),
        ("Use `maths`.", "Begin with def nearest(number):", []),
        ("Use `maths`.", "Note that nearest( 2.5 ) is 3.", [FLAG_QUOTES_CHECK]),
        ("Use `maths`.", "Write `result = floor(number+0.5)`.", [FLAG_PASTES_SOLUTION]),
        ("Be careful.", "Halves go up.", [FLAG_UNNAMED_SKILL]),
    ],
)
def test_an_edit_is_flagged_for_what_a_person_should_look_at(instructions, knowledge, flags):
    improvement = Improvement()
    start = improvement.cases.add().start
    start.division.public_text = "Write `def nearest(number):`."
    start.plan.checks.add(form=FORM_EXAMPLES, source=">>> nearest(2.5)\n3\n")
    code = "def nearest(number):\n    result = floor(number + 0.5)\n    return result"
    improvement.probes.add(result={"passed": True}, transcript=[{"reply": code}])
    skills = [{"name": "maths", "text": knowledge}]
    candidate = Candidate(
        edit={"skills": skills}, harness={"instructions": instructions, "skills": skills}
    )

    assert list(flags_of(candidate, improvement)) == flags
