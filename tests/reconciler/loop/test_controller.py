"""The control loop, with real layers."""

import resource
import secrets
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import psutil
import pytest

from devfarm.core.errors import CannotRunError, InputError
from devfarm.gateway.views.run_json import run_json
from devfarm.v1.run_pb2 import OUTCOME_ERROR, OUTCOME_PASSED
from devfarm.v1.runs_pb2 import CreateRunRequest
from tests.calculator import RIGHT, SPEC, reply
from tests.cluster import Caller
from tests.farm import wait_for
from tests.scripted_model import Dropped, Hang, Status

# Far longer than any test waits, so that a test that passes did not wait a lease out.
LONG_LEASE = {"DEVFARM_LEASE_SECONDS": "100000"}


def hang(cluster, *later):
    held = Hang(reply(RIGHT))
    cluster.model.script("coder", held, *later)
    return held


def store_in(home):
    return closing(sqlite3.connect(home / "store/devfarm.db", timeout=120))


@contextmanager
def frozen(server, home):
    # Not while it writes, since SQLite would then be locked for everyone.
    with store_in(home) as store:
        store.execute("BEGIN IMMEDIATE")
        server.process.suspend()
        wait_for(lambda: server.process.status() == psutil.STATUS_STOPPED)
    yield
    server.process.resume()


def test_a_model_that_is_down_is_waited_for_and_costs_no_attempt(caller, cluster, repo):
    cluster.model.script("coder", Status(503), Dropped("calc"), reply(RIGHT))
    run_id = caller.order(repo, attempts=1)

    run = caller.finished(run_id)

    assert (run.outcome, len(run.attempts)) == (OUTCOME_PASSED, 1)
    assert len(cluster.model.requests()) == 3


def test_cancelling_hangs_up_on_the_model_and_the_run_can_be_resumed(caller, cluster, repo):
    held = hang(cluster, reply(RIGHT))
    run_id = caller.order(repo)
    wait_for(held.reached.is_set)

    caller.cancel(run_id)

    wait_for(held.hung_up.is_set)
    run = caller.finished(run_id)
    assert (run.outcome, run.reason) == (OUTCOME_ERROR, "the run was cancelled")
    assert run_json(caller.get_run(run_id))["cancelled"] is True
    with pytest.raises(InputError, match="nothing to cancel"):
        caller.cancel(run_id)
    caller.resume(run_id)
    assert len(caller.finished(run_id).attempts) == 1
    shown = run_json(caller.get_run(run_id))
    assert (shown["cancelled"], shown["attempt_models"]) == (False, ["ollama:coder"])


def sleepers(mark):
    return [p for p in psutil.process_iter(["cmdline"]) if p.info["cmdline"] == ["sleep", mark]]


def order_that_sleeps(caller, repo, mark):
    return caller.order(repo, f"{SPEC}\n```console\n$ sleep {mark}\n```\n")


def test_cancelling_ends_the_sandbox_and_frees_its_place_for_another_run(caller, repo):
    marks = [f"9999.{secrets.randbelow(10**9)}" for _ in range(2)]
    first, second = (order_that_sleeps(caller, repo, mark) for mark in marks)
    wait_for(lambda: all(map(sleepers, marks)))

    # Two may work at once, so this one cannot even begin.
    third = caller.order(repo)
    time.sleep(0.5)
    assert caller.sent_messages(third) == []

    caller.cancel(first)
    caller.cancel(second)
    wait_for(lambda: not any(map(sleepers, marks)))
    assert caller.finished(third).outcome == OUTCOME_PASSED


def test_a_run_waits_in_line_for_its_model_while_others_go_on(caller, cluster, repo):
    held = hang(cluster, reply(RIGHT))
    cluster.model.script("other", reply(RIGHT))
    waiting = [caller.order(repo)]
    wait_for(held.reached.is_set)
    waiting += [caller.order(repo), caller.order(repo)]
    for run_id in waiting[1:]:
        caller.wait_to_hear(run_id, "in line for ollama:coder")

    unhindered = caller.finished(caller.order(repo, execution_model="ollama:other"))

    assert (unhindered.outcome, len(cluster.model.requests("coder"))) == (OUTCOME_PASSED, 1)
    held.release()
    assert {caller.finished(run_id).outcome for run_id in waiting} == {OUTCOME_PASSED}


