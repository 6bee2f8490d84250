import shutil

import pytest

from scripts.protos import PROTO, refuse_breaking_changes


def test_a_change_that_would_break_a_stored_run_is_refused(tmp_path, capfd):
    copy = shutil.copytree(PROTO, tmp_path / "proto")
    run = copy / "devfarm/v1/run.proto"
    run.write_text(run.read_text().replace("string run_id = 1;", "string run_id = 999;"))

    with pytest.raises(SystemExit):
        refuse_breaking_changes(copy)

    assert '"run_id" on message "Run" was deleted' in capfd.readouterr().out
