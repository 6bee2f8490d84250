import subprocess
from importlib.metadata import version

from tests.farm import DEVFARM


def test_it_says_which_release_it_is():
    said = subprocess.check_output([DEVFARM, "--version"], text=True)

    assert said == f"devfarm {version('devfarm')}\n"
