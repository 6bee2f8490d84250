"""Finds the suites of JavaScript and TypeScript projects."""

import asyncio
from dataclasses import replace

from devfarm.verification.finding.project import Project
from devfarm.verification.finding.search import Search
from devfarm.verification.runners.command_lines import runners_in
from devfarm.verification.runners.node_test import NodeTest, is_script
from devfarm.verification.runners.node_tools import Jest, Mocha, Vitest
from devfarm.verification.runners.runner import Runner

_TOOLS = {"vitest": Vitest, "jest": Jest, "mocha": Mocha}


async def find_node(search: Search) -> None:
    project, has_script = search.project, False
    scripts = [path for path in search.likely if is_script(path)]
    for folder in project.folders_with("package.json"):
        wanted = search.left(path for path in scripts if path.startswith(folder))
        if steps := await asyncio.to_thread(_steps, project, folder, has_tests=bool(wanted)):
            has_script = True
            await search.ask(*steps, wanted=wanted)
    if search.left(scripts):
        # In a project of another kind, a script among the tests may be their data.
        is_beside_others = has_script or not project.has("", "package.json")
        runner = replace(NodeTest(), only_its_own=is_beside_others)
        await search.ask(runner, wanted=search.left(scripts), optional=has_script)


def _steps(project: Project, folder: str, *, has_tests: bool) -> list[Runner]:
    script = project.scripts(folder).get("test", "")
    if script and not script.startswith("echo"):
        return runners_in("npm test", folder, project.scripts)
    needs = repr([project.package(folder).get(key) for key in ("devDependencies", "dependencies")])
    tools = [tool(folder, name) for name, tool in _TOOLS.items() if f"'{name}':" in needs]
    return list(tools[:1]) if has_tests else []
