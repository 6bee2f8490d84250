"""Notices code that a reply would make disappear though the task did not ask for that."""

import ast
import re
import warnings
from collections.abc import Iterator, Sequence
from itertools import islice

from devfarm.execution.edits.refusal import USE_REPLACEMENTS, UnusableReplyError

DEFINITION = re.compile(
    r"(?m)^(?:[ \t]*+"
    r"(?:(?:export|default|async|pub(?:\(\w+\))?|public|private|static|abstract) ){0,4}"
    r"(?:def|class|function\*?|fn|func(?: \([^()\n]*\))?|interface|struct|enum|trait) ([\w$]+)"
    r"|(?:export )?(?:const|let|var|type) ([\w$]+)"
    r"|(?:module\.)?exports\.([\w$]+) ="
    r"|[ \t]*+(?:[\w<>\[\]*]++ ){0,4}\*?(?!(?:if|for|while|switch|catch|with|function)\b)"
    r"([\w$]++)\([^()\n]*+\)(?:: [^{}\n]{1,80}| )?\{)"
)
_COMMENT = re.compile(r"(?:^|\s)(?:#|//|\{?/\*|<!--|--\s)(.*)")
_ELLIPSIS = re.compile(r"\s*[\[(]?((?:\.\.\.|\u2026) [a-zA-Z (]+[ .\u2026)\]]*)")
_CODE = r"(?:code|file|class|module|functions?|methods?|implementation|imports|content|logic)"
_PLACEHOLDER = re.compile(
    rf"(?i)^\W*(?:keep |the |your |all )*(?:rest|remainder) (?:of (?:\w+ ){{0,2}}{_CODE}\W*$|"
    rf"(?:of (?:\w+ ){{1,3}})?(?:is |remains? |stays? )?(?:unchanged|the same|as before|here))"
    rf"|^\W*(?:keep |the |your |all )*(?:existing|previous|original|remaining"
    r"|other(?!(?: \w+){1,2}$)) "
    rf"(?:\w+ )?{_CODE}(?:\W*$|.{{0,20}}\b(?:here|unchanged|same|omitted|as before|as is)\b)"
    r"|(?:\.\.\.|\u2026)\W*(?:the )?(?:rest|existing|unchanged|same as|previous|other|remaining)\b"
    r"|^\W*(?:unchanged|same as before|no changes?(?: here)?)\W*$|omitted for brevity"
)
_REMOVE = (
    r"(?:remov|delet|renam|replac|mov|inlin|merg|eliminat|retir)(?:e|ing)|drop(?:ping)?|get rid of"
)
_ASKS_BEFORE = re.compile(rf"(?i)(?<![\w`])(not |n't |never |without )?(?:{_REMOVE})\b(?![`(])")
_ASKS_AFTER = re.compile(
    r"(?i)(?<![\w$])([\w$]++)(?:\(\))?`? (?:\w+ )?(?:is|are|gets|(?:should|must|will|can|to) be) "
    r"(?:removed|deleted|dropped|renamed|replaced|moved|no longer needed)"
)
_WORD = re.compile(r"`[^`\n]+`|[\w$]+(?:\.[\w$]+)*|\n\n(?![-*] )|[.;,\n]")
_FILLER = re.compile(
    r"(?i)the|an?|both|all|these|following|its|old|unused|deprecated|legacy|obsolete|existing"
    r"|private|(?:function|method|constant|variable|helper|field|attribute|decorator)s?|class(?:es)?"
)


def parse_python(source: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


class Removals:
    """What the task, in English, asks to remove, rename or move."""

    def __init__(self, task_text: str) -> None:
        verbs = [verb for verb in _ASKS_BEFORE.finditer(task_text) if not verb[1]]
        self._names = set(_ASKS_AFTER.findall(task_text))
        for verb in verbs:
            self._names.update(_objects(task_text[verb.end() : verb.end() + 500]))
        self.are_asked = bool(verbs or self._names or re.search(r"(?i)\brewrite\b", task_text))

    def include(self, name: str) -> bool:
        """A member, such as "Cart.total", goes with its class."""
        owners = name.split(".")
        return not self._names.isdisjoint([*owners, ".".join(owners[-2:])])


def _objects(text: str) -> Iterator[str]:
    """The names that follow a verb: "a" and "b" in "the functions `a` and `b` from `c`"."""
    expects_name = True
    for word in (match[0] for match in islice(_WORD.finditer(text), 60)):
        if word in (",", "and", "or", "\n"):
            expects_name = True
        elif word.startswith((".", ";", "\n")):
            return
        elif not _FILLER.fullmatch(word):
            if not expects_name:
                return
            name = word.strip("`@").split("(")[0]
            yield from (name, ".".join(name.split(".")[-2:]))
            if "." in name and name[0].islower():
                yield name.rpartition(".")[2]
            expects_name = False


def refuse_placeholders(path: str, old: Sequence[str], new: Sequence[str]) -> None:
    known = {line.strip() for line in old}
    for line in new:
        comment = _COMMENT.search(line[:300]) or _ELLIPSIS.fullmatch(line[:300])
        if not comment or line.strip() in known:
            continue
        words = comment[1]
        is_only_dots = bool(old) and words.strip(" */->}") in ("...", "\u2026")
        is_heading = path.endswith(".md") and line.startswith("#") and "..." not in line
        if (_PLACEHOLDER.search(words) or is_only_dots) and not is_heading:
            raise UnusableReplyError(
                f"{path} has a placeholder: {line.strip()[:100]}\n"
                f"Write out all of the code instead. {USE_REPLACEMENTS}"
            )


def defined_names(lines: Sequence[str]) -> list[str]:
    """A guess that serves for most languages."""
    return list(dict.fromkeys("".join(names) for names in DEFINITION.findall("\n".join(lines))))


def refuse_lost_names(path: str, lost: Sequence[str]) -> None:
    if lost:
        raise UnusableReplyError(
            f"Your {path} loses {', '.join(name[:80] for name in lost[:8])}, which the task does "
            f"not ask to remove. Keep all existing code. {USE_REPLACEMENTS}"
        )


def refuse_shrinking(path: str, old: Sequence[str], new: Sequence[str]) -> None:
    before, after = (sum(1 for line in lines if line.strip()) for lines in (old, new))
    if after * 2 < before and (before >= 6 or not after):
        raise UnusableReplyError(
            f"Your {path} has {after} lines where there were {before}, so most of the file would "
            f"be lost. Write all of it. {USE_REPLACEMENTS}"
        )
