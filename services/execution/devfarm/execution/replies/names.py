"""Reads the names of files in a reply, however the model dressed them."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath

_LONGEST = 400
_LEAD = re.compile(
    r"(?i)^(?:[#>*\s]|[-+] |\d+[.)] |[^\w\x00-\x7f])*"
    r"(?:(?:(?:new|updated|modified) )?(?:file(?: ?name| ?path)?|path)(?: \d+)?\**[:= ]"
    r"|(?:updated?|modified|created?) )?"
)
_PATH = re.compile(r"[^`*\"'<>|(){},;=]+")
_FILE_NAME = re.compile(
    r".*\.[a-zA-Z]\w{0,11}|(?![A-Z]\w*/\w+$)\S*/\S*\w"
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
    {"ini", "cfg", "conf"},
    *({name} for name in ("json", "toml", "html", "css", "sql", "java", "csv", "xml", "rst")),
]


def path_on_line(line: str, targets: Sequence[str]) -> str | None:
    """The path, if the line holds nothing else but decoration."""
    line = line.strip()
    if line in targets or len(line) > _LONGEST:
        return line if line in targets else None
    text = re.sub(r" \([^()]*\)", "", _LEAD.sub("", line))
    text = text.lstrip("`*\"' ").rstrip("`*\"': ").replace("\\_", "_")
    text = re.sub(r"^(?:\[|[-=]{3,} )(.+?)(?:\]| [-=]{3,})$", r"\1", text)
    # Only backticks tell a name with a space from a sentence. `python calc.py` is a command.
    is_prose = " " in text and (f"`{text}`" not in line or text.split()[-1] in targets)
    is_other = is_prose or "://" in text or text.lower() == "node.js"
    is_path = _PATH.fullmatch(text) and _FILE_NAME.fullmatch(text) and not is_other
    return text if is_path or text in targets else None


def path_in_comment(line: str, targets: Sequence[str]) -> str | None:
    comment = _COMMENT.fullmatch(line.strip()) if len(line) < _LONGEST else None
    return path_on_line(comment[1], targets) if comment else None


def path_in_info(info: str, targets: Sequence[str]) -> str | None:
    """Reads "a.py", "python a.py", "python:a.py" and 'python title="a.py"'."""
    names = [info, *re.split(r"[\s:={]+", info.rstrip("}"), maxsplit=1)[1:]]
    names += (f"`{name}`" for name in re.findall(r'="([^"]*)"', info))
    paths = (path_on_line(name, targets) for name in names if ":" not in name)
    return next((path for path in paths if path and path != "Dockerfile"), None)


def paths_in_sentence(line: str, targets: Sequence[str]) -> set[str]:
    """The targets that it mentions, or else the other files."""
    line = line[-_LONGEST:]
    named = {
        path
        for path in targets
        for name in (path, PurePosixPath(path).name)
        if re.search(rf"(?<![\w./-]){re.escape(name)}(?![\w/-]|\.\w)", line)
    }
    words = re.findall(r"([\w./-]+\.(\w+))", line.replace("Node.js", ""))
    return named or {word for word, suffix in words if kind_of(suffix)}


def kind_of(label_or_suffix: str) -> set[str]:
    return next((names for names in _LANGUAGES if label_or_suffix in names), set())


def suits(label: str, path: str) -> bool:
    """Could a block with this label be this file?"""
    return not kind_of(label) or PurePosixPath(path).suffix[1:] in kind_of(label)
