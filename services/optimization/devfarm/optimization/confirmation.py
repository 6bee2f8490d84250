"""A betting test of the gate's winner, on pairs of probes that played no part in choosing it.

Where just one of a pair passes, a share of the pot is staked on that being the winner. If the
winner is no better, the bet is fair at best, and by Ville's inequality the pot ever grows GOAL
times with a chance of at most 1 / GOAL, however often it is looked at.
"""

from collections.abc import Sequence

from devfarm.optimization.samples import Results
from devfarm.v1.harness_pb2 import ORIGIN_BASE, Origin
from devfarm.v1.optimization_pb2 import Confirmation

MOST_PAIRS = 20
STAKE = 0.8
# Reached by 6 wins to 0, 9 to 1, 11 to 2, 14 to 3.
GOAL = 25


def confirm(
    results: Results, winner: Origin.ValueType, cases: Sequence[int], first_repeat: int
) -> Confirmation:
    """Takes the cases in turn, and stops as soon as the goal is reached or out of reach."""
    pairs = wins = losses = 0
    while _pot(wins, losses) < GOAL <= _pot(wins + MOST_PAIRS - pairs, losses):
        case, repeat = cases[pairs % len(cases)], first_repeat + pairs // len(cases)
        before, after = (side[case] for side in results.of([ORIGIN_BASE, winner], [case], [repeat]))
        pairs += 1
        if before.scored and after.scored:
            wins += after.passed > before.passed
            losses += after.passed < before.passed
    return Confirmation(confirmed=_pot(wins, losses) >= GOAL, pairs=pairs, wins=wins, losses=losses)


def _pot(wins: int, losses: int) -> float:
    return (1 + STAKE) ** wins * (1 - STAKE) ** losses
