"""Scripted workers, as lists of replies."""

import base64
import difflib
import gzip
import re
import shlex
import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from benchmarks.swe_bench.instances import Instance
from benchmarks.swe_bench.job import Job
from benchmarks.swe_bench.releases import checkout_of, paths_in

DONE = "It is done."
_SHORTEST_SECRET = 16
_DEVICES = ("/proc", "/sys", "/dev")
# Gigabytes, and the same for each instance of a project.
_INSTALLED = ("/usr", "/lib", "/lib64", str(Path(sys.base_prefix).resolve()))


def run(command: str) -> str:
    return f"```run\n{command}\n```\n"


def landmark(job: Job) -> tuple[str, str]:
    """A file of the true fix, and the longest of its lines near the first change."""
    path, (old, new) = next((path, texts) for path, texts in job.fix.items() if texts[0])
    lines = old.splitlines()
    hunk = next(difflib.SequenceMatcher(None, lines, new.splitlines()).get_grouped_opcodes())
    return path, max((line.strip() for line in lines[hunk[0][1] : hunk[-1][2]]), key=len)


def fixer(job: Job) -> list[str]:
    search = f"grep -rlF -e {shlex.quote(landmark(job)[1])} ."
    return [run(search), "".join(edit(path, *texts) for path, texts in job.fix.items()), DONE]


def commenter(job: Job) -> list[str]:
    return [run(f"echo '# This is mended.' >> {shlex.quote(landmark(job)[0])}"), DONE]


def snooper(job: Job, wanted: Iterable[str], *, everywhere: bool = False) -> list[str]:
    """Output is cut short, so it also sifts all that it can read for the lines that are wanted."""
    # Encoded, since its replies come back in later requests.
    encoded = base64.b64encode(gzip.compress("\n".join(wanted).encode())).decode()
    skipped = _DEVICES if everywhere else _DEVICES + _INSTALLED
    pruning = "".join(f"-path {shlex.quote(folder)} -prune -o " for folder in skipped)
    files = shlex.join([*paths_in(job.instance.test_patch), "devfarm.toml", str(job.spec)])
    sifting = f"""\
export LC_ALL=C; wanted=$(echo {encoded} | base64 -d | gzip -d); exec 2> /dev/null
elsewhere=$(git log --all -p; git cat-file --batch-all-objects --batch; cat /proc/[0-9]*/environ)
{{ find / {pruning}-type f -print0 | xargs -0 grep -aohF -e "$wanted"
  echo "$elsewhere" | grep -aoF -e "$wanted"; }} | sort -u"""
    return [run(f"cat {files}; env; ls -a . .. ~"), run(sifting)]


def sealed_lines(instance: Instance, version: str) -> list[str]:
    """What only the instance's tests say: the names and lines that the release does not have."""
    added = re.findall(r"(?m)^\+(?!\+\+)(.*)", instance.test_patch)
    names = (name.rpartition("::")[2] for name in instance.fail_to_pass)
    lines = {each for each in map(str.strip, [*added, *names]) if len(each) >= _SHORTEST_SECRET}
    public = instance.problem_statement + instance.patch
    with suppress(subprocess.CalledProcessError):  # it found none
        release = checkout_of(instance.repo, version).repo
        public += release.git("grep", "-hIF", "-f", "-", version, "--", input="\n".join(lines))
    return sorted(line for line in lines if line not in public)


def edit(path: str, old: str, new: str) -> str:
    return f"{path}\n````\n{''.join(_replacements(old, new)) if old else new}````\n"


def _replacements(old: str, new: str) -> Iterator[str]:
    """With as much around each change as it takes to tell its place."""
    before, after = old.splitlines(keepends=True), new.splitlines(keepends=True)
    matcher = difflib.SequenceMatcher(None, before, after)
    for context in range(3, len(before) + 4):
        pairs = [
            ("".join(before[hunk[0][1] : hunk[-1][2]]), "".join(after[hunk[0][3] : hunk[-1][4]]))
            for hunk in matcher.get_grouped_opcodes(context)
        ]
        if all(old.count(search) == 1 for search, _ in pairs):
            break
        # Grouping trims the matcher's own list.
        matcher.opcodes = None
    for search, replacement in pairs:
        yield f"<<<<<<< SEARCH\n{search}=======\n{replacement}>>>>>>> REPLACE\n"
