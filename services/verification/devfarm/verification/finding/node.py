"""Finds the suites of JavaScript and TypeScript projects."""

import asyncio
import re
import shlex

from devfarm.core.workbench.environments.node_projects import NodeProjects
from devfarm.core.workbench.environments.tables import json_table, table
from devfarm.verification.finding.project import Project
from devfarm.verification.finding.search import Search
from devfarm.verification.runners.command_lines import runners_in
from devfarm.verification.runners.node_test import NodeTest, is_script
from devfarm.verification.runners.node_tools import Jest, Mocha, Vitest
from devfarm.verification.runners.runner import Runner

_TOOLS = {"vitest": Vitest, "jest": Jest, "mocha": Mocha}
# As `npm init` writes it, and its kin.
_PLACEHOLDER = re.compile(r"""(echo ("[^"]*"|'[^']*'|[^&;|]*))?( *(&&|;)? *exit \d)?""")


async def find_node(search: Search) -> None:
    project, has_script = search.project, False
    scripts = [path for path in search.likely if is_script(path)]
    for folder in await asyncio.to_thread(_folders, project):
        within = [path for path in scripts if path.startswith(folder)]
        if steps := await asyncio.to_thread(_steps, project, folder, has_tests=bool(within)):
            has_script = True
            await search.ask(*steps, wanted=search.left(within))
        for tool in await asyncio.to_thread(_tools_of_other_scripts, project, folder):
            if search.left(within):
                await search.ask(tool, optional=True)
    if search.left(scripts):
        # In a project of another kind, a script among the tests may be their data.
        runner = NodeTest(only_its_own=has_script or not project.has("", "package.json"))
        await search.ask(runner, wanted=search.left(scripts), optional=has_script)


def _folders(project: Project) -> list[str]:
    """A workspace is the project's wherever it lies."""
    usual = project.folders_with("package.json")
    linked = NodeProjects(project).links.values() if usual else ()
    return [*sorted(set(linked).difference(usual)), *usual]


def _steps(project: Project, folder: str, *, has_tests: bool) -> list[Runner]:
    if not _PLACEHOLDER.fullmatch(project.scripts(folder).get("test", "").strip()):
        return runners_in("npm test", folder, project.scripts)
    package = json_table(project.text(folder, "package.json"))
    needs = table(package, "devDependencies") | table(package, "dependencies")
    tools = [tool(folder, name) for name, tool in _TOOLS.items() if name in needs]
    return list(tools[:1]) if has_tests else []


def _tools_of_other_scripts(project: Project, folder: str) -> list[Runner]:
    names = [name for name in project.scripts(folder) if re.match(r"test[:-]", name)]
    commands = (shlex.join(["npm", "run", name]) for name in names)
    runners = (
        each for command in commands for each in runners_in(command, folder, project.scripts)
    )
    return [each for each in dict.fromkeys(runners) if each.languages]
