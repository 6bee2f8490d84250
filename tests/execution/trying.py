"""Takes a reply to the files that it makes, as the worker does, but in memory."""

from devfarm.execution.edits.applying import File, apply_edits
from devfarm.execution.edits.lines import LinedFile
from devfarm.execution.edits.refusal import UnusableReplyError
from devfarm.execution.edits.removals import Removals
from devfarm.execution.replies.blocks import Files
from devfarm.execution.replies.reader import read_reply


def insisting(edits, read, task, shown):
    """The worker gives the same answer again, whatever it is told."""
    try:
        return apply_edits(edits, read, Removals(task), shown)
    except UnusableReplyError as error:
        return apply_edits(edits, read, Removals(task, error.args), shown)


def tree_after(reply, tree, targets=None, task="Fix it."):
    targets = list(tree) if targets is None else targets
    files = {path: File(content, False) for path, content in tree.items()}
    reading = read_reply(reply, Files(targets, lambda p: LinedFile(p, tree.get(p, b"")).lines))
    files |= insisting(reading.edits, files.get, task, targets)
    return {path: file.content for path, file in files.items() if file}
