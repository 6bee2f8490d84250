import pytest

from devfarm.core.errors import InputError
from devfarm.gateway.orders.project import read_project
from devfarm.v1.run_pb2 import Project

CLEAN = 'test_command = "make check"\ntest_report = "out/**/*.xml"\nwithheld = ["/data/a.csv"]\n'


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace('"/data', '"./data').replace('"out', '"./out'),
        CLEAN.replace('"make check"', '"""\nmake check\n"""') + "# a\u00a0note",
    ],
)
def test_a_file_means_the_same_however_it_is_saved_or_typed(text):
    assert read_project(text.encode()) == Project(
        test_command="make check", test_report="out/**/*.xml", withheld_patterns=["/data/a.csv"]
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('\ntest_command = "make\u00a0check"', "line 2 has a no-break space"),
        ("withheld = ['data\\a.csv']", "withheld.0: separate folders with /"),
        ('withheld = "data"', "withheld: Input should be a valid list"),
        ('ollama_host = "elsewhere"', "cannot set 'ollama_host'"),
        ('test_report = "out.xml"', "add the test_command"),
        *(
            (CLEAN.replace("out/**/*.xml", path), "test_report: give a path from the root")
            for path in ("../out.xml", "/out.xml", "out/", "out/**", "**.xml")
        ),
    ],
)
def test_what_cannot_be_meant_is_refused_with_its_cause(text, message):
    with pytest.raises(InputError, match=message):
        read_project(text.encode())
