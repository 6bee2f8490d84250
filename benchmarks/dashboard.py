"""Times the dashboard in Chromium: a store of 10,000 runs, and a run with a 5,000-line diff.

python -m benchmarks.dashboard
"""

import asyncio
import statistics
import tempfile
import time
from pathlib import Path

import psutil

from devfarm.reconciler.store.database import open_database
from devfarm.reconciler.store.dialects import Sqlite
from devfarm.reconciler.store.leases import Leases
from devfarm.reconciler.store.runs import Store
from devfarm.v1.run_pb2 import OUTCOME_FAILED
from tests.calculator import RIGHT, SPEC, reply
from tests.dashboard import PATIENCE_SECONDS, Dashboard, chromium
from tests.farm import DIRECT, Farm, Repo
from tests.scripted_model import ScriptedModel

RUNS, DIFF_LINES, REPEATS = 10_000, 5_000, 5
DAY = 86_400


def long_module():
    function = (
        'def scaled_{0}(value: float) -> float:\n    """Times {0}."""\n    return value * {0}\n\n'
    )
    return "".join(map(function.format, range(DIFF_LINES // 4))) + RIGHT


async def copy_run(home, run_id):
    """Through the store's own code, a hundred a day. Every fourth copy is marked as failed."""
    async with open_database(Sqlite(home / "store" / "devfarm.db")) as database:
        store = Store(Leases(database, "benchmark", 120))
        run = await store.load(run_id)
        passed = run.outcome
        for number in range(RUNS - 2):
            run.run_id, run.division.title = f"{number:012x}", f"Feature {number}"
            run.created_at.seconds -= DAY // 100
            run.outcome = passed if number % 4 else OUTCOME_FAILED
            await store.create(run, [])
            await store.amend(run.run_id, lambda _: [])
        return run.created_at.seconds


def cpu_seconds(processes):
    return sum(sum(each.cpu_times()[:2]) for each in processes if each.is_running())


def measure(tab, farm, address, selector):
    """Medians: until the content is drawn, and the CPU of the servers and of the browser."""
    servers, samples = farm.processes(), []
    for _ in range(REPEATS):
        tab.goto("about:blank")
        browser = [each for each in psutil.Process().children(True) if "chrom" in each.name()]
        before = time.monotonic(), cpu_seconds(servers), cpu_seconds(browser)
        tab.goto(address)
        tab.wait_for_selector(selector, state="attached")
        tab.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
        browser = [each for each in psutil.Process().children(True) if "chrom" in each.name()]
        after = time.monotonic(), cpu_seconds(servers), cpu_seconds(browser)
        samples.append([late - early for early, late in zip(before, after, strict=True)])
    return map(statistics.median, zip(*samples, strict=True))


def report(farm, long_run, oldest):
    with Dashboard(farm) as dashboard, chromium() as browser:
        tab = browser.new_page()
        tab.set_default_timeout(PATIENCE_SECONDS * 1000)
        tab.goto(dashboard.link)
        pages = {
            "list, first page": ("/", "#runs"),
            "list, last page": (f"/?before={oldest + DAY // 2}", "#runs"),
            "list, failed runs": ("/?outcome=failed", "#runs"),
            "list, a search that reads every run": ("/?search=nowhere", ".empty"),
            "trends": ("/trends", ".chart"),
            "run, before its diff": (f"/runs/{long_run}", ".checks"),
            "run, with its diff": (f"/runs/{long_run}", ".lines"),
        }
        print(f"{'page':<38}{'wall':>8}{'servers':>10}{'browser':>10}")
        for name, (address, selector) in pages.items():
            wall, servers, own = measure(tab, farm, dashboard.url + address, selector)
            print(f"{name:<38}{wall:>6.2f} s{servers:>8.2f} s{own:>8.2f} s", flush=True)
        assert tab.locator(".added").count() >= DIFF_LINES
        print(f"load average: {psutil.getloadavg()[0]:.1f} on {psutil.cpu_count()} cores")


def main():
    with tempfile.TemporaryDirectory() as folder, ScriptedModel() as model:
        repo, farm = Repo(Path(folder, "repo")), Farm(Path(folder, "home"), model)
        repo.commit({"calculator.md": SPEC})
        farm.folder = repo.path
        model.script("coder", reply(RIGHT), reply(long_module()))
        try:
            farm("up")
            short, long = (farm("run", "calculator.md", *DIRECT, "--json").json for _ in range(2))
            farm("down")
            report(farm, long["run_id"], asyncio.run(copy_run(farm.home, short["run_id"])))
        finally:
            farm("down")


if __name__ == "__main__":
    main()
