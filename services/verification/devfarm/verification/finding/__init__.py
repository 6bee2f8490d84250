"""Finds a repository's test suites. Its manifests say which tools to ask, and the tools answer."""

import asyncio
from dataclasses import replace

from devfarm.v1.verification_pb2 import Suite as Wanted
from devfarm.verification.finding.compiled import find_compiled
from devfarm.verification.finding.declared import declared_runners
from devfarm.verification.finding.node import find_node
from devfarm.verification.finding.python import find_python
from devfarm.verification.finding.search import Search
from devfarm.verification.runners.command import Command
from devfarm.verification.runners.command_lines import runners_in
from devfarm.verification.runners.pytest import Pytest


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
    await find_compiled(search, declared)
    for runner in declared:
        # Those of Python have had their turn, and npm's are those of the `test` script.
        is_script = isinstance(runner, Command) and not runner.is_npms
        if is_script or ("javascript" in runner.languages and search.left(search.likely)):
            await search.ask(runner, optional=not is_script)
