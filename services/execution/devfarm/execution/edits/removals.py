"""Decides whether a removal was meant: by what the task names, and by asking the worker."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import PurePosixPath

from devfarm.core.text import clipped
from devfarm.execution.edits.refusal import USE_REPLACEMENTS, UnusableReplyError

HOW_TO_DELETE = "To remove a definition, write a line `DELETE name FROM path`."


def names_file(text: str, path: str) -> bool:
    names = "|".join(map(re.escape, (path, PurePosixPath(path).name)))
    return bool(re.search(rf"(?<![\w./-])(\./)?({names})(?![\w/-]|\.\w)", text))


class Removals:
    """`told` is what went back to the worker with its last reply, so this reply is the answer."""

    def __init__(self, task_text: str, told: Collection[str] = ()) -> None:
        self.task_text, self._told = task_text, told
        self._questions: list[str] = []
        # By path, what may go.
        self.meant: defaultdict[str, set[str]] = defaultdict(set)
        self.warnings: list[str] = []

    def is_named(self, name: str) -> bool:
        forms = filter(None, {name, name.rpartition(".")[2], name.partition("(")[0]})
        pattern = "|".join(map(re.escape, forms))
        return bool(re.search(rf"(?<![\w$])({pattern})(?![\w$])", self.task_text))

    def unexplained(self, path: str, lost: Sequence[str]) -> list[str]:
        """A member, such as "Cart.total", goes with its class."""
        meant = self.meant[path]
        owned = tuple(f"{name}." for name in meant)
        return [n for n in dict.fromkeys(lost) if n not in meant and not n.startswith(owned)]

    def settle(self, path: str, lost: Sequence[str], *, may_be_meant: bool = True) -> None:
        """Asks about what the task names, and refuses to lose anything else."""
        lost = self.unexplained(path, lost)
        named = tuple(f"{name}." for name in lost if may_be_meant and self.is_named(name))
        if unnamed := [name for name in lost if not f"{name}.".startswith(named)]:
            raise UnusableReplyError(
                f"Your {path} loses {_listed(unnamed)}. Keep all that the task does not ask to "
                f"remove. {HOW_TO_DELETE} {USE_REPLACEMENTS}"
            )
        self.ask_about(path, lost)

    def ask_about(self, path: str, lost: Sequence[str]) -> None:
        if lost:
            self.ask(f"removes {_listed(lost)} from {path}")
            self.meant[path].update(lost)

    def ask(self, deed: str) -> None:
        self.warnings.append(f"the worker {deed}, and confirmed that the task asks for it")
        self._questions.append(
            f"Your answer {deed}. If the task asks for that, give the same answer again; "
            "if not, keep what is there."
        )

    def keep(self, path: str, left_out: Sequence[str]) -> None:
        """For what the task never mentions: leaving it out again is no reason to lose it."""
        self.warnings.append(f"the worker's {path} left out {_listed(left_out)}, which was kept")
        if not self._told:
            self._questions.append(
                f"Your {path} leaves out {_listed(left_out)}. Keep all that the task does not "
                f"ask to remove. {HOW_TO_DELETE}"
            )

    def insist_on_answers(self) -> None:
        if any(clipped(question) not in self._told for question in self._questions):
            raise UnusableReplyError(*self._questions)


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - 8} more" if len(names) > 8 else ""
    return ", ".join(name[:80] for name in names[:8]) + more
