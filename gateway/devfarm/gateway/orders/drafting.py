"""Turns what the user typed into orders, refusing bad input before any process starts."""

import sys
from pathlib import Path

from devfarm.core.errors import InputError
from devfarm.core.settings import Settings
from devfarm.core.spec import MAX_SPEC_BYTES, decode_spec, read_spec
from devfarm.core.text import one_line, valid
from devfarm.core.trees import MAX_PATCH_BYTES
from devfarm.core.trees.git import GitError
from devfarm.gateway.orders import project
from devfarm.gateway.orders.choices import Choices
from devfarm.gateway.orders.local_environment import generated_files, local_environment
from devfarm.gateway.orders.patch_file import git_diff_of
from devfarm.gateway.orders.plan_file import is_plan_file, read_plan
from devfarm.gateway.repository import Repository
from devfarm.v1.environment_pb2 import Environment
from devfarm.v1.run_pb2 import REVIEW_MODE_OFF, Base, Budget, Order, ReviewMode


def read_spec_file(path: Path, settings: Settings, *, or_plan: bool = False) -> Order:
    """The part of an order that the file holds."""
    content = read_file(path, "spec", MAX_SPEC_BYTES)
    try:
        text = decode_spec(content)
        if not is_plan_file(path):
            read_spec(text, settings.sealed_headings)
            return Order(spec_text=text)
        if not or_plan:
            raise InputError("only `devfarm run` takes a plan file; give the Markdown spec")
        text, plan = read_plan(content, settings)
        return Order(spec_text=text, given_plan=plan)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def read_file(path: Path, what: str, most_bytes: int) -> bytes:
    """One byte past the limit at most, so that a huge file is refused at once."""
    try:
        with path.open("rb") as file:
            return file.read(most_bytes + 1)
    except OSError as error:
        raise InputError(
            f"cannot read the {what} {path} ({error.strerror}); check the path"
        ) from error


def order_to_write(
    settings: Settings, repository: Repository, spec: Path, written: Order, choices: Choices
) -> Order:
    head, file = repository.head(), repository.root / project.FILE_NAME
    facts = file.read_bytes() if file.exists() else b""
    order = _order(settings, repository, head, facts, spec, written, choices)
    order.planning_model = settings.model_for("planning") if choices.by_model else ""
    order.execution_model = settings.model_for("execution")
    order.attempts = choices.attempts
    return order


def order_to_verify(
    settings: Settings,
    repository: Repository,
    spec: Path,
    written: Order,
    choices: Choices,
    *,
    patch: Path | None,
    branch: str | None,
    base: str | None,
) -> Order:
    start = _commit(repository, base) if base else repository.head()
    if branch:
        merged = _merged(repository, start, base or "HEAD", branch)
        change = repository.trees.diff(repository.snapshot(start), repository.snapshot(merged))
    elif patch == Path("-"):
        change = sys.stdin.buffer.read(MAX_PATCH_BYTES + 1)
    else:
        assert patch is not None
        change = read_file(patch, "patch", MAX_PATCH_BYTES)
    if len(change) > MAX_PATCH_BYTES:
        raise InputError("the patch is over the limit of 16 MiB; split it")
    # From the base: the working tree may be the very change that is in question.
    facts = repository.trees.read(start, [project.FILE_NAME]).get(project.FILE_NAME, b"")
    order = _order(settings, repository, start, facts, spec, written, choices)
    order.patch = change if branch else git_diff_of(change, repository.trees, order.base.tree_id)
    return order


def budget_of(choices: Choices) -> Budget:
    return Budget(usd=choices.usd, tokens=choices.tokens, seconds=choices.seconds)


def uses_ollama(order: Order) -> bool:
    models = (order.planning_model, order.execution_model, order.verification_model)
    return any(model.startswith("ollama:") for model in models)


def _commit(repository: Repository, revision: str) -> str:
    if not (commit := repository.commit(revision)):
        raise InputError(f"{repository.root} has no branch or commit {revision!r}")
    return commit


def _merged(repository: Repository, start: str, base: str, branch: str) -> str:
    """Not the branch as it is, which the tests that the base has gained since would not meet."""
    tip = _commit(repository, branch)
    try:
        shared = repository.git.line("merge-base", start, tip)
    except GitError as error:
        raise InputError(f"{branch} shares no history with {base}; give --base") from error
    if shared == tip:
        raise InputError(f"{base} already holds all of {branch}; name where it began with --base")
    if shared == start:
        return tip
    tree, conflicts = repository.merged(start, tip)
    if conflicts:
        raise InputError(
            f"{branch} conflicts with {base} in {one_line(valid(', '.join(conflicts)), 200)}; "
            f"merge {base} into it or rebase it, and verify that"
        )
    return tree


def _order(
    settings: Settings,
    repository: Repository,
    commit: str,
    project_file: bytes,
    spec: Path,
    written: Order,
    choices: Choices,
) -> Order:
    mode = ReviewMode.Value(f"REVIEW_MODE_{choices.review.upper()}")
    tree, facts = repository.snapshot(commit), project.read_project(project_file)
    environment = Environment()
    if not settings.server:
        environment = local_environment(repository.root)
        environment.generated_files.extend(generated_files(repository, commit, facts))
    environment.may_install = choices.install
    return Order(
        spec_path=valid(repository.path_from_root(spec)),
        spec_text=written.spec_text,
        given_plan=written.given_plan if written.HasField("given_plan") else None,
        sealed_headings=settings.sealed_headings,
        base=Base(
            repository=valid(str(repository.root)),
            commit=commit,
            tree_id=tree,
            absent_paths=map(valid, [*repository.key_paths(commit), *repository.untracked_paths()]),
        ),
        verification_model="" if mode == REVIEW_MODE_OFF else settings.model_for("verification"),
        review=mode,
        attended=not choices.detach,
        budget=budget_of(choices),
        environment=environment,
        project=facts,
    )
