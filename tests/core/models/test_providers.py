import os
import subprocess
import sys

import pytest

from devfarm.core.errors import CannotRunError, InputError
from devfarm.core.models import open_model
from devfarm.core.models.ollama_chat import ollama_endpoint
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
        "print({'ollama', 'openai', 'httpx'} & sys.modules.keys())"
    )
    assert result.stdout.splitlines() == ["set()", "{'httpx'}"]


@pytest.mark.parametrize(
    ("host", "url"),
    [
        ("box", "http://box:11434"),
        (":8080", "http://127.0.0.1:8080"),
        ("[::1]", "http://[::1]:11434"),
        ("http://box", "http://box"),
        ("https://box/ollama/", "https://box/ollama"),
        ("box:80/ollama", "http://box/ollama"),
    ],
)
def test_a_host_is_read_as_ollama_reads_it(host, url):
    assert ollama_endpoint(host).url == url


def test_a_malformed_host_is_named():
    with pytest.raises(CannotRunError, match="OLLAMA_HOST is not an address"):
        open_model("ollama:coder", Settings(ollama_host="127.0.0.1:port"))
