"""Aider, in an environment of its own, told to reach nothing but the model on loopback."""

import json
import os
import subprocess
import sys
from pathlib import Path

PACKAGES = ("aider-chat==0.86.2", "pytest==9.*")
TEST_COMMAND = "timeout 30 python -m pytest -q"

_QUIET = (
    *("--yes-always", "--no-analytics", "--no-check-update", "--no-show-release-notes"),
    *("--no-show-model-warnings", "--no-detect-urls", "--no-suggest-shell-commands"),
    *("--disable-playwright", "--no-gitignore", "--no-pretty", "--no-fancy-input"),
    # Its commit message would cost it a model call.
    "--no-auto-commits",
)


class Aider:
    def __init__(self, folder: Path, model: str, url: str, key: str = "unused") -> None:
        self._bin, home = _installed(folder / "aider"), folder / "aider-home"
        provider, _, name = model.partition(":")
        self._model = f"{'ollama_chat' if provider == 'ollama' else 'openai'}/{name}"
        # With these two files there, it does not try to download a list of models.
        prices = home / ".aider/caches/model_prices_and_context_window.json"
        prices.parent.mkdir(parents=True, exist_ok=True)
        facts = {"max_input_tokens": 8192, "input_cost_per_token": 0, "output_cost_per_token": 0}
        for path in (prices, home / ".aider.model.metadata.json"):
            path.write_text(json.dumps({self._model: facts}))
        self.env = {
            "HOME": str(home),
            "PATH": f"{self._bin}:{os.environ['PATH']}",
            "LANG": "C.UTF-8",
            "LITELLM_LOCAL_MODEL_COST_MAP": "True",
            "HF_HUB_OFFLINE": "1",
            "OLLAMA_API_BASE": url,
            "OPENAI_API_BASE": url,
            "OPENAI_API_KEY": key,
        }

    def command(self, message: str, target: str) -> list[str]:
        testing = ("--auto-test", "--test-cmd", TEST_COMMAND)
        asking = ("--model", self._model, "--message", message, target)
        return [str(self._bin / "aider"), *_QUIET, *testing, *asking]

    def tests_pass(self, repository: Path) -> bool:
        tested = subprocess.run(
            TEST_COMMAND.split(), cwd=repository, env=self.env, capture_output=True
        )
        return tested.returncode == 0


def _installed(venv: Path) -> Path:
    if not (done := venv / "installed").exists():
        print("Installing Aider.", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", venv], check=True)
        subprocess.run([venv / "bin/pip", "install", "--quiet", *PACKAGES], check=True)
        done.touch()
    return venv / "bin"
