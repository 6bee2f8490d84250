"""The commands that set a run going and see it to its outcome."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from devfarm.core.errors import InputError
from devfarm.core.paths import PLAN_SUFFIX
from devfarm.core.settings import Settings, load_settings
from devfarm.core.text import counted
from devfarm.gateway.commands.progress import follow, remark, show_opening
from devfarm.gateway.farm import daemon
from devfarm.gateway.farm.client import Client, connect
from devfarm.gateway.farm.processes import ALL_LAYERS, LAYERS
from devfarm.gateway.operations.runs import delivered_run
from devfarm.gateway.orders import drafting as orders
from devfarm.gateway.orders import project
from devfarm.gateway.orders.choices import Choices
from devfarm.gateway.orders.plan_file import is_plan_file, plan_text
from devfarm.gateway.repository import Repository
from devfarm.gateway.views.display import show_closing
from devfarm.gateway.views.run_json import print_json, run_json
from devfarm.gateway.views.terminal import note, say
from devfarm.v1 import run_pb2
from devfarm.v1 import runs_pb2 as api

# From the worst down: of several runs, the worst gives the exit status.
EXIT_STATUSES = {
    run_pb2.OUTCOME_ERROR: 4,
    run_pb2.OUTCOME_FAILED: 1,
    run_pb2.OUTCOME_NEEDS_REVIEW: 3,
    run_pb2.OUTCOME_PASSED: 0,
}


def run(specs: Sequence[Path], folder: Path, choices: Choices) -> int:
    settings = load_settings()
    texts = [orders.read_spec_file(spec, settings, or_plan=True) for spec in specs]
    repository = Repository(folder)
    wanted = [
        orders.order_to_write(settings, repository, spec, text, choices)
        for spec, text in zip(specs, texts, strict=True)
    ]
    _say_what_is_left_out(repository, folder, wanted)
    with _farm(settings, choices, ollama=orders.uses_ollama(wanted[0])) as client:
        runs = dict.fromkeys(_create_all_or_none(client, wanted, repository), 0)
        return _see_through(client, runs, choices, folder)


def plan(spec: Path, folder: Path, output: Path | None, choices: Choices) -> int:
    settings = load_settings()
    written = orders.read_spec_file(spec, settings)
    output = output or spec.with_suffix(PLAN_SUFFIX)
    if not is_plan_file(output) or not output.absolute().parent.is_dir():
        raise InputError(f"cannot write {output}; name a .toml file in a folder that exists")
    if output.exists():
        raise InputError(f"{output} exists and may hold your edits; remove it, or use --output")
    repository = Repository(folder)
    order = orders.order_to_write(settings, repository, spec, written, choices)
    order.plan_only = True
    _say_what_is_left_out(repository, folder, [order])
    with connect(settings, LAYERS, ollama=orders.uses_ollama(order)) as client:
        (found,) = _outcomes(client, {client.create_run(order, repository.trees): 0}, folder)
    if found.run.outcome != run_pb2.OUTCOME_NEEDS_REVIEW or found.run.plan.questions:
        return _close([found], choices.as_json)
    output.write_text(plan_text(found.run), encoding="utf-8")
    if choices.as_json:
        print_json(run_json(found) | {"plan": str(output)})
    else:
        say(f"\nWrote {output}. Read and edit it, then: devfarm run {shlex.quote(str(output))}")
    return 0


def verify(
    spec: Path,
    folder: Path,
    choices: Choices,
    *,
    patch: Path | None,
    branch: str | None,
    base: str | None,
    junit: Path | None,
    summary: Path | None,
) -> int:
    if (patch is None) == (branch is None):
        raise InputError("give the change to verify with either --patch FILE or --branch NAME")
    for report in filter(None, [junit, summary]):
        if report.is_dir() or not report.absolute().parent.is_dir():
            raise InputError(
                f"cannot write the report {report}; name a file in a folder that exists"
            )
    settings = load_settings()
    text = orders.read_spec_file(spec, settings)
    repository = Repository(folder)
    order = orders.order_to_verify(
        settings, repository, spec, text, choices, patch=patch, branch=branch, base=base
    )
    with connect(settings, ["verification"], ollama=orders.uses_ollama(order)) as client:
        (found,) = _outcomes(client, {client.create_run(order, repository.trees): 0}, folder)
    from devfarm.gateway.views import reports

    if junit:
        junit.write_bytes(reports.junit(found))
    if summary:
        summary.write_text(reports.markdown(found), encoding="utf-8")
    return _close([found], choices.as_json)


def resume(run_id: str, model: str, choices: Choices) -> int:
    with _farm(load_settings(), choices, ALL_LAYERS) as client:
        run = delivered_run(client, run_id).run
        request = api.ResumeRunRequest(
            run_id=run.run_id,
            attempts=choices.attempts,
            execution_model=model,
            budget=orders.budget_of(choices),
            may_install=choices.install,
        )
        seen = client.call(client.api.ResumeRun, request).sequence
        if run.HasField("improvement") and not choices.detach:
            return _see_improvement_through(client, run.run_id, seen, choices.as_json)
        return _see_through(client, {request.run_id: seen}, choices)


def settle(
    run_id: str,
    upheld: Sequence[str],
    corrections: Sequence[str],
    checks: Path | None,
    as_json: bool,
) -> int:
    settings = load_settings()
    request = api.SettleRunRequest(
        run_id=run_id, spec_text=orders.read_spec_file(checks, settings).spec_text if checks else ""
    )
    decided: dict[str, str | None] = dict.fromkeys(upheld)
    for check_id, equals, value in (each.partition("=") for each in corrections):
        if not equals or check_id in decided:
            raise InputError("write each correction once, as CHECK=VALUE, such as model-2=3.5")
        decided[check_id] = value
    with _farm(settings, Choices()) as client:
        found = client.get_run(run_id)
        lines = {each.check_id: each.line for each in found.run.disputes}
        for check_id, correction in decided.items():
            request.rulings.add(
                check_id=check_id, line=lines.get(check_id, 0), correction=correction
            )
        seen = client.call(client.api.SettleRun, request).sequence
        return _close(_outcomes(client, {found.run.run_id: seen}), as_json)


def watch(run_id: str, as_json: bool) -> int:
    with connect(load_settings()) as client:
        found = client.get_run(run_id)
        if found.summary.paused and client.is_private:
            raise InputError(
                f"run {found.run.run_id} is paused; go on with `devfarm resume {found.run.run_id}`"
            )
        if found.run.HasField("improvement"):
            return _see_improvement_through(client, found.run.run_id, 0, as_json)
        return _close(_outcomes(client, {found.run.run_id: 0}), as_json)


@contextmanager
def _farm(
    settings: Settings, choices: Choices, layers: Sequence[str] = LAYERS, *, ollama: bool = True
) -> Iterator[Client]:
    if choices.detach and not settings.server:
        daemon.start()
    with connect(settings, layers, ollama=ollama) as client:
        yield client


def _create_all_or_none(
    client: Client, wanted: Sequence[run_pb2.Order], repository: Repository
) -> list[str]:
    created: list[str] = []
    for order in wanted:
        try:
            created.append(client.create_run(order, repository.trees))
        except InputError as refusal:
            for run_id in created:
                with suppress(InputError):  # it has ended already
                    client.call(client.api.CancelRun, api.CancelRunRequest(run_id=run_id))
            if len(wanted) == 1:
                raise
            raise InputError(f"{order.spec_path}: {refusal}") from refusal
    return created


def _see_through(
    client: Client, runs: Mapping[str, int], choices: Choices, folder: Path = Path()
) -> int:
    if not choices.detach:
        return _close(_outcomes(client, runs, folder), choices.as_json)
    started = [client.get_run(run_id) for run_id in runs]
    for found in started:
        show_opening(found.run)
        if not choices.as_json:
            say(found.run.run_id)
    if choices.as_json:
        _print_runs(started)
    note(f"Running; follow it with `devfarm watch {next(iter(runs))}`, or see `devfarm list`.")
    return 0


def _print_runs(runs: Sequence[api.GetRunResponse]) -> None:
    print_json(run_json(runs[0]) if len(runs) == 1 else list(map(run_json, runs)))


def _say_what_is_left_out(
    repository: Repository, folder: Path, wanted: Sequence[run_pb2.Order]
) -> None:
    if folder.resolve() != repository.root:
        remark(f"the spec's paths are taken from the repository's root, {repository.root}")
    used = {project.FILE_NAME, *(order.spec_path for order in wanted)}
    if left_out := [path for path in repository.uncommitted_paths() if path not in used]:
        changes = counted(len(left_out), "uncommitted change")
        remark(f"the run starts from HEAD, without your {changes}")


def _outcomes(
    client: Client, runs: Mapping[str, int], folder: Path = Path()
) -> list[api.GetRunResponse]:
    follow(client, runs)
    return [delivered_run(client, run_id, folder) for run_id in runs]


def _close(finished: Sequence[api.GetRunResponse], as_json: bool) -> int:
    for found in finished:
        run = found.run
        if run.outcome == run_pb2.OUTCOME_ERROR:
            again = "plan again" if run.order.plan_only else f"`devfarm resume {run.run_id}`"
            note(f"devfarm: {run.reason}; then {again}", "red")
        elif not as_json:
            say()
            show_closing(found)
    if as_json:
        _print_runs(finished)
    outcomes = {found.run.outcome for found in finished}
    return next((status for outcome, status in EXIT_STATUSES.items() if outcome in outcomes), 0)


def _see_improvement_through(client: Client, run_id: str, seen: int, as_json: bool) -> int:
    from devfarm.gateway.commands import improving as searching

    return searching.see_through(client, run_id, seen, as_json)
