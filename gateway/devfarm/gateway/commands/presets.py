"""`devfarm init`: writes a choice of models to the user's settings, and keeps the rest."""

import sys

import tomlkit
from rich.prompt import Prompt

from devfarm.core.home import home
from devfarm.core.settings import DEFAULT_MODEL, load_settings, read_toml
from devfarm.gateway.views.terminal import say

PRESETS = {
    "local": {"model": DEFAULT_MODEL},
    "hybrid": {
        "model": DEFAULT_MODEL,
        "planning_model": "openrouter:qwen/qwen3-max",
        "verification_model": "openrouter:qwen/qwen3.5-flash-02-23",
    },
}


def ask_which() -> str:
    say("local   every role on this machine; nothing leaves it")
    say("hybrid  the local coder, with a planner and a reviewer on OpenRouter")
    if not sys.stdin.isatty():
        say("Taking local; choose with --preset.")
        return "local"
    return Prompt.ask("Preset", choices=list(PRESETS), default="local")


def write_preset(name: str) -> None:
    path = home() / "config.toml"
    content = path.read_bytes() if path.exists() else b""
    read_toml(content, str(path))
    config = tomlkit.parse(content.decode("utf-8-sig"))
    for key in ("planning_model", "execution_model", "verification_model"):
        config.pop(key, None)
    config.update(PRESETS[name])
    home().mkdir(mode=0o700, parents=True, exist_ok=True)
    path.write_text(tomlkit.dumps(config), encoding="utf-8")

    say(f"Wrote the {name} preset to {path}.")
    if name == "hybrid":
        say("OpenRouter will be sent your specs, a map of the repository, and each passing diff.")
        if not load_settings().openrouter_api_key:
            say(f"Put OPENROUTER_API_KEY=... in {home() / '.env'}.")
    say(
        f"Next: `devfarm models pull {DEFAULT_MODEL.removeprefix('ollama:')}`, "
        "then `devfarm doctor`."
    )
