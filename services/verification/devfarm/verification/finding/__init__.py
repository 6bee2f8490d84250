"""Finds a repository's test suites. Its manifests say which tools to ask, and the tools answer."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from devfarm.v1.verification_pb2 import Suite as Wanted
from devfarm.verification.finding.declared import declared_runners
from devfarm.verification.finding.node import find_node
from devfarm.verification.finding.python import find_python
from devfarm.verification.finding.search import Search
from devfarm.verification.runners.cargo import CargoTest
from devfarm.verification.runners.command import Command
from devfarm.verification.runners.command_lines import runners_in
from devfarm.verification.runners.go import GoTest
from devfarm.verification.runners.pytest import Pytest
from devfarm.verification.runners.runner import Runner


async def find_suites(search: Search, wanted: Wanted) -> None:
    if wanted.command:
        steps = await asyncio.to_thread(runners_in, wanted.command, "", search.project.scripts)
        # A report gives the tests their ids, but pytest's own are better.
        if wanted.report and not (steps and all(isinstance(step, Pytest) for step in steps)):
            steps = [Command("", wanted.command, wanted.report)]
        steps = steps or [Command("", wanted.command)]
        await search.ask(
            *(replace(s, is_configured=True) if isinstance(s, Command) else s for s in steps)
        )
        return
    await find_python(search)
    await find_node(search)
    declared = await asyncio.to_thread(declared_runners, search.project, "")
    await _find_compiled(search, declared)
    for runner in declared:
        # Those of Python have had their turn, and npm's are those of the `test` script.
        is_script = isinstance(runner, Command) and not runner.is_npms
        if is_script or ("javascript" in runner.languages and search.left(search.likely)):
            await search.ask(runner, optional=not is_script)


async def _find_compiled(search: Search, declared: Sequence[Runner]) -> None:
    """The declared commands say which tags and features the tests need."""
    project = search.project
    tags = next((each.options for each in declared if isinstance(each, GoTest)), ())
    features = next((each.options for each in declared if isinstance(each, CargoTest)), ())
    for folder in project.folders_with("go.mod"):
        await search.ask(GoTest(folder, tags))
    # The outermost first, since a workspace speaks for its members.
    members: list[str] = []
    for folder in reversed(project.folders_with("Cargo.toml")):
        if not any(file.startswith(f"{folder}/") for file in members):
            members += (await search.ask(CargoTest(folder, () if folder else features))).files
