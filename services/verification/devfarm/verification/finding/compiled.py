"""Finds the suites of Go modules and Rust crates."""

from devfarm.verification.finding.search import Search
from devfarm.verification.runners.cargo import CargoTest
from devfarm.verification.runners.go import GoTest


async def find_compiled(search: Search) -> None:
    project = search.project
    for folder in project.folders_with("go.mod"):
        await search.ask(GoTest(folder))
    # The outermost first, since a workspace speaks for its members.
    members: list[str] = []
    for folder in reversed(project.folders_with("Cargo.toml")):
        if not any(file.startswith(f"{folder}/") for file in members):
            members += (await search.ask(CargoTest(folder))).files
