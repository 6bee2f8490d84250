import pytest

from devfarm.core.errors import InputError
from devfarm.core.settings import Settings
from devfarm.gateway.orders.plan_file import read_plan
from devfarm.v1.checks_pb2 import FORM_TYPESCRIPT_EXAMPLES

START = "spec = 'Do it.'\n[[tasks]]\npath = 'pkg/a.py'\n"


def read(text):
    return read_plan(text.encode(), Settings())[1]


def test_indented_checks_and_loosely_typed_paths_read_as_clean_ones():
    clean = START + "[[checks]]\ntask = 'pkg/a.py'\nsource = '''\ndef test():\n  pass\n'''"
    typed = clean.replace("pkg/a.py", ".\\pkg\\a.py ").replace("\n", "\n    ")

    assert read(typed) == read(clean)


def test_a_check_may_be_examples_for_node():
    [check] = read(START + "[[checks]]\nform = 'typescript_examples'\nsource = '> f()'").checks

    assert check.form == FORM_TYPESCRIPT_EXAMPLES


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ("[[tasks]]\npth = 'b.py'", "`path` of task 2"),
        ("rubric = ['Tidy.']", "`rubric` of task 1: .* move it above"),
        ('description = "Do.\\n\\n## Acceptance\\n\\n- Secret."', "task 1 is public"),
    ],
)
def test_a_slip_is_named_with_its_place(more, cause):
    with pytest.raises(InputError, match=cause):
        read(START + more)
