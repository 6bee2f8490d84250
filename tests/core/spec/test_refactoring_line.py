import pytest

from devfarm.core.errors import InputError
from devfarm.core.spec import read_spec


def sealing(text):
    return read_spec(f"# Tidy\n\nDo it.\n\n## Acceptance\n\n{text}\n", ["Acceptance"])


@pytest.mark.parametrize(
    "text",
    [
        "preserves: behaviour",
        "Preserves: Behavior.",
        "- [ ] preserve:behaviour",
        "1. **Preserves:** behaviour",
        "**preserves: behaviour**",
        "* `preserves: behavior`",
        'preserves : "behaviour"',
        "### preserves: behaviour",
        "```yaml\npreserves: behaviour\n```",
        "must-pass:\n- a.py::test_b\n- preserves: behaviour",
        ">>> 1\n1\npreserves: behaviour",
    ],
)
def test_it_is_read_as_people_type_it(text):
    spec = sealing(text)

    assert (spec.preserves_behaviour, spec.criteria, spec.warnings) == (True, (), ())
    assert "preserve" not in (spec.public_text + "".join(c.source for c in spec.checks)).lower()


@pytest.mark.parametrize(
    "text",
    [
        "preserves behaviour",
        "preserves = behavior",
        "perserves: behaviour",
        "preserves: behavoir",
        "preserves: true",
        "preserves: behaviour, except for errors",
        "preserves: existing behaviour",
        "**Preserves behaviour**",
    ],
)
def test_a_near_miss_is_refused(text):
    with pytest.raises(InputError, match=r"line 7: .*`preserves: behaviour`"):
        sealing(text)


@pytest.mark.parametrize(
    ("text", "warnings"),
    [("It preserves behaviour for empty lists.", 0), ("Preserves: the order of the keys", 1)],
)
def test_a_sentence_stays_a_criterion(text, warnings):
    spec = sealing(text)

    assert (spec.preserves_behaviour, spec.criteria) == (False, (text,))
    assert len(spec.warnings) == warnings


def test_in_public_it_has_no_effect_and_is_warned_of():
    spec = read_spec("# Tidy\n\npreserves: behaviour\n", ["Acceptance"])

    assert not spec.preserves_behaviour
    assert "no effect here" in spec.warnings[0]
