"""Reads unified diffs and `*** Begin Patch` envelopes. Line numbers and counts are not trusted."""

import re
from collections.abc import Iterator

from devfarm.execution.edits.applying import Deletion, Edit, Rename, Replacement, WholeFile
from devfarm.execution.edits.refusal import USE_REPLACEMENTS, UnusableReplyError

# A removed line can begin with "--- " too, so only the pair, and then a hunk, is a header.
_HEADER = re.compile(
    r"(?m)^(?:--- (?P<old>.+)\n\+\+\+ (?P<new>.+)\n(?=@@)"
    r"|rename from (?P<source>.+)\nrename to (?P<goal>.+)\n"
    r"|\*\*\* (?P<verb>Update|Add|Delete) File: (?P<path>.+)\n(?:\*\*\* Move to: (?P<to>.+)\n)?)"
)
_GIT_HEADER = re.compile(
    r"(?m)^diff --git .*\n(?:(?:index|similarity index|(?:new|deleted) file mode(?= 100)) .*\n)*"
    r"(?=--- |rename from )"
)
# Git gives a new file that is empty no hunk.
_EMPTY_FILE = re.compile(
    r"(?m)^diff --git a/(.+) b/\1\nnew file mode 100\d+\n(?:index .*\n)?(?=\s*(?:diff --git |\Z))"
)
_NOISE = re.compile(
    r"(?m)^(?:\*\*\* (?:Begin Patch|End Patch|End of File)|index \w+\.\.\w+.*|\\ No newline.*)\s*\n"
)


def edits_in_diff(text: str, default_path: str | None) -> Iterator[Edit]:
    text = _EMPTY_FILE.sub(r"*** Add File: \1\n", text)
    text = _NOISE.sub("", _GIT_HEADER.sub("", text))
    headers = list(_HEADER.finditer(text))
    starts = [*(header.start() for header in headers), len(text)]
    if text[: starts[0]].strip() or not headers:
        if headers or not default_path:
            raise UnusableReplyError(f"A part of your diff names no file. {USE_REPLACEMENTS}")
        yield from _hunks(default_path, text)
    for header, end in zip(headers, starts[1:], strict=True):
        old, new = _paths(header)
        hunks = list(_hunks(new or old, text[header.end() : end]))
        if not new:
            yield Deletion(old)
        elif not old and not any(hunk.old for hunk in hunks):
            yield WholeFile(new, "".join(hunk.new for hunk in hunks))
        else:
            if old != new and not header["old"]:
                yield Rename(old, new)
            elif not hunks:
                raise UnusableReplyError(f"Your diff of {new} is empty. {USE_REPLACEMENTS}")
            yield from hunks


def _paths(header: re.Match[str]) -> tuple[str, str]:
    """Before and after. One is empty for a file that is made or deleted."""
    if verb := header["verb"]:
        path, goal = header["path"].strip(), (header["to"] or header["path"]).strip()
        return "" if verb == "Add" else path, "" if verb == "Delete" else goal
    if header["source"]:
        return header["source"], header["goal"]
    old, new = (_unquoted(header[side].split("\t")[0].strip()) for side in ("old", "new"))
    if old.startswith(("a/", "/dev/null")) and new.startswith(("b/", "/dev/null")):
        old, new = old.removeprefix("a/"), new.removeprefix("b/")
    return old.removeprefix("/dev/null"), new.removeprefix("/dev/null")


def _unquoted(name: str) -> str:
    """Git writes a name's bytes outside ASCII in octal."""
    raw = name.strip('"').encode(errors="replace")
    if name.startswith('"'):
        raw = re.sub(rb"\\([0-3][0-7]{2})", lambda code: bytes([int(code[1], 8)]), raw)
    return raw.decode(errors="replace")


def _hunks(path: str, text: str) -> Iterator[Replacement]:
    for hunk in re.split(r"(?m)^@@.*\n", text):
        if not hunk.strip():
            continue
        lines = hunk.rstrip("\n").split("\n")
        if not any(line.startswith(("+", "-")) for line in lines):
            raise UnusableReplyError(f"A hunk for {path} changes no line. {USE_REPLACEMENTS}")
        # A line that has lost its sign is context, and so must be in the file.
        old, new = (
            "".join(f"{re.sub('^[-+ ]', '', line)}\n" for line in lines if line[:1] != other)
            for other in "+-"
        )
        yield Replacement(path, old, new, is_hunk=True)
