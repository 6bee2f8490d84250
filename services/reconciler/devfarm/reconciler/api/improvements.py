"""The Improvements API."""

import asyncio
from collections.abc import Sequence

from devfarm.core.errors import InputError
from devfarm.core.rpc.guard import Context
from devfarm.core.text import counted
from devfarm.reconciler.api import access
from devfarm.reconciler.improving import cases, proposals, stats
from devfarm.reconciler.loop.controller import Controller
from devfarm.reconciler.loop.driver import Facilities
from devfarm.reconciler.rules.budget import check_budget
from devfarm.reconciler.rules.events import event
from devfarm.reconciler.rules.orders import check_model
from devfarm.reconciler.steps.intake import take_order
from devfarm.reconciler.store.ledger import Ledger
from devfarm.v1 import improvements_pb2 as api
from devfarm.v1.harness_pb2 import Harness
from devfarm.v1.improvements_pb2_grpc import ImprovementServiceServicer
from devfarm.v1.optimization_pb2 import IMPROVEMENT_OUTCOME_NO_FAILURES, Rules
from devfarm.v1.run_pb2 import OUTCOME_PASSED, RUN_KIND_IMPROVEMENT, Case, Improvement, Order, Run
from devfarm.v1.runs_pb2 import EVENT_KIND_DONE, EVENT_KIND_WARNING

# Each costs some fifteen probes, and all must fit a small editor's window.
_MOST_STORED_CASES = 5
_MOST_REPEATS = 100


