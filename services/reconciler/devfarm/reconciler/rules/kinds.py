"""The five kinds of run, and whom each calls."""

from devfarm.reconciler.rules.succession import worker_model
from devfarm.v1.run_pb2 import (
    LAYER_EDITOR,
    LAYER_EXECUTION,
    LAYER_OPTIMIZATION,
    LAYER_PLANNING,
    LAYER_VERIFICATION,
    REVIEW_MODE_OFF,
    RUN_KIND_CODE,
    RUN_KIND_IMPROVEMENT,
    RUN_KIND_PATCH,
    RUN_KIND_PLAN,
    RUN_KIND_PROTECTION,
    Layer,
    Run,
)

# These try harnesses on cases, and write no code of their own.
IMPROVING = (RUN_KIND_IMPROVEMENT, RUN_KIND_PROTECTION)

_LAYERS = {
    RUN_KIND_CODE: (LAYER_PLANNING, LAYER_EXECUTION, LAYER_VERIFICATION),
    RUN_KIND_PLAN: (LAYER_PLANNING, LAYER_VERIFICATION),
    RUN_KIND_PATCH: (LAYER_VERIFICATION,),
    RUN_KIND_IMPROVEMENT: (LAYER_EXECUTION, LAYER_VERIFICATION, LAYER_OPTIMIZATION, LAYER_EDITOR),
    RUN_KIND_PROTECTION: (LAYER_EXECUTION, LAYER_VERIFICATION),
}


def with_kind(run: Run) -> Run:
    """For a new run, or one that was stored without a kind. The runs inside it get theirs too."""
    if run.kind:
        return run
    if run.HasField("improvement"):
        run.kind = RUN_KIND_PROTECTION if run.improvement.protecting else RUN_KIND_IMPROVEMENT
        for case in run.improvement.cases:
            with_kind(case.start)
        if run.improvement.HasField("probe"):
            with_kind(run.improvement.probe)
    elif run.order.HasField("patch"):
        run.kind = RUN_KIND_PATCH
    else:
        run.kind = RUN_KIND_PLAN if run.order.plan_only else RUN_KIND_CODE
    return run


def model_of(run: Run, layer: Layer.ValueType) -> str:
    """Empty if the layer calls none."""
    return {
        LAYER_PLANNING: run.order.planning_model,
        LAYER_EXECUTION: worker_model(run),
        LAYER_VERIFICATION: run.order.verification_model,
        LAYER_EDITOR: run.improvement.editor_model,
    }.get(layer, "")


def callees(run: Run) -> dict[Layer.ValueType, str]:
    """The layers that must be ready, each with the model that it will call."""
    models = {layer: model_of(run, layer) for layer in _LAYERS[run.kind]}
    if run.order.review == REVIEW_MODE_OFF or run.kind == RUN_KIND_PLAN:
        models[LAYER_VERIFICATION] = ""
    return models
