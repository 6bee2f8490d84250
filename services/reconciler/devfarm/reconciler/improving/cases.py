"""Makes an improvement of cases: runs whose plan and checks are frozen, with no attempts."""

import os
import secrets
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from pathlib import PurePosixPath

from devfarm.core.errors import InputError
from devfarm.core.text import counted, one_line
from devfarm.reconciler.intake import check_model
from devfarm.v1.harness_pb2 import Harness
from devfarm.v1.improvements_pb2 import CaseSummary, Label
from devfarm.v1.run_pb2 import (
    OUTCOME_FAILED,
    OUTCOME_PASSED,
    REVIEW_MODE_OFF,
    Case,
    Improvement,
    Order,
    Run,
)
from devfarm.v1.runs_pb2 import RunSummary


def case_from_order(taken: Run, *, held_out: bool) -> Case:
    """The improvement plans it, once."""
    if taken.order.HasField("patch") or taken.order.plan_only:
        raise InputError(f"{taken.order.spec_path} asks for no code, so it cannot be a case")
    case = Case(start=taken, held_out=held_out)
    _allow_one_attempt(case.start)
    return case


def case_from_run(run: Run, *, held_out: bool) -> Case:
    start = Run(order=run.order, division=run.division, plan=run.plan)
    start.order.planning_model = ""
    start.plan.environment_ready = False
    start.plan.settled_after = 0
    if start.plan.tasks[-1].repair:
        del start.plan.tasks[-1]
    _allow_one_attempt(start)
    return Case(start=start, run_id=run.run_id, held_out=held_out)


def protected_by(protection: Run) -> Case:
    (case,) = protection.improvement.cases
    case.start.ready = case.start.plan.environment_ready = False
    return case


def standing_failures(newest_first: Iterable[RunSummary]) -> list[str]:
    """The ids of the runs that failed, and are the last of their spec to have been scored."""
    last: dict[tuple[str, str, str], RunSummary] = {}
    for run in newest_first:
        if run.harness_version and run.attempts and run.outcome in (OUTCOME_PASSED, OUTCOME_FAILED):
            last.setdefault((run.repository, run.spec_path, run.title), run)
    return [run.run_id for run in last.values() if run.outcome == OUTCOME_FAILED]


def distinct(cases: Iterable[Case]) -> list[Case]:
    kept: list[Case] = []
    for case in cases:
        if not is_among(case, kept):
            kept.append(case)
    return kept


def is_among(case: Case, others: Iterable[Case]) -> bool:
    return any(case.start.division.public_text == o.start.division.public_text for o in others)


def summary_of(case: Case) -> CaseSummary:
    return CaseSummary(
        run_id=case.run_id,
        spec_path=case.start.order.spec_path,
        repository=case.start.order.base.repository,
        held_out=case.held_out,
        label=case.label,
    )


def apply_labels(training: Sequence[Case], labels: Iterable[Label]) -> None:
    for label in labels:
        named = [case for case in training if _answers_to(case, label.case_name)]
        if len(named) != 1:
            raise InputError(
                f"{label.case_name!r} names {counted(len(named), 'training case')}; "
                "label one, by its spec's file name or its run's id"
            )
        named[0].label = one_line(label.text)


def improvement_run(improvement: Improvement, terms: Order, harness: Harness) -> Run:
    """`terms` holds the models and the budget, which take the place of the cases' own."""
    check_model(terms.execution_model)
    run = Run(run_id=secrets.token_hex(6), order=terms, harness=harness, improvement=improvement)
    run.created_at.FromDatetime(datetime.now(UTC))
    cases = run.improvement.cases
    if any(case.start.order.review != REVIEW_MODE_OFF for case in cases):
        check_model(terms.verification_model)
    else:
        run.order.verification_model = ""
    for case in cases:
        order = case.start.order
        order.execution_model = terms.execution_model
        order.verification_model = terms.verification_model
        order.ClearField("budget")
        if not case.held_out:
            _withhold_specs(case.start, [other.start.order for other in cases if other.held_out])
    run.order.planning_model = next(filter(None, (c.start.order.planning_model for c in cases)), "")
    # Every run has a base. A step that needs another case's opens that one.
    run.order.base.CopyFrom(cases[0].start.order.base)
    return run


def _allow_one_attempt(start: Run) -> None:
    start.order.attempts = 1
    for task in start.plan.tasks:
        task.allowance = 1


def _answers_to(case: Case, name: str) -> bool:
    path = PurePosixPath(case.start.order.spec_path)
    return name in (str(path), path.name, path.stem) or (
        bool(name) and case.run_id.startswith(name)
    )


def _withhold_specs(start: Run, held_out: Iterable[Order]) -> None:
    """One with no sealed section looks like any document, and could get into a transcript."""
    repository = start.order.base.repository
    paths = {os.fsencode(o.spec_path) for o in held_out if o.base.repository == repository}
    start.division.withheld_paths[:] = sorted({*start.division.withheld_paths, *paths})
