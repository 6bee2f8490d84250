"""What the flags of the commands that start or resume a run come to."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Choices:
    plan: str = "model"
    review: str = "gate"
    attempts: int = 0
    install: bool = False
    usd: float | None = None
    tokens: int | None = None
    seconds: float | None = None
    detach: bool = False
    as_json: bool = False


@dataclass(frozen=True)
class Change:
    """What to verify: a patch or a branch, against the base or else HEAD."""

    patch: Path | None = None
    branch: str | None = None
    base: str | None = None
