"""Many runs at once before one model, and one run among many files."""

import statistics
import tempfile
import threading
import time
from pathlib import Path

from benchmarks.journal import Journal, print_table
from benchmarks.workload import new_farm, peak_mib_of, project, run_command, seconds_of
from tests.farm import DEVFARM, DIRECT

MODEL_SECONDS = 1
FEWEST_RUNS = 8
ROUNDS = 3


class OneAtATime:
    """A model that takes a second for each call, and serves them in turn, as Ollama does."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self.calls: list[tuple[float, float]] = []

    def __call__(self) -> None:
        with self._lock:
            began = time.monotonic()
            time.sleep(MODEL_SECONDS)
            self.calls.append((began, time.monotonic()))

    def busy_share(self) -> float:
        """From the start of its first call to the end of its last."""
        busy = sum(ended - began for began, ended in self.calls)
        return busy / (self.calls[-1][1] - self.calls[0][0])


def throughput(at_once: int) -> dict[str, float]:
    model, batches = OneAtATime(), max(FEWEST_RUNS // at_once, 1)
    with tempfile.TemporaryDirectory() as folder, new_farm(model) as farm:
        repo = project(Path(folder), 0)
        farm("up")
        command = [DEVFARM, "run", *["spec.md"] * at_once, *DIRECT]
        seconds = sum(seconds_of(command, repo.path, farm.env) for _ in range(batches))
        assert len(repo.branches()) == len(model.calls) == at_once * batches
    return {"rate": at_once * batches / seconds * 60, "busy": model.busy_share()}


def first_run_among(files: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        repo, costs = project(Path(folder), files), []
        for cost in (peak_mib_of, *[seconds_of] * ROUNDS):
            with new_farm() as farm:
                costs.append(cost(run_command(*DIRECT), repo.path, farm.env))
    return {"mib": costs[0], "seconds": statistics.median(costs[1:])}


def main() -> None:
    journal = Journal("scale")
    queues = {n: journal.measure(f"{n} at once", throughput, n) for n in (1, 8, 64)}
    print_table(
        f"A model that takes {MODEL_SECONDS} s a call",
        ["Runs at once", "Runs a minute", "The model is busy"],
        [[n, f"{each['rate']:.1f}", f"{each['busy']:.1%}"] for n, each in queues.items()],
    )
    sizes = {n: journal.measure(f"{n} files", first_run_among, n) for n in (2000, 20_000)}
    print_table(
        "A first run",
        ["Files", f"Seconds, median of {ROUNDS}", "Peak MiB"],
        [[f"{n:,}", f"{each['seconds']:.1f}", f"{each['mib']:.0f}"] for n, each in sizes.items()],
    )


if __name__ == "__main__":
    main()