def test_creating_a_run_again_changes_nothing(caller, cluster, repo):
    run = caller.finished(caller.order(repo))

    caller.call(caller.api.CreateRun, CreateRunRequest(order=run.order, run_id=run.run_id))

    assert caller.finished(run.run_id) == run
    with pytest.raises(InputError, match="12 hexadecimal digits"):
        caller.call(caller.api.CreateRun, CreateRunRequest(order=run.order, run_id="../x"))


def test_resuming_elsewhere_takes_over_at_once_and_stops_the_first_call(cluster, repo, tmp_path):
    held = hang(cluster, reply(RIGHT))
    first, second = (Caller(cluster.reconciler(tmp_path, **LONG_LEASE).address) for _ in range(2))
    run_id = first.order(repo)
    wait_for(held.reached.is_set)

    second.resume(run_id)

    assert first.finished(run_id).outcome == OUTCOME_PASSED
    wait_for(held.hung_up.is_set)


def test_a_reconciler_woken_after_its_lease_ran_out_writes_nothing(cluster, repo, tmp_path):
    settings = {"DEVFARM_LEASE_SECONDS": "6", "DEVFARM_RESYNC_SECONDS": "0.2"}
    held = Hang(reply(RIGHT + "# The sleeper's.\n"))
    cluster.model.script("coder", held, reply(RIGHT))
    sleeper = cluster.reconciler(tmp_path, **settings)
    run_id = Caller(sleeper.address).order(repo)
    wait_for(held.reached.is_set)

    with frozen(sleeper, tmp_path):
        held.release()
        heir = Caller(cluster.reconciler(tmp_path, DEVFARM_RESYNC_SECONDS="0.2").address)
        run = heir.finished(run_id)
        with store_in(tmp_path) as store:
            before = list(store.iterdump())
    assert Caller(sleeper.address).finished(run_id) == run
    wait_for(lambda: "the lease went to another" in sleeper.log.read_text())
    sleeper.process.terminate()
    sleeper.process.wait()

    with store_in(tmp_path) as store:
        assert list(store.iterdump()) == before
    assert run.outcome == OUTCOME_PASSED
    assert b"sleeper" not in run.SerializeToString()


def test_a_run_that_is_cut_short_at_one_step_again_and_again_ends(cluster, repo, tmp_path):
    cluster.model.script("coder", Hang())
    server = cluster.reconciler(tmp_path, DEVFARM_MAX_RESUMES="1", **LONG_LEASE)
    caller = Caller(server.address)
    run_id = caller.order(repo)
    with ThreadPoolExecutor() as threads:
        watched = threads.submit(lambda: [each for each in caller.events(run_id) if each.sequence])
        for calls in (1, 2):
            wait_for(lambda calls=calls: len(cluster.model.requests()) == calls)
            server.restart()

    run = caller.finished(run_id)
    assert (run.outcome, len(cluster.model.requests())) == (OUTCOME_ERROR, 2)
    assert run.reason.startswith("resumed 1 time without getting any further")
    assert watched.result() == list(caller.events(run_id))


def test_a_full_disk_is_reported_and_loses_neither_a_run_nor_a_paid_call(cluster, repo, tmp_path):
    server = cluster.reconciler(tmp_path)
    caller = Caller(server.address)
    earlier = caller.finished(caller.order(repo))
    held = hang(cluster)
    run_id = caller.order(repo)
    wait_for(held.reached.is_set)

    # The store's log of writes cannot grow. Git's files are smaller, and still fit.
    _, most = server.process.rlimit(resource.RLIMIT_FSIZE)
    full = (tmp_path / "store/devfarm.db-wal").stat().st_size
    server.process.rlimit(resource.RLIMIT_FSIZE, (full, most))
    held.release()
    with pytest.raises(CannotRunError, match=r"devfarm.db failed .*; free some disk space"):
        caller.finished(run_id)
    assert caller.get_run(earlier.run_id).run == earlier

    server.process.rlimit(resource.RLIMIT_FSIZE, (most, most))
    assert wait_for(lambda: caller.get_run(run_id).run.outcome) == OUTCOME_PASSED
    assert len(cluster.model.requests()) == 2
