"""The commands that read runs."""

import sys
from pathlib import Path

from rich.syntax import Syntax

from devfarm.core.errors import InputError
from devfarm.core.settings import load_settings
from devfarm.gateway.commands import improving as searching
from devfarm.gateway.farm.client import connect
from devfarm.gateway.operations import merging
from devfarm.gateway.operations.records import word
from devfarm.gateway.operations.runs import deliver_each, delivered_run
from devfarm.gateway.views import display
from devfarm.gateway.views.audit import audit_json, show_audit
from devfarm.gateway.views.run_json import print_json, run_json, summary_json
from devfarm.gateway.views.terminal import harmless, note, out, say
from devfarm.v1.run_pb2 import Layer, Run
from devfarm.v1.runs_pb2 import GetRunResponse, ListRunsRequest


def list_runs(limit: int, as_json: bool) -> None:
    with connect(load_settings()) as client:
        summaries = client.call(client.api.ListRuns, ListRunsRequest(limit=limit)).runs
        deliver_each(client, summaries)
    if as_json:
        print_json(list(map(summary_json, summaries)))
    else:
        display.show_list(summaries)


def show(run_id: str, as_json: bool) -> None:
    with connect(load_settings()) as client:
        found = delivered_run(client, run_id)
        if found.run.HasField("improvement"):
            searching.close(client, found.run, as_json)
            return
    if as_json:
        print_json(run_json(found))
    else:
        display.show_story(found)


def diff(run_id: str, attempt: int | None) -> None:
    patch = patch_of(_look_at(run_id).run, attempt)
    if sys.stdout.isatty():
        text = harmless(patch.decode(errors="replace").replace("\r\n", "\n"))
        out.print(
            Syntax(text.rstrip("\n"), "diff", theme="ansi_dark", word_wrap=True), soft_wrap=False
        )
    else:
        # Byte for byte, so that `git apply` can take it.
        sys.stdout.buffer.write(patch)


def audit(run_id: str, layer: str | None, as_json: bool) -> None:
    with connect(load_settings()) as client:
        found = delivered_run(client, run_id)
        messages = client.sent_messages(found.run.run_id)
    messages = [each for each in messages if layer in (None, word(Layer, each.layer))]
    if as_json:
        print_json(summary_json(found.summary) | {"messages": audit_json(messages)})
    else:
        show_audit(found.run.run_id, messages)


def merge(run_id: str, folder: Path, *, unverified: bool, with_checks: bool) -> None:
    with connect(load_settings()) as client:
        found = delivered_run(client, run_id, folder)
        if not client.has_started(found.run):
            raise InputError(
                f"the branch of run {found.run.run_id} is in {found.run.started_by}'s repository; "
                "have it pushed, or take the patch from `devfarm diff`"
            )
    merged = merging.merge(found, folder, unverified=unverified, with_checks=with_checks)
    for line in merged.done:
        say(line)
    for line in merged.cautions:
        note(line, "yellow")


def _look_at(run_id: str) -> GetRunResponse:
    with connect(load_settings()) as client:
        return delivered_run(client, run_id)


def patch_of(run: Run, number: int | None) -> bytes:
    if number is None and run.delivery.commits:
        return b"".join(commit.git_diff for commit in run.delivery.commits)
    if number is not None and number > len(run.attempts):
        raise InputError(f"run {run.run_id} has no attempt {number}; it made {len(run.attempts)}")
    for attempt in reversed(run.attempts) if number is None else [run.attempts[number - 1]]:
        for artifact in (attempt.artifact, *(draft.artifact for draft in reversed(attempt.drafts))):
            if artifact.git_diff:
                return artifact.git_diff
    raise InputError(f"{f'attempt {number} of ' if number else ''}run {run.run_id} has no patch")
