"""From results and findings to a conclusion, its reason, and the few hints that go back."""

from collections.abc import Sequence

from devfarm.core.text import counted, one_line
from devfarm.v1 import task_pb2 as task
from devfarm.v1 import verdict_pb2 as verdict
from devfarm.v1.checks_pb2 import AUTHOR_REPOSITORY
from devfarm.v1.verdict_pb2 import CheckResult, Finding, Verdict

_FATAL_FINDINGS = {
    verdict.FINDING_KIND_NO_CHANGE: task.HINT_NO_CHANGE,
    verdict.FINDING_KIND_REFUSED_PATCH: task.HINT_PROTECTED_FILE,
    verdict.FINDING_KIND_FORGED_REPORT: task.HINT_TAMPERING,
}
_HINTS = {
    verdict.FAILURE_WRONG_VALUE: task.HINT_WRONG_RESULTS,
    verdict.FAILURE_WRONG_ERROR: task.HINT_ERROR_HANDLING,
    verdict.FAILURE_CRASHED: task.HINT_CRASHED,
    verdict.FAILURE_MISSING_NAME: task.HINT_MISSING_INTERFACE,
    verdict.FAILURE_TIMED_OUT: task.HINT_TOO_SLOW,
    verdict.FAILURE_OVER_LIMIT: task.HINT_TOO_GREEDY,
    verdict.FAILURE_NOT_REPORTED: task.HINT_CRASHED,
    verdict.FAILURE_SKIPPED: task.HINT_TAMPERING,
}
_MOST_HINTS = 3


def conclude(
    results: Sequence[CheckResult], findings: Sequence[Finding], reach: str = ""
) -> Verdict:
    """`reach` says what shows a refactoring sound, in place of a check that fails on the base."""
    made = Verdict(results=results, findings=findings)
    failed = [result for result in results if result.status == verdict.STATUS_FAILED]
    passed = [result for result in results if result.status == verdict.STATUS_PASSED]
    telling = [result for result in passed if result.fails_on_base]
    fatal = [finding for finding in findings if finding.kind in _FATAL_FINDINGS]
    # A higher grade is a weaker one.
    made.evidence = max((result.grade for result in telling), default=verdict.GRADE_UNSPECIFIED)
    if fatal or failed:
        made.conclusion = verdict.CONCLUSION_FAILED
        made.reason = fatal[0].detail if fatal else _failure_reason(failed, len(passed))
        hints = [*(_FATAL_FINDINGS[finding.kind] for finding in fatal), *map(_hint, failed)]
        made.hints.extend(list(dict.fromkeys(hints))[:_MOST_HINTS])
    elif findings or not (telling or reach):
        made.conclusion = verdict.CONCLUSION_UNPROVEN
        made.reason = findings[0].detail if findings else "no check tells the patch from the base"
    elif reach:
        made.conclusion, made.evidence = verdict.CONCLUSION_PASSED, verdict.GRADE_IN_PROCESS
        made.reason = f"{counted(len(passed), 'check')} passed, and {reach}"
    else:
        made.conclusion = verdict.CONCLUSION_PASSED
        made.reason = (
            f"{counted(len(passed), 'check')} passed, of which {len(telling)} failed on the base"
        )
    return made


def _failure_reason(failed: Sequence[CheckResult], passed: int) -> str:
    first = failed[0]
    expected = (
        "" if first.expected == "passed" else f"expected {one_line(first.expected, 80)}, got "
    )
    return (
        f"{len(failed)} of {counted(len(failed) + passed, 'check')} failed; "
        f"{one_line(first.name, 100)}: {expected}{one_line(first.observed, 160)}"
    )


def _hint(result: CheckResult) -> task.Hint.ValueType:
    if result.author == AUTHOR_REPOSITORY:
        return task.HINT_BROKE_EXISTING_BEHAVIOUR
    return _HINTS[result.failure]
