"""The calculator in a project of any size, a scripted model for it, and what commands cost."""

import random
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from tests.calculator import PLAN, RIGHT, RUBRIC, SPEC, reply, review
from tests.farm import DEVFARM, Farm, Repo
from tests.scripted_model import ScriptedModel

MIB = 1 << 20
_NOUNS = ("order", "user", "stock", "price", "route", "report", "ticket", "batch", "label", "plan")
_FUNCTION = '''

def {name}_{number}(records, limit={limit}):
    """Picks the {name} records that are within the limit."""
    picked = [record for record in records if record.get("{name}", 0) <= limit]
    return sorted(picked, key=lambda record: record["{name}"])
'''


def project(folder: Path, modules: int) -> Repo:
    """Modules of 2 kB, fifty to a package, each importing the one before it."""
    draw, files, previous = random.Random(modules), {"spec.md": SPEC}, "json"
    for number in range(modules):
        module = f"shop.part_{number // 50}.{draw.choice(_NOUNS)}_{number}"
        files[f"{module.replace('.', '/')}.py"] = f"import {previous}\n" + "".join(
            _FUNCTION.format(name=name, number=number, limit=draw.randrange(1000))
            for name in draw.sample(_NOUNS, 8)
        )
        previous = module
    repo = Repo(folder)
    repo.git("config", "gc.auto", "0")
    repo.commit(files)
    repo.git("gc", "--quiet")  # packed, as a clone is
    return repo


@contextmanager
def new_farm(delay: Callable[[], None] = lambda: None) -> Iterator[Farm]:
    """An empty home, and models that get the calculator right after the delay."""

    def planner(request) -> str:
        delay()
        return RUBRIC if "criteria" in request.body["format"]["properties"] else PLAN

    with ScriptedModel() as model, tempfile.TemporaryDirectory() as home:
        model.script("planner", planner)
        model.script("coder", lambda _: delay() or reply(RIGHT))
        model.script("reviewer", lambda _: delay() or review(1))
        farm = Farm(Path(home), model)
        try:
            yield farm
        finally:
            farm("down")


def run_command(*flags: str) -> list[str | Path]:
    return [DEVFARM, "run", "spec.md", *flags]


def seconds_of(command: Sequence[str | Path], folder: Path, env: Mapping[str, str]) -> float:
    """The command must succeed; for `devfarm run`, that is to pass."""
    began = time.monotonic()
    ended = subprocess.run(
        command, cwd=folder, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    if ended.returncode:
        raise SystemExit(ended.stdout + ended.stderr)
    return time.monotonic() - began


def peak_mib_of(command: Sequence[str | Path], folder: Path, env: Mapping[str, str]) -> float:
    """Of the command and all its children. Looking slows them, so this is never timed."""
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    process, peak = psutil.Popen(command, cwd=folder, env=env, **quiet), 0.0
    while process.poll() is None:
        peak = max(peak, mib_of([process, *process.children(recursive=True)]))
        time.sleep(0.02)
    if process.returncode:
        raise SystemExit(f"{command[0]} ended with status {process.returncode}")
    return peak


def mib_of(processes: Iterable[psutil.Process]) -> float:
    """Proportional set sizes, so that a page that they share is counted once."""
    total = 0
    for process in processes:
        with suppress(psutil.Error):
            total += process.memory_full_info().pss
    return total / MIB
