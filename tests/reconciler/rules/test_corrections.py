import pytest

from devfarm.core.errors import InputError
from devfarm.reconciler.rules.corrections import corrected
from devfarm.v1.checks_pb2 import FORM_JAVASCRIPT_EXAMPLES, Check
from tests.core.examples.test_node import results


@pytest.mark.parametrize(
    "source", ["> f(1,\n... 2)\n4\n> g()\n5\n", "f(1,\n2) // => 4\ng() // => 5\n"]
)
@pytest.mark.parametrize(
    ("correction", "read"),
    [("{\n  a: 1\n}", ("{\na: 1\n}", None)), ("raises TypeError: no", ("", "TypeError"))],
)
def test_a_correction_replaces_one_result(source, correction, read):
    check = Check(form=FORM_JAVASCRIPT_EXAMPLES, source=source)

    (probe, want, exception), other = results(corrected(check, 1, correction))

    assert (probe, want.replace("  ", ""), exception) == ("f(1,\n2)", *read)
    assert other == ("g()", "5", None)


def test_a_correction_cannot_add_a_probe():
    with pytest.raises(InputError, match="no further probe"):
        corrected(Check(form=FORM_JAVASCRIPT_EXAMPLES, source="> f()\n1\n"), 1, "2\n> g()")
