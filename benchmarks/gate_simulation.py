"""How often an improvement proposes an edit, where each probe is a toss of a weighted coin.

    python benchmarks/gate_simulation.py [TRIALS]

The decisions are made by the code that the optimization process runs.
"""

import random
import sys
from collections.abc import Mapping
from dataclasses import dataclass

from devfarm.optimization.procedure import advise
from devfarm.v1.harness_pb2 import ORIGIN_BASE, ORIGIN_COMPOSER, ORIGIN_DOMAIN, ORIGIN_INVARIANT
from devfarm.v1.optimization_pb2 import (
    IMPROVEMENT_OUTCOME_NO_FAILURES,
    IMPROVEMENT_OUTCOME_PROPOSAL,
    AdviseRequest,
    Assessment,
    Rules,
)

SEED = 1
EDITORS = (ORIGIN_INVARIANT, ORIGIN_DOMAIN, ORIGIN_COMPOSER)


@dataclass
class Rates:
    """Shares of the improvements in which a case failed, so that editing began."""

    # The composed harness passed the gate.
    gate: float
    # It did, or an editor's own did.
    fallbacks: float
    proposed: float
    mean_probes: float


def simulate(before: float, after: float, cases: int, trials: int) -> Rates:
    """Every case passes at the rate `before` under the base, and `after` under all three edits."""
    coin = random.Random(SEED)
    chances = {ORIGIN_BASE: before} | dict.fromkeys(EDITORS, after)
    ended: list[tuple[Assessment, int]] = []
    while len(ended) < trials:
        assessment, probes = _improve(coin, chances, cases)
        if assessment.outcome != IMPROVEMENT_OUTCOME_NO_FAILURES:
            ended.append((assessment, probes))
    return Rates(
        gate=sum(each.gates[0].passed for each, _ in ended) / trials,
        fallbacks=sum(each.gates[-1].passed for each, _ in ended) / trials,
        proposed=sum(each.outcome == IMPROVEMENT_OUTCOME_PROPOSAL for each, _ in ended) / trials,
        mean_probes=sum(probes for _, probes in ended) / trials,
    )


def _improve(
    coin: random.Random, chances: Mapping[int, float], cases: int
) -> tuple[Assessment, int]:
    request = AdviseRequest(rules=Rules(repeats=3), training_cases=range(cases))
    # What the editors write does not depend on the tosses, so they can answer in advance.
    for editor in EDITORS:
        request.offers.add(editor=editor, harness=editor)
    while (advice := advise(request)).probes:
        for probe in advice.probes:
            passed = coin.random() < chances[probe.harness]
            request.results.add(probe=probe, passed=passed, tokens=1000)
    return advice.assessment, len(request.results)


def main(trials: int) -> None:
    print("| Cases | Pass rate | Gate | With fallbacks | Proposed | Probes |")
    print("|---|---|---|---|---|---|")
    useless = [(rate, rate) for rate in (0.05, 0.2, 0.35, 0.5, 0.65, 0.8, 0.95)]
    for cases in (1, 5):
        for before, after in [*useless, (0.2, 0.5), (0.2, 0.8)]:
            rates = simulate(before, after, cases, trials)
            print(
                f"| {cases} | {before:.0%} → {after:.0%} | {rates.gate:.1%} | {rates.fallbacks:.1%}"
                f" | {rates.proposed:.2%} | {rates.mean_probes:.0f} |",
                flush=True,
            )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 10_000)
