"""Reads a block of "$ command" lines with their output."""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from devfarm.core.errors import InputError

_PROMPT = re.compile(r"\$(\s|$)")
_STATUS = re.compile(r"\[(\d{1,3})\]")
_SHELL_TOKEN = re.compile(
    r"""\\.?|\$\(\([^()]*\)\)|<<<|<<-?\s*\\?['"]?(?P<heredoc>[^\W\d][\w.-]*)['"]?"""
    r"""|&&|[|;&()'"]|[^\s\\|;&()'"<$]+|\S"""
)
_COMMENT = re.compile(r"(?<!\S)#")
_QUOTE_END = {"'": re.compile(r"[^']*'"), '"': re.compile(r'(?:\\.|\$\([^()]*\)|[^"\\])*+"')}
_CLOSERS = {"if": "fi", "for": "done", "while": "done", "until": "done", "case": "esac", "{": "}"}
_BEFORE_COMMAND = {"", ";", "&", "&&", "|", "(", ")", "{", "!", "do", "then", "else"}


@dataclass(frozen=True)
class Command:
    command: str
    output: str
    status: int
    line: int
    end_line: int


def parse_commands(source: str, first_line: int = 1) -> list[Command]:
    """Lines are numbered from `first_line`, in the commands and in errors."""
    lines = textwrap.dedent(source).rstrip().split("\n")
    commands, index = [], 0
    while index < len(lines):
        line = lines[index]
        if line.strip() in ("", "$") or line.startswith("#"):
            index += 1
            continue
        if not _PROMPT.match(line):
            raise InputError(f"line {first_line + index}: a command must start with '$ '")
        command, output_start = _command(lines, index, first_line)
        output, status, end = _result(lines, output_start)
        commands.append(Command(command, output, status, first_line + index, first_line + end - 1))
        index = end
    if not commands:
        raise InputError(f"line {first_line}: this block has no command; start each with '$ '")
    return commands


def doubtful_comments(source: str, first_line: int) -> Iterator[int]:
    """The lines that were taken for comments, but could be the end of the output above."""
    lines = source.split("\n")
    for command, following in pairwise(parse_commands(source, first_line)):
        is_ended = _STATUS.fullmatch(lines[command.end_line - first_line].strip())
        has_comment = lines[following.line - first_line - 1].lstrip().startswith("#")
        if (
            command.output
            and has_comment
            and command.end_line < following.line - 1
            and not is_ended
        ):
            yield following.line - 1


def _command(lines: list[str], start: int, first_line: int) -> tuple[str, int]:
    """A command goes on for as long as a shell would ask for more, so output may start with ">"."""
    shell, parts = _Shell(), []
    has_prompts = start + 1 < len(lines) and lines[start + 1].startswith(">")
    for index in range(start, len(lines)):
        line = lines[index]
        if index == start:
            line = line[2:].lstrip()
        elif _PROMPT.match(line) and not shell.heredocs:
            break
        elif has_prompts:
            line = re.sub(r"^>( |$)", "", line)
        parts.append(line)
        shell.read(line)
        if not shell.wants_more:
            return "\n".join(parts), index + 1
    raise InputError(
        f"line {first_line + start}: the command never ends; "
        "close its quote, bracket, loop or here-document"
    )


def _result(lines: list[str], start: int) -> tuple[str, int, int]:
    end = start
    while end < len(lines) and not _PROMPT.match(lines[end]):
        end += 1
    # Comments that a status or a gap sets apart from the output are about the next command,
    # unless the output has such lines itself.
    comments = end
    while comments > start and lines[comments - 1].startswith("#"):
        comments -= 1
    above = lines[comments - 1].strip()
    is_plain = not any(line.startswith("#") for line in lines[start:comments])
    if end < len(lines) and (_STATUS.fullmatch(above) or (not above and is_plain)):
        end = comments
    while end > start and not lines[end - 1].strip():
        end -= 1
    output, status = lines[start:end], 0
    if output and (found := _STATUS.fullmatch(output[-1].strip())) and int(found[1]) < 256:
        output, status = output[:-1], int(found[1])
    return "".join(f"{line}\n" for line in output), status, end


@dataclass
class _Shell:
    """Follows just enough of sh's grammar to know whether a command is complete."""

    quote: str = ""
    heredocs: list[str] = field(default_factory=list)
    closers: list[str] = field(default_factory=list)
    last_token: str = ""

    @property
    def wants_more(self) -> bool:
        is_cut = self.last_token in ("\\", "|", "&&")
        return bool(self.quote or self.heredocs or self.closers or is_cut)

    def read(self, line: str) -> None:
        if self.heredocs and not self.quote and self.last_token != "\\":
            if line.strip() == self.heredocs[0]:
                del self.heredocs[0]
            return
        position, self.last_token = 0, ""
        while True:
            if self.quote:
                if not (closed := _QUOTE_END[self.quote].match(line, position)):
                    return
                position, self.quote = closed.end(), ""
            token = _SHELL_TOKEN.search(line, position)
            if not token or _COMMENT.match(line, token.start()):
                return
            self._take(token)
            position = token.end()

    def _take(self, token: re.Match[str]) -> None:
        word, starts_command = token[0], self.last_token in _BEFORE_COMMAND
        if token["heredoc"]:
            self.heredocs.append(token["heredoc"])
        elif word in _QUOTE_END:
            self.quote = word
        elif word == "(":
            self.closers.append(")")
        elif starts_command and word in _CLOSERS:
            self.closers.append(_CLOSERS[word])
        elif self.closers[-1:] == [word] and (starts_command or word == ")"):
            self.closers.pop()
        self.last_token = word
