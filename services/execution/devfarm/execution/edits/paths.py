"""Reads the file paths in a reply, however the model dressed them."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from devfarm.execution.edits.refusal import UnusableReplyError

_LONGEST = 400
_LEAD = re.compile(
    r"(?i)^(?:[#>*\s]|[-+] |\d+[.)] |[^\w\x00-\x7f])*"
    r"(?:(?:(?:new|updated|modified) )?(?:file(?: ?name| ?path)?|path)(?: \d+)?\**[:= ]"
    r"|(?:updated?|modified|created?) )?"
)
_PATH = re.compile(r"[^ `*\"'<>|(){},;=]+")
_FILE_NAME = re.compile(
    r".*\.[a-zA-Z]\w{0,11}|(?![A-Z]\w*/\w+$).*/.*\w"
    r"|(Make|Docker|Container|Gem|Rake|Proc|Just)file|LICENSE|README"
)
_COMMENT = re.compile(r"(?:#(?!!)|//|--|/\*|<!--)(.*?)(?:\*/|-->)?")
_LANGUAGES = [
    {"py", "pyi", "python", "python3", "py3"},
    {"js", "mjs", "cjs", "jsx", "javascript", "node", "ts", "mts", "tsx", "typescript"},
    {"sh", "bash", "shell", "zsh"},
    {"md", "mdx", "markdown"},
    {"yml", "yaml"},
    {"rs", "rust"},
    {"rb", "ruby"},
    {"go", "golang"},
    {"c", "h", "cc", "cpp", "hpp", "c++"},
    {"txt", "text", "plaintext"},
    *({name} for name in ("json", "toml", "html", "css", "sql", "java", "console", "output")),
]


def path_on_line(line: str, targets: Sequence[str]) -> str | None:
    """The path, if the line holds nothing else but decoration."""
    line = line.strip()
    if line in targets:
        return line
    if len(line) > _LONGEST:
        return None
    text = re.sub(r" \([^()]*\)", "", _LEAD.sub("", line))
    text = text.lstrip("`*\"' ").rstrip("`*\"': ").replace("\\_", "_")
    text = re.sub(r"^(?:\[|[-=]{3,} )(.+?)(?:\]| [-=]{3,})$", r"\1", text)
    is_name = "://" in text or text.lower() == "node.js"
    is_path = _PATH.fullmatch(text) and _FILE_NAME.fullmatch(text) and not is_name
    return text if is_path or text in targets else None


def path_in_comment(line: str, targets: Sequence[str]) -> str | None:
    comment = _COMMENT.fullmatch(line.strip()) if len(line) < _LONGEST else None
    return path_on_line(comment[1], targets) if comment else None


def path_in_info(info: str, targets: Sequence[str]) -> str | None:
    """Reads "a.py", "python a.py", "python:a.py" and 'python title="a.py"'."""
    words = [info, *re.split(r"[\s:={}]+", info[:_LONGEST])]
    paths = (path_on_line(word, targets) for word in words if ":" not in word)
    return next((path for path in paths if path and path != "Dockerfile"), None)


def path_in_sentence(line: str, targets: Sequence[str]) -> str | None:
    """The one file that a sentence such as "Here is the new `a.py`:" is about."""
    line = line[-_LONGEST:]
    words = {word.rstrip(".") for word in re.findall(r"[\w./-]+", line)}
    named = {path for path in targets if words & {path, PurePosixPath(path).name}}
    if not named and line.rstrip("* ").endswith(":"):
        quoted = re.findall(r"`([\w./-]+)`", line)
        named = {path for path in quoted if language_of(PurePosixPath(path).suffix[1:])}
    return named.pop() if len(named) == 1 else None


def language_of(name: str) -> set[str]:
    return next((names for names in _LANGUAGES if name in names), set())


def suits(label: str, path: str) -> bool:
    """Could a block with this label be this file?"""
    suffix = PurePosixPath(path).suffix[1:]
    return not language_of(label) or suffix in language_of(label)


def checked_path(path: str) -> str:
    parts = [part for part in path.replace("\\", "/").split("/") if part not in ("", ".")]
    if (
        not parts
        or not path.isprintable()
        or re.match(r"[/\\]|~/|[a-zA-Z]:", path)
        or any(part == ".." or part.lower().rstrip(". ") == ".git" for part in parts)
        or any(len(part.encode()) > 255 for part in parts)
    ):
        raise UnusableReplyError(
            f"The path {path[:100]!r} is not allowed. Write a plain path from the project's "
            "root, with no leading /, no .. and no .git."
        )
    return "/".join(parts)
