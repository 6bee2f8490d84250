"""The releases that stand in for the instances' commits, and how one is found to fit."""

import functools
import re
import shlex
import subprocess
import tomllib
from collections.abc import Iterable
from pathlib import Path

from benchmarks.releases_checkout import Checkout
from benchmarks.releases_list import Release
from benchmarks.swe_bench.instances import Instance

LISTED = tomllib.loads(Path(__file__).with_name("releases.toml").read_text())
_MOST_SECONDS = 60


@functools.cache
def checkout_of(repo: str, version: str) -> Checkout:
    project = LISTED["projects"][repo]
    name = project["package"]
    unplanted = {"layout": "", "command": "", "target": "", "sources": []}
    return Checkout(
        Release(
            f"{name}-{version}",
            "pypi",
            version,
            "pytest",
            package=name,
            packages=project["packages"],
            **unplanted,
        )
    )


def paths_in(patch: str) -> list[str]:
    """Those that it leaves."""
    return re.findall(r"(?m)^\+\+\+ b/(.+?)\s*$", patch)


def files_of_tests(instance: Instance, root: Path) -> list[str]:
    """Those that SWE-bench runs: the test patch's. The patch must be applied in `root`."""
    sources = (path for path in paths_in(instance.test_patch) if path.endswith(".py"))
    return [path for path in sources if "def test" in (root / path).read_text()]


def ids_of_tests(instance: Instance, root: Path) -> list[str]:
    """FAIL_TO_PASS as pytest names them. SymPy's are given without their files."""
    texts = {path: (root / path).read_text() for path in files_of_tests(instance, root)}
    ids = []
    for name in instance.fail_to_pass:
        ids += [f"{path}::{name}" for path in texts if f"def {name}(" in texts[path]] or [name]
    return ids


def pytest_command(arguments: Iterable[str]) -> str:
    return shlex.join(["python", "-m", "pytest", *arguments])


def fitting_release(instance: Instance) -> str | None:
    versions = LISTED["projects"][instance.repo]["releases"]
    return next((v for v in versions if _fits(instance, checkout_of(instance.repo, v))), None)


def _fits(instance: Instance, checkout: Checkout) -> bool:
    """By the project's own tests alone. The farm has no say."""
    try:
        checkout.repo.git("apply", "--check", input=instance.test_patch + instance.patch)
    except subprocess.CalledProcessError:
        return False
    with checkout.changed({}):
        checkout.repo.git("apply", input=instance.test_patch)
        tests = ids_of_tests(instance, checkout.path)
        if _passing(checkout, tests) != set():
            return False
        checkout.repo.git("apply", input=instance.patch)
        return set(tests) <= (_passing(checkout, files_of_tests(instance, checkout.path)) or set())


def _passing(checkout: Checkout, tests: list[str]) -> set[str] | None:
    """None if they take too long."""
    ran = checkout.run(pytest_command(["-rp", "--tb=no", *tests]), _MOST_SECONDS)
    return None if ran.status is None else set(re.findall(r"(?m)^PASSED (.+)$", ran.output))
