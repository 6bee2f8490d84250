"""An instance as a job for the farm: a repository with its tests, and a spec that seals them."""

import json
import shutil
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from benchmarks.journal import FOLDER
from benchmarks.swe_bench.instances import Instance
from benchmarks.swe_bench.releases import (
    checkout_of,
    files_of_tests,
    ids_of_tests,
    paths_in,
    pytest_command,
)
from devfarm.gateway.repository import Repository
from tests.farm import Repo

WORK = FOLDER.resolve() / "swe_bench"


@dataclass(frozen=True)
class Job:
    instance: Instance
    version: str
    repo: Repo
    spec: Path

    @cached_property
    def fix(self) -> dict[str, tuple[str, str]]:
        """Each file of the true fix, before and after it."""
        repository = Repository(self.repo.path)
        trees, base = repository.trees, repository.tree(repository.head())
        fixed = trees.patched(base, self.instance.patch.encode())
        return {
            path: (trees.text(base, path), trees.text(fixed, path))
            for path in trees.changed_paths(base, fixed)
        }


def prepare(instance: Instance, version: str, *, near: bool = False) -> Job:
    """Afresh, as a linked worktree, so that a release's instances share its environment."""
    release, folder = checkout_of(instance.repo, version).repo, WORK / instance.id
    shutil.rmtree(folder, ignore_errors=True)
    release.git("worktree", "prune")
    release.git("worktree", "add", "--quiet", "-B", instance.id, folder / "repository", version)
    repo, spec = Repo(folder / "repository"), folder / "spec.md"
    repo.git("apply", "--index", input=instance.test_patch)
    repo.git("commit", "--quiet", "--message", "Add the instance's tests")

    command = pytest_command(files_of_tests(instance, repo.path))
    settings = {"test_scope": "near"} if near else {"test_command": command}
    settings["tests"] = [f"/{path}" for path in paths_in(instance.test_patch)]
    # Not committed, since it would tell the worker where to look.
    repo.write({"devfarm.toml": "".join(f"{k} = {json.dumps(v)}\n" for k, v in settings.items())})
    release.write({".git/info/exclude": "/devfarm.toml\n"})
    sealed = "".join(f"must-pass: {test}\n" for test in ids_of_tests(instance, repo.path))
    spec.write_text(f"{instance.problem_statement}\n\n# Acceptance\n\n{sealed}")
    return Job(instance, version, repo, spec)
