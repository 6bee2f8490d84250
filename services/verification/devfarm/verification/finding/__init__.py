"""Finds a repository's test suites. Its manifests say which tools to ask, and the tools answer."""

from devfarm.v1.verification_pb2 import Suite as Wanted
from devfarm.verification.finding.compiled import find_compiled
from devfarm.verification.finding.node import find_node
from devfarm.verification.finding.python import find_python
from devfarm.verification.finding.search import Search
from devfarm.verification.runners.command import Command
from devfarm.verification.runners.command_lines import runners_in
from devfarm.verification.runners.pytest import Pytest


async def find_suites(search: Search, wanted: Wanted) -> None:
    if wanted.command:
        steps = runners_in(wanted.command, "", search.project.scripts)
        # A report gives the tests their ids, but pytest's own are better.
        if wanted.report and not all(isinstance(step, Pytest) for step in steps):
            steps = [Command("", wanted.command, wanted.report)]
        await search.ask(*steps or [Command("", wanted.command)])
        return
    for find in (find_python, find_node, find_compiled):
        await find(search)
    if search.project.has_own_make_test:
        await search.ask(Command("", "make test"))
