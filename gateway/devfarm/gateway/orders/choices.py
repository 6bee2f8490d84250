"""What the flags of the commands that start or resume a run come to."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Choices:
    by_model: bool = True
    review: str = "gate"
    attempts: int = 0
    install: bool = False
    usd: float | None = None
    tokens: int | None = None
    seconds: float | None = None
    detach: bool = False
    as_json: bool = False
