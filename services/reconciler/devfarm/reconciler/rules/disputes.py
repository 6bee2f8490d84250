"""Whether attempts that differ agree against a check that a model wrote."""

import re
from collections import defaultdict
from collections.abc import Sequence

from devfarm.v1.checks_pb2 import AUTHOR_MODEL
from devfarm.v1.run_pb2 import Attempt, Dispute
from devfarm.v1.verdict_pb2 import STATUS_FAILED, STATUS_PASSED, CheckResult

# For each check's line, the code of each attempt and what it gave.
_Answers = dict[tuple[str, int], list[tuple[bytes, str]]]

_EMPTY_ANSWERS = {"0", "0.0", "False", "''", "[]", "{}", "()", "set()"}
_REMARKS = re.compile(rb'""".*?"""|\'\'\'.*?\'\'\'|/\*.*?\*/|(?:#|// )[^\n]*', re.DOTALL)


def find_disputes(attempts: Sequence[Attempt]) -> list[Dispute]:
    camps: dict[tuple[tuple[str, int, str], ...], list[Attempt]] = defaultdict(list)
    for attempt in attempts:
        if _only_answers_a_model_otherwise(attempt):
            camps[tuple((r.check_id, r.line, r.observed) for r in _failed(attempt))].append(attempt)
    answers = _answers(attempts)
    for camp in sorted(camps.values(), key=len, reverse=True):
        voices = len({_code(attempt) for attempt in camp})
        failed = _failed(camp[-1])
        if voices >= 2 and all(voices > _dissent(answers, result) for result in failed):
            return [
                Dispute(
                    check_id=result.check_id,
                    line=result.line,
                    probe=result.name,
                    expected=result.expected,
                    observed=result.observed,
                    attempts=[attempt.number for attempt in camp],
                )
                for result in failed
            ]
    return []


def _failed(attempt: Attempt) -> list[CheckResult]:
    return [result for result in attempt.verdict.results if result.status == STATUS_FAILED]


def _only_answers_a_model_otherwise(attempt: Attempt) -> bool:
    failed = _failed(attempt)
    if not failed or attempt.verdict.findings:
        return False
    if not all(result.author == AUTHOR_MODEL and result.answered for result in failed):
        return False
    if any(r.status == STATUS_PASSED and r.fails_on_base for r in attempt.verdict.results):
        return True
    # With nothing else to its name, code that gives one answer, or an empty one, does nothing.
    answers = {result.observed for result in failed}
    return not answers <= _EMPTY_ANSWERS and (len(answers) > 1 or len(failed) == 1)


def _answers(attempts: Sequence[Attempt]) -> _Answers:
    answers: _Answers = defaultdict(list)
    for attempt in attempts:
        code = _code(attempt)
        for result in attempt.verdict.results:
            if result.answered or result.status == STATUS_PASSED:
                answers[result.check_id, result.line].append((code, result.observed))
    return answers


def _dissent(answers: _Answers, disputed: CheckResult) -> int:
    """How many different attempts gave some other real answer, the expected one included."""
    given = answers[disputed.check_id, disputed.line]
    return len({code for code, answer in given if answer != disputed.observed})


def _code(attempt: Attempt) -> bytes:
    """The added lines without comments or spacing, which do not make code different."""
    lines = attempt.artifact.git_diff.splitlines()
    added = b"\n".join(line[1:] for line in lines if line.startswith(b"+"))
    return b"".join(_REMARKS.sub(b"", added).split())
