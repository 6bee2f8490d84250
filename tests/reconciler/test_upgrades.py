import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from devfarm.v1.run_pb2 import OUTCOME_FAILED, OUTCOME_PASSED, OUTCOME_UNSPECIFIED, RUN_KIND_CODE
from tests.calculator import RIGHT, reply
from tests.cluster import Caller
from tests.farm import wait_for
from tests.scripted_model import Hang

STORES = Path(__file__).with_name("stores")


@pytest.mark.parametrize("release", ["0.1.0"])
def test_a_released_store_opens_and_its_paused_run_goes_on(release, cluster, tmp_path):
    (tmp_path / "store").mkdir()
    with closing(sqlite3.connect(tmp_path / "store/devfarm.db")) as store:
        store.executescript((STORES / f"{release}.sql").read_text())
    cluster.model.script("coder", held := Hang(reply(RIGHT)))

    caller = Caller(cluster.reconciler(tmp_path).address)

    paused, failed, passed = caller.runs()
    assert [run.outcome for run in (paused, failed, passed)] == [
        OUTCOME_UNSPECIFIED,
        OUTCOME_FAILED,
        OUTCOME_PASSED,
    ]
    assert b"+def divide" in caller.get_run(passed.run_id).run.delivery.commits[0].git_diff
    assert next(caller.events(passed.run_id)).text.startswith("sealed Acceptance")
    assert caller.sent_messages(passed.run_id)
    assert caller.get_run(failed.run_id).run.attempts[0].artifact.git_diff
    assert {caller.get_run(run.run_id).run.kind for run in caller.runs()} == {RUN_KIND_CODE}
    wait_for(held.reached.is_set)
    held.release()
    assert caller.finished(paused.run_id).outcome == OUTCOME_PASSED
