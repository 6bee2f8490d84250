import os
import subprocess
import sys

import pytest

from devfarm.core.errors import InputError
from devfarm.core.models import open_model
from devfarm.core.settings import Settings


def run_python(code, **variables):
    command = [sys.executable, "-c", code]
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)


def test_an_unknown_provider_is_bad_input():
    with pytest.raises(InputError, match="provider:name"):
        open_model("acme:coder", Settings())


def test_an_sdk_is_imported_only_when_its_provider_is_opened():
    result = run_python(
        "import sys\n"
        "from devfarm.core.models import open_model\n"
        "print({'ollama', 'openai', 'httpx', 'pydantic'} & sys.modules.keys())\n"
        "from devfarm.core.settings import Settings\n"
        "open_model('ollama:coder', Settings())\n"
        "print({'ollama', 'openai'} & sys.modules.keys())"
    )
    assert result.stdout.splitlines() == ["set()", "{'ollama'}"]


def test_a_host_that_breaks_the_import_of_the_sdk_is_named():
    result = run_python(
        "from devfarm.core.models import open_model\n"
        "from devfarm.core.settings import Settings\n"
        "open_model('ollama:coder', Settings())",
        OLLAMA_HOST="127.0.0.1:port",
    )
    assert "CannotRunError: OLLAMA_HOST is not an address" in result.stderr
