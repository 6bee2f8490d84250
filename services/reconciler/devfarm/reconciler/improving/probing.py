"""A probe's beginning and end. In between it takes the same steps as any run."""

from devfarm.core.errors import CannotRunError
from devfarm.reconciler.rules.progress import next_probe
from devfarm.reconciler.rules.summary import summarise
from devfarm.v1.harness_pb2 import ORIGIN_BASE, Harness, Origin
from devfarm.v1.optimization_pb2 import ProbeResult
from devfarm.v1.run_pb2 import (
    OUTCOME_ERROR,
    OUTCOME_FAILED,
    OUTCOME_PASSED,
    FinishedProbe,
    Improvement,
    Run,
)


def harnesses_of(run: Run) -> dict[Origin.ValueType, Harness]:
    """Those that may be run, each under the name of who first wrote it."""
    offers = run.improvement.candidates
    own = {c.offer.editor: c.harness for c in offers if c.offer.harness == c.offer.editor}
    return {ORIGIN_BASE: run.harness} | own


def begin_probe(run: Run) -> None:
    inner, probe = run.improvement.probe, next_probe(run.improvement)
    assert probe is not None
    inner.CopyFrom(run.improvement.cases[probe.case_number].start)
    inner.ClearField("spend")
    inner.probe.CopyFrom(probe)
    inner.harness.CopyFrom(harnesses_of(run)[probe.harness])


def end_probe(improvement: Improvement) -> FinishedProbe:
    inner = improvement.probe
    usage = summarise(inner).usage
    finished = FinishedProbe(
        result=ProbeResult(
            probe=inner.probe,
            passed={OUTCOME_PASSED: True, OUTCOME_FAILED: False}.get(inner.outcome),
            tokens=usage.input_tokens + usage.output_tokens,
        ),
        outcome=inner.outcome,
        reason=inner.reason,
        hints=inner.attempts[-1].hints if inner.attempts else [],
    )
    is_first = all(_kind(each) != _kind(finished) for each in improvement.probes)
    if is_first and not improvement.cases[inner.probe.case_number].held_out:
        finished.transcript.extend(inner.transcript)
    improvement.probes.append(finished)
    improvement.ClearField("probe")
    if next_probe(improvement) is None:
        _end_round(improvement)
    return finished


def _end_round(improvement: Improvement) -> None:
    """One probe that cannot run is left out. If none can, the fault is not theirs."""
    size = len(improvement.advice.probes)
    improvement.ClearField("advice")
    if all(each.outcome == OUTCOME_ERROR for each in improvement.probes[-size:]):
        last = improvement.probes[-1]
        spec = improvement.cases[last.result.probe.case_number].start.order.spec_path
        reason = f"{spec}: {last.reason}"
        del improvement.probes[-size:]
        raise CannotRunError(reason)


def _kind(finished: FinishedProbe) -> tuple[int, int, int]:
    return finished.result.probe.case_number, finished.result.probe.harness, finished.outcome
