"""The worker's earlier steps as it is shown them, with the oldest shortened to fit."""

import functools
from collections.abc import Sequence

from devfarm.core.models import estimate_tokens
from devfarm.core.templates import render
from devfarm.core.text import abridged
from devfarm.v1.execution_pb2 import Step

# A reply, and what the worker was told in return.
Turn = tuple[str, str]

_SHORT_CHARACTERS = 400
_FRAME_TOKENS = 20
_STEPS_OF_WARNING = 5


def history(steps: Sequence[Step], most_steps: int, room: int) -> list[Turn]:
    turns = [
        (step.reply.strip() or "…", _told(step, most_steps - number))
        for number, step in enumerate(steps, 1)
    ]
    excess = sum(map(_tokens, turns)) - room
    for index, turn in enumerate(turns[:-1]):
        if excess > 0:
            turns[index] = _shortened(turn, _SHORT_CHARACTERS)
            excess -= _tokens(turn) - _tokens(turns[index])
    while excess > 0 and len(turns) > 1:
        excess -= _tokens(turns.pop(0))
    if excess > 0:  # a character is seldom more than a token
        return [_shortened(turn, max(room // 2, _SHORT_CHARACTERS)) for turn in turns]
    return turns


def _told(step: Step, steps_left: int) -> str:
    left = steps_left if steps_left <= _STEPS_OF_WARNING else None
    return render(__package__, "step", step=step, steps_left=left)


def _shortened(turn: Turn, most: int) -> Turn:
    return abridged(turn[0], most), abridged(turn[1], most)


@functools.lru_cache(256)
def _tokens(turn: Turn) -> int:
    return sum(map(estimate_tokens, turn)) + _FRAME_TOKENS
