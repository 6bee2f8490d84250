"""Setting runs going: new ones, and those that have stopped or wait for a person."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from devfarm.core.errors import InputError
from devfarm.core.settings import load_settings
from devfarm.core.text import counted
from devfarm.gateway.farm.client import Client
from devfarm.gateway.operations.runs import cancel
from devfarm.gateway.orders import project
from devfarm.gateway.orders.choices import Change, Choices
from devfarm.gateway.orders.drafting import Drafter, budget_of, read_spec_file
from devfarm.gateway.repository import Repository
from devfarm.v1.run_pb2 import Order
from devfarm.v1.runs_pb2 import ResumeRunRequest, SettleRunRequest

# By a disputed check's id and line: what it should expect, or None to uphold it.
Rulings = Mapping[tuple[str, int], str | None]


class Draft(NamedTuple):
    """Orders that have been checked, and that no farm has seen yet."""

    orders: list[Order]
    repository: Repository

    @property
    def uses_ollama(self) -> bool:
        order = self.orders[0]
        models = (order.planning_model, order.execution_model, order.verification_model)
        return any(model.startswith("ollama:") for model in models)


def draft_runs(
    specs: Sequence[Path], folder: Path, choices: Choices, *, plan_only: bool = False
) -> Draft:
    settings = load_settings()
    texts = [read_spec_file(spec, settings, or_plan=not plan_only) for spec in specs]
    drafter = Drafter(settings, Repository(folder), choices)
    orders = list(map(drafter.to_write, specs, texts))
    for order in orders:
        order.plan_only = plan_only
    return Draft(orders, drafter.repository)


def draft_verification(spec: Path, folder: Path, choices: Choices, change: Change) -> Draft:
    settings = load_settings()
    written = read_spec_file(spec, settings)
    drafter = Drafter(settings, Repository(folder), choices)
    return Draft([drafter.to_verify(spec, written, change)], drafter.repository)


def surprises(draft: Draft, folder: Path) -> Iterator[str]:
    """Where the runs will not start from what the person sees in the folder."""
    repository = draft.repository
    if folder.resolve() != repository.root:
        yield f"the spec's paths are taken from the repository's root, {repository.root}"
    used = {project.FILE_NAME, *(order.spec_path for order in draft.orders)}
    if left_out := [path for path in repository.uncommitted_paths() if path not in used]:
        changes = counted(len(left_out), "uncommitted change")
        yield f"the run starts from HEAD, without your {changes}"


def start(client: Client, draft: Draft) -> list[str]:
    """All of the runs, or none. Returns their ids."""
    created: list[str] = []
    for order in draft.orders:
        try:
            created.append(client.create_run(order, draft.repository.trees))
        except InputError as refusal:
            for run_id in created:
                with suppress(InputError):  # it has ended already
                    cancel(client, run_id)
            if len(draft.orders) == 1:
                raise
            raise InputError(f"{order.spec_path}: {refusal}") from refusal
    return created


def resume(client: Client, run_id: str, model: str, choices: Choices) -> int:
    """Returns the number of the last event before it, as `settle` does."""
    request = ResumeRunRequest(
        run_id=run_id,
        attempts=choices.attempts,
        execution_model=model,
        budget=budget_of(choices),
        may_install=choices.install,
    )
    return client.call(client.api.ResumeRun, request).sequence


def settle(client: Client, run_id: str, rulings: Rulings, spec_text: str) -> int:
    request = SettleRunRequest(run_id=run_id, spec_text=spec_text)
    for (check_id, line), correction in rulings.items():
        request.rulings.add(check_id=check_id, line=line, correction=correction)
    return client.call(client.api.SettleRun, request).sequence