class ImprovementService(ImprovementServiceServicer):
    def __init__(self, farm: Facilities, controller: Controller) -> None:
        self._store = farm.store
        self._trees = farm.trees
        self._ledger = Ledger(farm.store)
        self._controller = controller

    async def CreateImprovement(
        self, request: api.CreateImprovementRequest, context: Context
    ) -> api.CreateImprovementResponse:
        _check_rules(request.rules)
        check_budget(request.budget)
        check_model(request.editor_model)
        given = [await self._case(order, held_out=True) for order in request.held_out]
        held_out = cases.distinct([*given, *await self._protected_cases()])
        training = [await self._case(order, held_out=False) for order in request.training]
        if both := [case for case in training if cases.is_among(case, held_out)]:
            raise InputError(f"{both[0].start.order.spec_path} is held out; do not train on it too")
        training = training or await self._failed_cases(held_out)
        await asyncio.to_thread(cases.apply_labels, [*training, *held_out], request.labels)
        if not training:
            nothing = api.ImprovementReport(
                outcome=IMPROVEMENT_OUTCOME_NO_FAILURES,
                reason="there is no failed run to learn from; give specs with --cases DIR",
                base=await self._harness(),
            )
            nothing.created_at.GetCurrentTime()
            nothing.usage.cost_usd = 0
            return api.CreateImprovementResponse(report=nothing)
        improvement = Improvement(
            rules=request.rules, editor_model=request.editor_model, cases=[*training, *held_out]
        )
        terms = _terms(request)
        terms.budget.CopyFrom(request.budget)
        run = await self._start(improvement, terms, context)
        return api.CreateImprovementResponse(report=proposals.report_of(run, []))

    async def GetImprovement(
        self, request: api.GetImprovementRequest, context: Context
    ) -> api.GetImprovementResponse:
        run = await self._improvement(request.run_id)
        if run.kind != RUN_KIND_IMPROVEMENT:
            raise InputError(f"{run.run_id} is no improvement; use `devfarm show {run.run_id}`")
        report = await asyncio.to_thread(proposals.report_of, run, await self._ledger.decisions())
        return api.GetImprovementResponse(report=report)

    async def ListProposals(
        self, request: api.ListProposalsRequest, context: Context
    ) -> api.ListProposalsResponse:
        decisions = await self._ledger.decisions()
        reports = (proposals.report_of(run, decisions) for run in await self._ledger.proposals())
        return api.ListProposalsResponse(
            proposals=await asyncio.to_thread(list, reports),
            in_force=proposals.harness_in_force(decisions),
        )

    async def DecideProposal(
        self, request: api.DecideProposalRequest, context: Context
    ) -> api.DecideProposalResponse:
        access.require_maintainer(context, "decide on a harness")
        run_id, who = request.run_id, access.name_of_caller(context) or request.decided_by
        if not run_id and request.state == api.PROPOSAL_STATE_ROLLED_BACK:
            run_id = proposals.proposal_in_force(await self._ledger.decisions())
        run = await self._improvement(run_id)
        decision = await self._ledger.add_decision(
            lambda earlier: proposals.decide(run, request.state, who, earlier)
        )
        return api.DecideProposalResponse(decision=decision)

    async def ProtectCase(
        self, request: api.ProtectCaseRequest, context: Context
    ) -> api.ProtectCaseResponse:
        good = await self._store.find(request.run_id)
        if good.outcome != OUTCOME_PASSED or not good.delivery.branch:
            raise InputError(f"run {good.run_id} wrote no code that passed; protect one that did")
        case = cases.case_from_run(good, held_out=True)
        run = await self._start(
            Improvement(protecting=True, cases=[case]), _terms(request), context
        )
        return api.ProtectCaseResponse(run_id=run.run_id)

    async def UnprotectCase(
        self, request: api.UnprotectCaseRequest, context: Context
    ) -> api.UnprotectCaseResponse:
        protections = cases.protections_of(request.run_id, await self._ledger.protections())
        for protection in protections:
            access.require_starter_or_maintainer(context, protection.started_by)
        for protection in protections:
            await self._store.amend(protection.run_id, cases.lift)
        return api.UnprotectCaseResponse(case=cases.summary_of(protections[0].improvement.cases[0]))

    async def ListCases(
        self, request: api.ListCasesRequest, context: Context
    ) -> api.ListCasesResponse:
        held_out = await self._protected_cases()
        found = [*await self._failed_cases(held_out), *held_out]
        return api.ListCasesResponse(cases=map(cases.summary_of, found))

    async def GetStats(
        self, request: api.GetStatsRequest, context: Context
    ) -> api.GetStatsResponse:
        runs = await self._ledger.ordinary_runs()
        return api.GetStatsResponse(
            by_version=stats.grouped(runs, by_day=False),
            by_day=stats.grouped(runs, by_day=True),
            version_in_force=(await self._harness()).version,
        )

    async def _start(self, improvement: Improvement, terms: Order, context: Context) -> Run:
        harness = await self._harness()
        run = cases.improvement_run(improvement, terms, harness)
        run.started_by = access.name_of_caller(context)
        opening = f"{run.run_id}: {counted(len(improvement.cases), 'case')}"
        news = [event(EVENT_KIND_DONE, f"{opening}, harness {harness.version}")]
        for start in (case.start for case in improvement.cases):
            spec = start.order.spec_path
            news += (event(EVENT_KIND_WARNING, f"{spec}: {each}") for each in start.warnings)
        await self._ledger.create(run, news)
        self._controller.ensure_driven(run.run_id)
        return run

    async def _case(self, order: Order, *, held_out: bool) -> Case:
        async with self._trees.open(order.base.tree_id) as view:
            try:
                taken, _ = await view.use(take_order, order)
            except InputError as error:
                raise InputError(f"{order.spec_path}: {error}") from error
        return cases.case_from_order(taken, held_out=held_out)

    async def _protected_cases(self) -> list[Case]:
        protections = await self._ledger.protections()
        return cases.distinct(cases.protected_by(each) for each in protections)

    async def _failed_cases(self, held_out: Sequence[Case]) -> list[Case]:
        found: list[Case] = []
        for run_id in cases.standing_failures(await self._ledger.ordinary_runs()):
            case = cases.case_from_run(await self._store.load(run_id), held_out=False)
            if not cases.is_among(case, [*held_out, *found]):
                found.append(case)
            if len(found) == _MOST_STORED_CASES:
                break
        return found

    async def _improvement(self, start: str) -> Run:
        try:
            return await self._store.find(start)
        except InputError as error:
            # The store's own advice, `devfarm list`, would not show it.
            raise InputError(
                f"{start!r} is not the start of one improvement's id; "
                "`devfarm proposals list` shows the proposals"
            ) from error

    async def _harness(self) -> Harness:
        return proposals.harness_in_force(await self._ledger.decisions())


def _terms(request: api.CreateImprovementRequest | api.ProtectCaseRequest) -> Order:
    return Order(
        execution_model=request.execution_model,
        verification_model=request.verification_model,
        attended=request.attended,
    )


def _check_rules(rules: Rules) -> None:
    if not 2 <= rules.repeats <= _MOST_REPEATS:
        raise InputError(f"the repeats must be from 2 to {_MOST_REPEATS}, not {rules.repeats}")
    if not rules.max_cost_increase >= 0:
        raise InputError("the most that the cost may rise must be a number of 0 or more")
