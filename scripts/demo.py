"""Takes examples/calculator.md to a passing branch in a scratch repository, with a real model."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from devfarm.core.errors import FarmError
from devfarm.core.settings import DEFAULT_MODEL, load_settings
from devfarm.gateway.commands.pulling import pull_showing_progress
from devfarm.gateway.farm.model_pull import (
    FALLBACK_SOURCE,
    RegistryUnreachableError,
    has_model,
    name_for,
)
from devfarm.gateway.farm.ollama_server import ollama_host

SPEC = Path(__file__).resolve().parent.parent / "examples" / "calculator.md"
DEVFARM = Path(sys.executable).with_name("devfarm")


def get_model(host: str, wanted: str) -> str:
    stand_ins = [name_for(FALLBACK_SOURCE)] if wanted == DEFAULT_MODEL else []
    for name in (wanted, *stand_ins):
        if has_model(host, name):
            return name
    print(f"Getting {wanted}.", flush=True)
    try:
        return pull_showing_progress(host, wanted)
    except RegistryUnreachableError:
        if not stand_ins:
            raise
        print(
            f"Ollama's registry cannot be reached. Importing {FALLBACK_SOURCE} from Hugging Face "
            "instead; this takes a few minutes.",
            flush=True,
        )
        return pull_showing_progress(host, FALLBACK_SOURCE)


def scratch_repository() -> Path:
    folder = Path(tempfile.mkdtemp(prefix="calculator-"))
    shutil.copy(SPEC, folder)
    git = [
        "git",
        "-c",
        "user.name=Demo",
        "-c",
        "user.email=demo@localhost",
        "-c",
        "commit.gpgsign=false",
    ]
    for arguments in (
        ["init", "-q", "-b", "main"],
        ["add", "."],
        ["commit", "-qm", "Add the spec"],
    ):
        subprocess.run([*git, *arguments], cwd=folder, check=True)
    return folder


def main() -> int:
    settings = load_settings()
    model = settings.model_for("execution")
    if not model.startswith("ollama:"):
        return run({})
    with ollama_host(settings, install=True) as host:
        assert host is not None
        return run({"OLLAMA_HOST": host, "DEVFARM_MODEL": get_model(host, model)})


def run(settings: dict[str, str]) -> int:
    folder = scratch_repository()
    command = ["run", SPEC.name, "--plan", "direct", "--review", "off"]
    if model := settings.get("DEVFARM_MODEL"):
        print(f"\n$ export DEVFARM_MODEL={model}", end="")
    print(f"\n$ cd {folder}\n$ devfarm {shlex.join(command)}", flush=True)
    return subprocess.run([DEVFARM, *command], cwd=folder, env=os.environ | settings).returncode


if __name__ == "__main__":
    try:
        sys.exit(main())
    except FarmError as error:
        sys.exit(f"devfarm: {error}")
