"""The results of probes, by harness and case. To ask for some that are lacking is to order them."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

from devfarm.v1.harness_pb2 import ORIGIN_BASE, Origin, Tally
from devfarm.v1.optimization_pb2 import AdviseRequest, Probe, ProbeResult


@dataclass(frozen=True)
class Sample:
    """The scored probes of one case under one harness."""

    scored: int
    # One for each that passed.
    passing_tokens: tuple[int, ...]

    @property
    def passed(self) -> int:
        return len(self.passing_tokens)

    @property
    def rate(self) -> Fraction:
        return Fraction(self.passed, self.scored)

    def tally(self) -> Tally:
        return Tally(passed=self.passed, scored=self.scored)


# By case.
Samples = dict[int, Sample]


class ProbesNeededError(Exception):
    def __init__(self, probes: list[Probe]) -> None:
        self.probes = probes


class Results:
    def __init__(self, request: AdviseRequest) -> None:
        self.rules, self.held_out_cases = request.rules, request.held_out_cases
        self._training_cases = request.training_cases
        self._results = {
            (r.probe.case_number, r.probe.harness, r.probe.repeat): r for r in request.results
        }

    def training(self, harness: Origin.ValueType) -> Samples:
        return self.of([harness], self._training_cases, range(self.rules.repeats))[0]

    def fresh_baseline(self) -> Samples:
        """The base's first probes were chosen for failing, so anything looks good beside them."""
        repeats = self.rules.repeats
        return self.of([ORIGIN_BASE], self._training_cases, range(repeats, 2 * repeats))[0]

    def of(
        self, harnesses: Sequence[Origin.ValueType], cases: Sequence[int], repeats: Sequence[int]
    ) -> list[Samples]:
        """For each harness in turn. Raises ProbesNeededError unless all of them have been run."""
        lacking = [
            Probe(case_number=case, harness=harness, repeat=repeat)
            for case in cases
            for harness in harnesses
            for repeat in repeats
            if (case, harness, repeat) not in self._results
        ]
        if lacking:
            raise ProbesNeededError(lacking)
        return [
            {case: _sample([self._results[case, harness, n] for n in repeats]) for case in cases}
            for harness in harnesses
        ]


def _sample(results: list[ProbeResult]) -> Sample:
    scored = [result for result in results if result.HasField("passed")]
    return Sample(len(scored), tuple(result.tokens for result in scored if result.passed))
