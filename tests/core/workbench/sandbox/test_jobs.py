"""What honest code can rely on."""

import shutil
from pathlib import Path

import pytest

from devfarm.core.errors import CannotRunError
from devfarm.core.workbench.sandbox import Finished, Job


def test_a_job_has_its_input_three_outputs_and_status(box):
    finished = box.sh("cat | tr a-z A-Z; echo err >/dev/stderr; pwd >&3; exit 7", stdin=b"in")
    assert finished == Finished(7, b"IN", b"err\n", f"{box.tree}\n".encode(), None)


def test_large_input_and_output_pass_whole(box):
    content = bytes(range(256)) * 8192
    assert box.run("cat", stdin=content).stdout == content


def test_death_by_a_signal_is_128_plus_its_number(box):
    assert box.sh("kill -PIPE $$").status == 141


def test_a_missing_program_is_the_jobs_own_failure(box):
    assert box.run("no-such-program").status == 127


def test_a_job_without_a_command_is_refused():
    with pytest.raises(ValueError, match="needs a command"):
        Job([], Path())


def test_a_missing_folder_is_a_failure_to_run(box):
    with pytest.raises(CannotRunError, match="absent"):
        box.run("true", readable=[box.root / "absent"])


def test_a_tree_that_cannot_be_entered_is_a_failure_to_run(box):
    box.tree.chmod(0)
    with pytest.raises(CannotRunError, match="Permission denied"):
        box.run("true")


def test_a_job_cannot_pass_itself_off_as_a_failure_to_run(box):
    finished = box.sh("echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1")
    assert (finished.status, finished.exceeded) == (1, None)


def test_the_environment_is_the_fixed_one_and_the_jobs_own(box):
    listed = box.run("env", env={"LANG": "C", "EXTRA": "a b"}).stdout.decode().splitlines()
    env = dict(line.split("=", 1) for line in listed)
    fixed = {"PATH", "HOME", "TMPDIR", "USER", "LOGNAME", "LANG", "GIT_CONFIG_NOSYSTEM"}
    fixed |= set() if box.has_namespaces else {"DEVFARM_SHARED_MEMORY"}
    assert env.keys() - {"PWD", "SHLVL", "_", "EXTRA"} == fixed
    assert (env["LANG"], env["EXTRA"]) == ("C", "a b")


def test_the_private_folders_are_removed_even_if_locked(box):
    finished = box.sh('mkdir -p ~/a/b "$TMPDIR/c" && chmod 0 ~/a ~ && printf %s "$TMPDIR"')
    assert finished.status == 0
    assert not Path(finished.stdout.decode()).parent.exists()


def test_granted_folders_are_usable_even_through_links(box):
    tools, cache = box.folder("tools"), box.folder("cache")
    box.file(tools / "greet", "#!/bin/sh\necho hello > $1").chmod(0o755)
    (box.root / "linked").symlink_to(tools)
    finished = box.run(
        "greet",
        cache / "out",
        readable=[box.root / "linked"],
        writable=[cache],
        env={"PATH": str(box.root / "linked")},
    )
    assert finished.status == 0, finished.stderr
    assert (cache / "out").read_text() == "hello\n"


def test_files_in_the_tree_can_be_moved_and_have_their_metadata_changed(box):
    finished = box.sh(
        """set -e
        echo 'echo ran' > f; chmod +x f; ./f
        mkdir d; cp -p f d/g; sed -i s/ran/again/ d/g; touch -d @86400 d/g; ln -s g d/link
        tar cf d.tar d; rm -r d; tar xf d.tar; d/link"""
    )
    assert finished.stdout == b"ran\nagain\n", finished.stderr
    assert (box.tree / "d/g").stat().st_mtime == 86400


def test_python_has_files_threads_processes_and_an_event_loop(box):
    finished = box.python(
        """
        import asyncio, multiprocessing, os, shutil, subprocess, tempfile
        with tempfile.TemporaryDirectory() as folder:
            copy = shutil.copy2("/bin/sh", folder)
            os.truncate(copy, 5)
            os.rename(copy, folder + "/renamed")
            shutil.copytree(folder, "copied")
        async def main():
            child = await asyncio.create_subprocess_exec("sleep", "9", start_new_session=True)
            await asyncio.to_thread(os.killpg, child.pid, 15)
            return await child.wait()
        child = subprocess.Popen(["sleep", "9"])
        child.kill()
        forks = multiprocessing.get_context("fork")
        ours, theirs = forks.Pipe()
        forks.Process(target=theirs.send, args=["sent"]).start()
        print(os.path.getsize("copied/renamed"), asyncio.run(main()), child.wait(), ours.recv())
        """
    )
    assert finished.stdout == b"5 -15 -9 sent\n", finished.stderr


def test_programs_that_look_for_system_settings_work(box):
    assert box.sh("git init -q && git status --short").status == 0
    assert box.succeeding(["mimetypes.init()"], "import mimetypes") == ["mimetypes.init()"]


def test_the_user_has_a_name_and_with_namespaces_the_only_account(box):
    statements = [
        "if getpass.getuser() != 'sandbox': raise OSError",
        "if [each.pw_dir for each in pwd.getpwall()] != [os.environ['HOME']]: raise OSError",
        "if [each.gr_gid for each in grp.getgrall()] != [os.getgid()]: raise OSError",
    ]
    worked = box.succeeding(statements, "import getpass, grp, os, pwd")
    assert worked == (statements if box.has_namespaces else statements[:1])


def test_only_namespaces_give_a_loopback_unix_sockets_and_shared_memory(box):
    statements = [
        "s = socket.create_server(('localhost', 0)); socket.create_connection(s.getsockname())",
        "socket.socket(socket.AF_UNIX).bind('own.sock')",
        "multiprocessing.Lock()",
    ]
    worked = box.succeeding(statements, "import multiprocessing, socket")
    assert worked == (statements if box.has_namespaces else [])


@pytest.mark.skipif(not shutil.which("node"), reason="node is not installed")
def test_node_runs_its_tests(box):
    node = Path(shutil.which("node")).resolve()
    box.file(box.tree / "a.test.js", "require('node:test')('adds', () => {})")
    finished = box.run(node, "--test", "--test-reporter=tap", readable=[node.parents[1] / "bin"])
    assert b"# pass 1" in finished.stdout, finished


@pytest.mark.skipif(not shutil.which("gcc"), reason="gcc is not installed")
def test_gcc_builds_a_program_that_runs(box):
    box.file(box.tree / "a.c", '#include <stdio.h>\nint main(void) { puts("built"); }')
    finished = box.sh("gcc a.c && ./a.out")
    assert finished.stdout == b"built\n", finished.stderr
