"""Begins a small model's reply for it, so that it writes the missing code and nothing else."""

import re
from dataclasses import replace

from devfarm.core.models import Lead
from devfarm.core.paths import language_of
from devfarm.execution.own.stubs import Stub

_FENCE = "\n```"
_LANGUAGES = ("python", "javascript", "typescript")
# Enough for most bodies, and soon over if the model repeats itself. Each retry gets as many more.
_BODY_TOKENS = 512
# With its function written, a small model goes on to show it off, unless it is stopped.
_ASKED_FOR_BY = {
    "\nassert ": "assert",
    "\ndef test_": "test",
    "\n# Test": "test",
    "\n# Example": "usage",
    "\nprint(": "print",
    "\ndef main(": "main|script|command",
    "\nif __name__": "main|script|command",
}


class BodyLead(Lead):
    """What it makes is one function, and never the whole of a file that exists."""

    @property
    def is_restated(self) -> bool:
        return self.cue == self.opening

    def restated(self) -> "BodyLead":
        """With the docstring just before it, the model's best guess is often a different one."""
        return replace(self, cue=self.opening)


def file_lead(path: str, present: str, most_tokens: int) -> Lead | None:
    """From the opening fence to the closing one."""
    if (language := language_of(path)) not in _LANGUAGES or _FENCE in present:
        return None
    opening = f"{path}\n```{language}\n"
    return Lead(opening, opening, f"{_FENCE}\n", (_FENCE,), most_tokens)


def body_lead(path: str, description: str, stub: Stub, retry: int) -> BodyLead:
    """The model has read the docstring in the task, and reading it again would take as long."""
    head = f"{path}\n```python\n{stub.head}\n"
    # The last space belongs to the next word's token.
    body = "\n" + stub.indent.removesuffix(" ")
    unasked = [
        stop
        for stop, words in _ASKED_FOR_BY.items()
        if not re.search(rf"(?i)(?<![a-z])({words})", description)
    ]
    if description.count(f"def {stub.name}(") <= 1:
        unasked.append(f"\ndef {stub.name}(")  # a second try at it
    return BodyLead(
        cue=f'{head}{stub.indent}"""See the task."""{body}',
        opening=head + stub.docstring + body,
        closing=f"{_FENCE}\n",
        stops=(_FENCE, *unasked),
        max_tokens=_BODY_TOKENS * (retry + 1),
    )
