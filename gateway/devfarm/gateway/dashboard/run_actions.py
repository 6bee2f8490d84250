"""What a person can do to a run."""

from pydantic import BaseModel, Field

from devfarm.core.errors import InputError
from devfarm.gateway.dashboard.merge_target import merge_target
from devfarm.gateway.dashboard.visit import Reply, Visit
from devfarm.gateway.operations import merging
from devfarm.gateway.operations.runs import delivered_run
from devfarm.v1 import runs_pb2 as api
from devfarm.v1.run_pb2 import Budget


class _Run(BaseModel):
    run_id: str


class _Resumption(_Run):
    attempts: int = Field(default=0, ge=0, le=1000)
    model: str = ""
    usd: float | None = None
    tokens: int | None = Field(default=None, ge=0, le=10**15)
    seconds: float | None = None
    install: bool = False


class _Settlement(_Run):
    checks: str = ""


class _Merge(_Run):
    branch: str
    into: str
    unverified: bool = False
    with_checks: bool = False


def cancel(visit: Visit) -> Reply:
    request = api.CancelRunRequest(run_id=visit.read(_Run).run_id)
    visit.client.call(visit.client.api.CancelRun, request)
    return Reply("Cancelled. The run can be resumed.")


def resume(visit: Visit) -> Reply:
    form = visit.read(_Resumption)
    request = api.ResumeRunRequest(
        run_id=form.run_id,
        attempts=form.attempts,
        execution_model=form.model.strip(),
        budget=Budget(usd=form.usd, tokens=form.tokens, seconds=form.seconds),
        may_install=form.install,
    )
    visit.client.call(visit.client.api.ResumeRun, request)
    return Reply("Resumed.")


def settle(visit: Visit) -> Reply:
    form, client = visit.read(_Settlement), visit.client
    request = api.SettleRunRequest(run_id=form.run_id, spec_text=form.checks)
    for dispute in client.get_run(form.run_id).run.disputes:
        name = f"{dispute.check_id}:{dispute.line}"
        if not (ruling := visit.fields.get(f"ruling {name}")):
            raise InputError(f"uphold or correct the check of {dispute.probe}")
        correction = visit.fields.get(f"correction {name}", "") if ruling == "correct" else None
        request.rulings.add(check_id=dispute.check_id, line=dispute.line, correction=correction)
    client.call(client.api.SettleRun, request)
    return Reply("Settled. The run goes on.")


def merge(visit: Visit) -> Reply:
    form = visit.read(_Merge)
    found = delivered_run(visit.client, form.run_id, visit.folder)
    if not visit.client.has_started(found.run):
        raise InputError(f"only {found.run.started_by} has the branch; ask them to merge it")
    if found.run.delivery.branch != form.branch:
        raise InputError(f"{form.branch} is no longer the run's branch; read the run again")
    if (target := merge_target(found.run, visit.folder)) and target.branch != form.into:
        raise InputError(
            f"{form.into} is no longer checked out, so nothing was merged; "
            f"switch back to it, or merge into {target.branch}"
        )
    merged = merging.merge(
        found, visit.folder, unverified=form.unverified, with_checks=form.with_checks
    )
    return Reply(" ".join([*merged.done, *merged.cautions]))
