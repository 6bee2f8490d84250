"""What to point out in an edit. That takes both sides of the wall, so it is done here."""

from collections.abc import Iterator

from devfarm.core.harness import is_named
from devfarm.reconciler.walls.quoting import quotes_sealed_text
from devfarm.v1.run_pb2 import (
    FLAG_PASTES_SOLUTION,
    FLAG_QUOTES_CHECK,
    FLAG_UNNAMED_SKILL,
    Candidate,
    Flag,
    Improvement,
    Run,
)
from devfarm.v1.task_pb2 import TaskInput

# In characters, without spaces. A shorter line, such as `return result`, is in any program.
_SHORTEST_LINE = 14


def flags_of(candidate: Candidate, improvement: Improvement) -> Iterator[Flag.ValueType]:
    edit, harness = candidate.edit, candidate.harness
    added = "\n".join([*edit.additions, *(skill.text for skill in edit.skills)])
    if any(quotes_check(added, case.start) for case in improvement.cases):
        yield FLAG_QUOTES_CHECK
    if any(line in _bare(added) for line in _lines_written(improvement)):
        yield FLAG_PASTES_SOLUTION
    if not all(is_named(skill, harness.instructions) for skill in harness.skills):
        yield FLAG_UNNAMED_SKILL


def quotes_check(text: str, start: Run) -> bool:
    task, sides = TaskInput(description=text), start.division
    return quotes_sealed_text(task, start.plan.checks, sides.sealed_criteria, sides.public_text)


def _lines_written(improvement: Improvement) -> Iterator[str]:
    """By the worker in probes that passed, and not copied from its task."""
    for finished in improvement.probes:
        if finished.result.passed:
            start = improvement.cases[finished.result.probe.case_number].start
            public = _bare(start.division.public_text)
            for exchange in finished.transcript:
                lines = map(_bare, exchange.reply.splitlines())
                yield from (n for n in lines if len(n) >= _SHORTEST_LINE and n not in public)


def _bare(text: str) -> str:
    return "".join(text.split())
