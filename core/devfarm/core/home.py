"""Where the user's settings, store and caches are."""

import os
from pathlib import Path

import platformdirs


def home() -> Path:
    chosen = os.environ.get("DEVFARM_HOME")
    return (
        Path(chosen).expanduser().absolute() if chosen else platformdirs.user_data_path("devfarm")
    )
