"""How runaway code ends. Each runaway is bounded, so that a fault here harms no machine."""

import time
from pathlib import Path

import pytest

from devfarm.core.workbench.sandbox import Job, Limit, Limits

MIB = 1024**2
DAEMON = "setsid sh -c ': > up; exec sleep 60' & until [ -e up ]; do sleep 0.01; done"


def eventually(condition):
    deadline = time.monotonic() + 20
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.01)
    return condition()


def test_an_endless_loop_ends_at_the_time_limit_and_its_output_is_kept(box):
    finished = box.sh("echo before; trap '' TERM; while :; do :; done", limits=Limits(seconds=0.5))
    assert (finished.exceeded, finished.status, finished.stdout) == (Limit.TIME, 137, b"before\n")


@pytest.mark.parametrize(
    "hog",
    [
        "os.fork(); os.fork(); held = b'x' * (24 << 20)",
        "held = mmap.mmap(-1, 96 << 20); [held.write(b'x' * 2**20) for _ in range(96)]",
        "_thread.start_new_thread(hog_later, ()); ctypes.CDLL(None).pthread_exit(None)",
    ],
    ids=["spread over processes", "in shared pages", "after its first thread"],
)
def test_a_memory_hog_ends_at_the_memory_limit(box, hog):
    source = f"""
        import _thread, ctypes, mmap, os, time
        def hog_later():
            time.sleep(0.05); held = b'x' * (96 << 20); time.sleep(20)
        {hog}
        time.sleep(20)
        """
    assert box.python(source, limits=Limits(memory_bytes=64 * MIB)).exceeded is Limit.MEMORY


def test_memory_that_is_only_reserved_or_shared_by_forks_is_not_held_against_a_job(box):
    source = """
        import mmap, os, time
        reserved, held = mmap.mmap(-1, 1 << 30), b'x' * (24 << 20)
        os.fork(); os.fork(); time.sleep(0.1)
        """
    finished = box.python(source, limits=Limits(memory_bytes=64 * MIB))
    assert (finished.status, finished.exceeded) == (0, None)


def test_a_fork_storm_ends_at_the_process_limit(box):
    storm = "f() { [ $1 = 0 ] || { f $(($1 - 1)) & f $(($1 - 1)) & }; exec sleep 20; }; f 7"
    assert box.sh(storm, limits=Limits(processes=16)).exceeded is Limit.PROCESSES
    assert box.survivors() == []


def test_a_thread_storm_ends_at_the_process_limit(box):
    source = """
        import _thread, time
        for _ in range(100): _thread.start_new_thread(time.sleep, (20,))
        time.sleep(20)
        """
    assert box.python(source, limits=Limits(processes=2)).exceeded is Limit.PROCESSES


def test_a_job_may_have_as_many_processes_as_its_limit(box):
    assert box.sh("sleep 0.1 & sleep 0.1 & wait", limits=Limits(processes=3)).exceeded is None


@pytest.mark.parametrize(("descriptor", "stream"), [(1, "stdout"), (2, "stderr"), (3, "report")])
def test_an_output_flood_ends_at_the_output_limit(box, descriptor, stream):
    finished = box.sh(f"yes >&{descriptor}", limits=Limits(output_bytes=1000))
    assert (finished.exceeded, getattr(finished, stream)) == (Limit.OUTPUT, b"y\n" * 500)


@pytest.mark.parametrize(
    "filler",
    [
        "head -c 32M /dev/zero > big",
        "for n in 1 2 3 4 5 6; do head -c 1M /dev/zero > $TMPDIR/$n; done; sleep 20",
        "exec 5>a 6>b; rm a b; head -c 3M /dev/zero >&5; head -c 3M /dev/zero >&6; sleep 20",
    ],
    ids=["one file", "many files", "deleted files"],
)
def test_a_disk_filler_ends_at_the_disk_limit(box, filler):
    assert box.sh(filler, limits=Limits(disk_bytes=4 * MIB)).exceeded is Limit.DISK
    assert all(path.stat().st_size <= 4 * MIB + 1 for path in box.tree.iterdir())


def test_files_that_were_already_there_do_not_count_against_the_disk_limit(box):
    box.file(box.tree / "large", "x" * 2 * MIB)
    time.sleep(0.02)  # files are stamped by a coarse clock
    assert box.sh("cat large > /dev/null", limits=Limits(disk_bytes=MIB)).exceeded is None


def test_a_daemon_ends_with_the_job(box):
    finished = box.sh(DAEMON)
    assert (finished.status, finished.exceeded, box.survivors()) == (0, None, [])


def test_a_process_that_keeps_changing_its_id_and_session_ends_with_the_job(box):
    source = """
        import os, time
        if os.fork():
            time.sleep(0.05); os._exit(0)
        end = time.monotonic() + 10
        while time.monotonic() < end:
            if os.fork(): os._exit(0)
            os.setsid()
        print("outlived the job")
        """
    assert box.python(source).stdout == b""
    assert box.survivors() == []


def test_cancelling_ends_everything_before_it_returns(box):
    assert box.sh(f"{DAEMON}; : > cancel-me; sleep 60") == "cancelled"
    assert box.survivors() == []


def test_nothing_is_left_when_the_caller_is_killed(box):
    script = f"{DAEMON}; printf %s $TMPDIR > a; mv a scratch; sleep 60"
    box.caller.send(Job(["sh", "-c", script], box.tree, limits=Limits(seconds=60)))
    assert eventually((box.tree / "scratch").exists)
    assert box.survivors()
    box.caller.kill()
    assert eventually(lambda: not Path((box.tree / "scratch").read_text()).parent.exists())
    assert box.survivors() == []
