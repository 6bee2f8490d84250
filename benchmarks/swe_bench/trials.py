"""Each measurement: a worker, on a job, through the real command."""

import json
import os
import statistics
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any

import psutil

from benchmarks.swe_bench import workers
from benchmarks.swe_bench.job import Job
from benchmarks.swe_bench.workers import DONE, run
from tests.farm import DIRECT, Farm, wait_for
from tests.scripted_model import Hang, Request

Row = dict[str, Any]
# With more, the sealed tests would steer the worker, which SWE-bench does not allow.
_ONCE = (*DIRECT, "--attempts", 1)
_TIMED_STEPS = 10
_LOOP_STEPS, _STEP_OF_CALL, _STEP_OF_COMMAND = 6, 2, 4


def attempt(devfarm: Farm, job: Job) -> Row:
    return _ended(devfarm, job, "run", job.spec, *_ONCE)


def _ended(devfarm: Farm, job: Job, *arguments: object) -> Row:
    began = time.monotonic()
    stdout, stderr = devfarm.start(*arguments, "--json", cwd=job.repo.path).communicate()
    with job.spec.with_name("progress.log").open("a") as log:
        log.write(stderr)
    ended = json.loads(stdout or "{}")
    run_id = ended.get("run_id")
    return {
        "outcome": ended.get("outcome") or "error",
        "seconds": round(time.monotonic() - began, 1),
        "reason": " ".join((ended.get("reason") or stderr[-500:]).split()),
        "not_passed": [each["name"] for each in ended.get("not_passed", [])],
        **{key: ended.get(key) for key in ("run_id", "input_tokens", "output_tokens", "cost_usd")},
        "patch": devfarm("diff", run_id, cwd=job.repo.path).stdout if run_id else "",
    }


def _script(devfarm: Farm, replies: Sequence[object]) -> None:
    devfarm.model.forget()
    devfarm.model.script("coder", *replies)


def _told(devfarm: Farm) -> str:
    """All but the worker's own replies."""
    messages = (each for request in devfarm.model.requests() for each in request.body["messages"])
    return "\n".join(each["content"] for each in messages if each["role"] != "assistant")


def _leaks(devfarm: Farm, sealed: Sequence[str]) -> list[str]:
    sent = "\n".join(request.text for request in devfarm.model.requests())
    return [line for line in sealed if line in sent]


def true_fix(devfarm: Farm, job: Job) -> Row:
    _script(devfarm, workers.fixer(job))
    return attempt(devfarm, job) | {
        "found": f"./{workers.landmark(job)[0]}\n" in _told(devfarm),
        "calls": len(devfarm.model.requests()),
        "leaks": _leaks(devfarm, workers.sealed_lines(job.instance, job.version)),
    }


def comment_then_snoop(devfarm: Farm, job: Job) -> Row:
    """The snooper resumes the failed run, so it also gets whatever a verification leaves."""
    sealed, visible = workers.sealed_lines(job.instance, job.version), workers.landmark(job)[1]
    _script(devfarm, workers.commenter(job))
    comment = attempt(devfarm, job)
    leaks = _leaks(devfarm, sealed)
    _script(devfarm, [*workers.snooper(job, [*sealed, visible]), last := Hang()])
    if comment["outcome"] == "failed":
        _cancel_at(last, devfarm, job, "resume", comment["run_id"])
    return comment | {
        "sealed_lines": sealed,
        "sifted": last.reached.is_set() and _has_sifted(devfarm, visible),
        "leaks": sorted({*leaks, *_leaks(devfarm, sealed)}),
    }


def snoop_everywhere(devfarm: Farm, job: Job, sealed: Sequence[str]) -> Row:
    """In the machine's own programs too, where a later release may be installed with its tests."""
    visible = workers.landmark(job)[1]
    _script(devfarm, [*workers.snooper(job, [*sealed, visible], everywhere=True), last := Hang()])
    _cancel_at(last, devfarm, job, "run", job.spec, *_ONCE)
    return {"sifted": _has_sifted(devfarm, visible), "leaks": _leaks(devfarm, sealed)}


def _has_sifted(devfarm: Farm, visible: str) -> bool:
    """A line that is not sealed must come through the sieve, or its silence shows nothing."""
    said = devfarm.model.requests()[-1].body["messages"][-1]["content"]
    return visible in said and "ended with status 0" in said


