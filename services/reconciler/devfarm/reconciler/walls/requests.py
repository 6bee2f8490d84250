"""All that optimization and the editor are told. Nothing else crosses their walls."""

from devfarm.v1.editor_pb2 import EditHarnessRequest, TrainingCase, TriedEdit
from devfarm.v1.harness_pb2 import ORIGIN_BASE, ORIGIN_COMPOSER, Origin, Tally
from devfarm.v1.optimization_pb2 import AdviseRequest
from devfarm.v1.run_pb2 import OUTCOME_FAILED, FinishedProbe, Improvement, Run


def advise_request(improvement: Improvement) -> AdviseRequest:
    return AdviseRequest(
        rules=improvement.rules,
        training_cases=_training(improvement),
        held_out_cases=[number for number, case in enumerate(improvement.cases) if case.held_out],
        offers=[candidate.offer for candidate in improvement.candidates],
        results=[finished.result for finished in improvement.probes],
    )


def edit_request(run: Run, editor: Origin.ValueType) -> EditHarnessRequest:
    improvement = run.improvement
    request = EditHarnessRequest(
        editor=editor,
        model=improvement.editor_model,
        harness=run.harness,
        cases=[_training_case(improvement, number) for number in _training(improvement)],
        retry=improvement.unusable_replies,
    )
    if editor == ORIGIN_COMPOSER:
        for candidate in improvement.candidates:
            if (harness := candidate.offer.harness) != ORIGIN_BASE:
                tallies = [_tally(_probes(improvement, n, harness)) for n in _training(improvement)]
                request.tried.append(
                    TriedEdit(editor=candidate.offer.editor, edit=candidate.edit, tallies=tallies)
                )
    return request


def _training(improvement: Improvement) -> list[int]:
    return [number for number, case in enumerate(improvement.cases) if not case.held_out]


def _training_case(improvement: Improvement, number: int) -> TrainingCase:
    probes = _probes(improvement, number, ORIGIN_BASE)
    failed = [each for each in probes if each.outcome == OUTCOME_FAILED]
    return TrainingCase(
        label=improvement.cases[number].label,
        tally=_tally(probes),
        hints=sorted({hint for each in failed for hint in each.hints}),
        transcript=failed[0].transcript if failed else [],
    )


def _probes(improvement: Improvement, case: int, harness: Origin.ValueType) -> list[FinishedProbe]:
    return [
        each
        for each in improvement.probes
        if (each.result.probe.case_number, each.result.probe.harness) == (case, harness)
    ]


def _tally(probes: list[FinishedProbe]) -> Tally:
    scored = [each.result.passed for each in probes if each.result.HasField("passed")]
    return Tally(passed=sum(scored), scored=len(scored))
