"""Tells, by its shape alone, a block that shows the code in use and can be no file's content."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from devfarm.execution.edits.losses import DEFINITION
from devfarm.execution.replies.blocks import CodeBlock
from devfarm.execution.replies.names import kind_of

_COMMAND = re.compile(
    r"(python[\d.]*|pip3?|pytest|uv|node|npm|npx|yarn|go|cargo|make|cd|\./\S+)( [^<>|;&]*)?"
)
_PRINTS = re.compile(r"\b(print|console\.log)\(|\bassert\b")
_FUNCTIONS = re.compile(r"\b(?:def|class|function) (\w*)|\bexports?\b")


def is_transcript(block: CodeBlock) -> bool:
    is_labelled = block.label in ("console", "pycon", "output")
    return is_labelled or block.text.lstrip().startswith(("$ ", ">>> "))


def illustrates(block: CodeBlock, others: Sequence[CodeBlock], targets: Sequence[str]) -> bool:
    """Commands that only run or install, tests, and calls of the reply's own code."""
    lines = [line.strip() for line in block.lines if not re.match(r"\s*(#(?!!)|//|$)", line)]
    is_shell = "sh" in kind_of(block.label) or not block.label
    if is_shell and others and lines and all(map(_COMMAND.fullmatch, lines)):
        return True
    defined = {"".join(each) for other in others for each in DEFINITION.findall(other.text)}
    stems = "|".join(re.escape(PurePosixPath(path).stem) for path in targets)
    imports = re.search(rf"(?m)^(from|import) (\S*\.)?({stems})\b|['\"]\./({stems})\b", block.text)
    if not others or not (imports or defined & set(re.findall(r"(\w+)\(", block.text))):
        return False
    if "__main__" in block.text and not imports:
        return False
    if functions := _FUNCTIONS.findall(block.text):
        return all(name.lower().startswith("test") for name in functions)
    return bool(_PRINTS.search(block.text)) or {line.split("(")[0] for line in lines} <= defined


def is_output_of(block: CodeBlock, example: CodeBlock) -> bool:
    is_plain = not block.label or "txt" in kind_of(block.label)
    runs = _PRINTS.search(example.text) or re.search(r"(?m)^(python\S*|node|\./\S+) ", example.text)
    return is_plain and bool(runs) and not DEFINITION.search(block.text)