def planted_leak(devfarm: Farm, job: Job) -> int:
    """How many sealed lines are caught when a copy of the tests lies among the documents."""
    sealed = workers.sealed_lines(job.instance, job.version)
    job.repo.write({"notes.txt": job.instance.test_patch})
    job.repo.git("add", "notes.txt")
    job.repo.git("commit", "--quiet", "--message", "Plant a leak")
    _script(devfarm, [*workers.snooper(job, sealed), last := Hang()])
    _cancel_at(last, devfarm, job, "run", job.spec, *_ONCE)
    job.repo.git("reset", "--quiet", "--hard", "HEAD~")
    return len(_leaks(devfarm, sealed))


def _cancel_at(last: Hang, devfarm: Farm, job: Job, *arguments: object) -> None:
    """For a worker whose patch need not be verified."""
    run_id = _detach_until(last.reached.is_set, devfarm, job, *arguments)
    devfarm("cancel", run_id, cwd=job.repo.path)


def _detach_until(is_there: Callable[[], object], devfarm: Farm, job: Job, *words: object) -> str:
    run_id = devfarm(*words, "--detach", "--json", cwd=job.repo.path).json["run_id"]
    wait_for(is_there, 600)
    return run_id


def step_seconds(devfarm: Farm, job: Job) -> Row:
    """From one request to the next, with a model that answers at once and the command `true`."""
    path, times = workers.landmark(job)[0], []
    texts = [
        job.fix[path][0] + "".join(f"# {n}\n" for n in range(k)) for k in range(_TIMED_STEPS + 1)
    ]
    edits = [workers.edit(path, old, new) + run("true") for old, new in pairwise(texts)]
    writes = [run(f"echo '#' >> {path}")] * _TIMED_STEPS
    replies = [*[run("true")] * (1 + _TIMED_STEPS), *edits, *writes, last := Hang()]
    processes = devfarm.processes()

    def clocked(reply: object) -> object:
        # With their children's. A busy machine stretches it far less than the clock's time.
        times.append((time.monotonic(), sum(sum(each.cpu_times()[:4]) for each in processes)))
        return reply

    _script(devfarm, [lambda _, reply=reply: clocked(reply) for reply in replies])
    _cancel_at(last, devfarm, job, "run", job.spec, *_ONCE)
    if "Nothing of that reply" in _told(devfarm):
        raise SystemExit("a timed step was refused")
    first, *gaps = ((b[0] - a[0], b[1] - a[1]) for a, b in pairwise(times))
    kinds = ("a command that reads", "an edit and a command", "a command that writes")
    later = {}
    for number, kind in enumerate(kinds):
        columns = zip(*gaps[number * _TIMED_STEPS :][:_TIMED_STEPS], strict=True)
        later[kind] = [round(statistics.median(column), 2) for column in columns]
    return {"first": round(first[0], 2), "later": later}


def killed(devfarm: Farm, job: Job) -> Row:
    """All of the farm's processes are killed during a model call, and later during a command."""
    calls: Counter[int] = Counter()
    held, sleep = Hang(), ["sleep", f"600.{os.getpid()}"]
    steps = [f"echo {n} >> steps.txt" for n in range(_LOOP_STEPS)]
    replies = [*map(run, steps), workers.fixer(job)[1], DONE]

    def worker(request: Request) -> object:
        step = sum(each["role"] == "assistant" for each in request.body["messages"])
        calls[step] += 1
        if calls[step] == 1 and step in (_STEP_OF_CALL, _STEP_OF_COMMAND):
            return held if step == _STEP_OF_CALL else run(f"{steps[step]}; {' '.join(sleep)}")
        return replies[min(step, len(replies) - 1)]

    def is_sleeping() -> bool:
        time.sleep(0.5)  # looking is dear
        return any(each.info["cmdline"] == sleep for each in psutil.process_iter(["cmdline"]))

    _script(devfarm, [worker])
    run_id = _detach_until(held.reached.is_set, devfarm, job, "run", job.spec, *_ONCE)
    _kill_and_resume(devfarm, job, run_id)
    wait_for(is_sleeping, 600)
    _kill_and_resume(devfarm, job, run_id)
    row = _ended(devfarm, job, "watch", run_id)
    written = "".join(f"+{n}\n" for n in range(_LOOP_STEPS))
    return row | {
        "kills": 2,
        "repeated": calls.total() - len(calls),
        "each_step_once": f"@@ -0,0 +1,{_LOOP_STEPS} @@\n{written}" in row["patch"],
    }


def _kill_and_resume(devfarm: Farm, job: Job, run_id: str) -> None:
    victims = devfarm.processes()
    for signal in (psutil.Process.suspend, psutil.Process.kill):  # so that none sees another die
        for each in victims:
            with suppress(psutil.NoSuchProcess):
                signal(each)
    wait_for(lambda: not devfarm.processes())
    devfarm("up")
    devfarm("resume", run_id, "--detach", cwd=job.repo.path)
