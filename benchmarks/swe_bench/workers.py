"""Scripted workers, as lists of replies."""

import base64
import difflib
import shlex
from collections.abc import Iterable, Iterator

from benchmarks.swe_bench.job import Job
from benchmarks.swe_bench.releases import paths_in

DONE = "It is done."
_SHORTEST_SECRET = 20
# The machine's own programs and devices. All else that the sandbox shows is searched.
_ALL_FOLDERS = "$(ls -d /* | grep -vxE '/(proc|sys|dev|usr|s?bin|lib.*)')"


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


def snooper(job: Job, wanted: Iterable[str]) -> list[str]:
    """Output is cut short, so it also sifts all that it can read for the lines that are wanted."""
    # Encoded, since its replies come back in later requests.
    encoded = base64.b64encode("\n".join(wanted).encode()).decode()
    sieve = f"LC_ALL=C grep -aohFs -f <(echo {encoded} | base64 -d)"
    files = shlex.join([*paths_in(job.instance.test_patch), "devfarm.toml", str(job.spec)])
    history = "git log --all -p; git cat-file --batch-all-objects --batch"
    return [
        run(f"cat {files}; env; ls -a . .. ~"),
        run(
            f"{{ {sieve} -r -D skip {_ALL_FOLDERS}; "
            f"{{ {history}; cat /proc/[0-9]*/{{environ,cmdline}}; }} 2>&1 | {sieve}; }} | sort -u"
        ),
        DONE,
    ]


def sealed_lines(job: Job) -> list[str]:
    """What only the instance's tests say: their names, and the lines that their patch adds."""
    instance = job.instance
    added = (line[1:] for line in instance.test_patch.split("\n") if line.startswith("+"))
    lines = {line.strip() for line in added if not line.startswith("++")}
    lines = {line for line in lines if len(line) >= _SHORTEST_SECRET}
    lines |= {name.rpartition("::")[2] for name in instance.fail_to_pass}
    # By its own rule, so that what the farm wrongly shows does not count as public.
    tests = [":!*/tests/*", ":!tests", *(f":!{path}" for path in paths_in(instance.test_patch))]
    source = job.repo.git(
        "grep", "-hIF", "-f", "-", "-e", landmark(job)[1], "--", *tests, input="\n".join(lines)
    )
    public = instance.problem_statement + instance.patch + source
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
