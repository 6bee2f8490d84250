"""Finds the suites of Go modules and Rust crates."""

from collections.abc import Sequence

from devfarm.verification.finding.search import Search
from devfarm.verification.runners.cargo import CargoTest
from devfarm.verification.runners.go import GoTest
from devfarm.verification.runners.runner import Runner


async def find_compiled(search: Search, declared: Sequence[Runner]) -> None:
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
