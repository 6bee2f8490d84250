"""Records a store as this release writes it: python -m tests.reconciler.stores.record

Run it once for each release. tests/reconciler/test_upgrades.py opens every one.
"""

import sqlite3
import tempfile
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

from tests.calculator import RIGHT, SPEC, WRONG, reply
from tests.cluster import Caller, Cluster
from tests.farm import Repo, wait_for
from tests.scripted_model import Hang, ScriptedModel


def record(folder):
    repo = Repo(folder / "repo")
    repo.commit({"calculator.md": SPEC})
    with ScriptedModel() as model, Cluster(folder, model) as cluster:
        model.script("coder", reply(RIGHT), reply(WRONG), held := Hang())
        server = cluster.reconciler(folder)
        caller = Caller(server.address)
        for _ in ("passed", "failed"):
            caller.finished(caller.order(repo, attempts=1, recorded_path="/absent"))
        caller.order(repo, recorded_path="/absent")
        wait_for(held.reached.is_set)
        server.process.terminate()
        server.process.wait()
    with closing(sqlite3.connect(folder / "store/devfarm.db")) as store:
        return "".join(f"{line}\n" for line in store.iterdump())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        dump = record(Path(temporary))
    Path(__file__).with_name(f"{version('devfarm')}.sql").write_text(dump)
