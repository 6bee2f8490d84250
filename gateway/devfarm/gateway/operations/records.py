"""The words and figures in which runs are shown."""

from typing import Any

from devfarm.core.text import counted
from devfarm.v1.layer_pb2 import Usage
from devfarm.v1.run_pb2 import Attempt, Outcome, Run
from devfarm.v1.runs_pb2 import RunSummary
from devfarm.v1.verdict_pb2 import UnreachedLines


def word(enum: Any, value: int) -> str:
    """`needs_review` for OUTCOME_NEEDS_REVIEW, and nothing for an unspecified value."""
    names = enum.DESCRIPTOR.values_by_number
    prefix = names[0].name.removesuffix("UNSPECIFIED")
    return str(names[value].name).removeprefix(prefix).lower() if value else ""


def standing(summary: RunSummary) -> str:
    return word(Outcome, summary.outcome) or ("paused" if summary.paused else "running")


def cost(usage: Usage) -> str:
    if not usage.HasField("cost_usd"):
        return "unknown"
    return f"${usage.cost_usd:.4f}" if 0 < usage.cost_usd < 1 else f"${usage.cost_usd:.2f}"


def spent(seconds: float, usage: Usage) -> str:
    tokens = f"{usage.input_tokens:,} tokens in, {usage.output_tokens:,} out"
    calls = [counted(usage.calls, "model call"), tokens] if usage.calls else []
    return ", ".join([f"{seconds:.1f} s", *calls])


def line_ranges(unreached: UnreachedLines) -> str:
    spans: list[list[int]] = []
    for line in unreached.lines:
        if spans and spans[-1][-1] == line - 1:
            spans[-1][1:] = [line]
        else:
            spans.append([line])
    return f"{unreached.path}:" + ",".join("-".join(map(str, span)) for span in spans)


def judged_attempt(run: Run) -> Attempt:
    """The attempt that the outcome rests on; failing that, the last with a verdict."""
    if run.deciding_attempt:
        return run.attempts[run.deciding_attempt - 1]
    return next((each for each in reversed(run.attempts) if each.HasField("verdict")), Attempt())
