"""Tries a check on the base, where it must fail by the project's fault and not by its own."""

import ast
import asyncio
import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from devfarm.core.declarations import declared_name
from devfarm.core.examples.commands import parse_commands
from devfarm.core.examples.node import NODE_LANGUAGES
from devfarm.core.spec.forms import loads_nothing, refuse_malformed
from devfarm.core.text import abridged, one_line
from devfarm.core.workbench.bench import Workbench
from devfarm.core.workbench.probes.commands import check_commands
from devfarm.core.workbench.probes.examples import check_examples
from devfarm.v1.checks_pb2 import FORM_COMMANDS, FORM_EXAMPLES, FORM_PYTEST, Check
from devfarm.v1.task_pb2 import Declaration
from devfarm.v1.verdict_pb2 import (
    FAILURE_NOT_REPORTED,
    FAILURE_SKIPPED,
    GRADE_SEALED,
    CheckResult,
)
from devfarm.v1.verification_pb2 import AdmitChecksRequest
from devfarm.verification.admission.names import code_of, imports, undefined_names
from devfarm.verification.admission.stubs import stubbed
from devfarm.verification.checks.hidden_tests import check_hidden_tests

_LONGEST_ACCOUNT = 4000
_MANIFESTS = ("pyproject.toml", "setup.cfg", "setup.py", "package.json")
_BUILD_TOOLS = {"make", "cargo", "go", "npm"}

# How Python, pytest, Node.js and the shell say that something is not there. Each gives its name.
_NEVER_THERE = re.compile(
    r"fixture '(\w+)' not found|No module named '?([\w.]+)|Cannot find (?:module|package) '(.+?)'"
    r"|sh: (?:\w+ )?(?:\d+: )?(\S+): (?:command )?not found|can't open file '(.+?)'"
)
# The fault itself may say these, so they count only where the check has used the name.
_NOT_IMPORTED = re.compile(
    r"cannot import name '(\w+)'|module '[\w.]+' has no attribute '(\w+)'|export named '(\w+)'"
    r"|does not export (\w+)"
)
_MISUSED = re.compile(
    r"(?<!'NoneType' object) has no attribute '(\w+)'|unexpected keyword argument '(\w+)'"
    r"|(\w+)\)? is not a (?:function|constructor)"
)
_MISCALLED = re.compile(r"(\w+)(?:\.__init__)?\(\) (?:missing \d+ required|takes |got multiple)")
_UNDEFINED = re.compile(r"(?:Name|Reference)Error: (?:name ')?(\w+)'? is not defined")
_BAD_SCRIPT = re.compile(r'(?s)(File "<(string|stdin)>"|\[(eval|stdin)\]:\d)((?!File ").)*SyntaxE')


class BaseTrial:
    def __init__(self, bench: Workbench, request: AdmitChecksRequest) -> None:
        self._bench, self._base, trees = bench, request.tree_id, bench.trees
        new = [each for each in request.interface if self._can_be_stubbed(each)]
        self._tree = stubbed(trees, self._base, {each.path for each in new}, new)
        self._declared = _words(*(each.signature for each in request.interface if each not in new))
        told = self._declared | _words(*request.public_names, *request.target_paths)
        # What the worker is told of, and so may add. A stub has shown where its name will be.
        self._promised = told - {declared_name(each.signature) for each in new}
        manifests = (trees.text(self._base, path) for path in _MANIFESTS)
        self._own_words = _words(*trees.entries(self._tree), *request.target_paths)
        self._programs = self._own_words | _words(*manifests) | _BUILD_TOOLS

    async def of(self, check: Check) -> tuple[str, str]:
        """Why it is refused, if it is, and what it did."""
        refuse_malformed(check.form, check.source)
        if reason := self._flaw_in_text(check):
            return reason, ""
        if check.form == FORM_PYTEST:
            results, _ = await check_hidden_tests(self._bench, self._tree, check)
        else:
            run = check_commands if check.form == FORM_COMMANDS else check_examples
            results = await run(self._bench, self._tree, check)
        return await asyncio.to_thread(self._flaw_in_results, check, results), _account(results)

    def _can_be_stubbed(self, declaration: Declaration) -> bool:
        """Only where that takes nothing away from the base."""
        text = self._bench.trees.text(self._base, declaration.path)
        owner = declared_name(declaration.signature).partition(".")[0]
        if declaration.path.endswith(".py"):
            return not re.search(rf"(?m)^(async def |def |class |from .*|    )?\b{owner}\b", text)
        return not text

    def _flaw_in_text(self, check: Check) -> str:
        if check.form in (FORM_EXAMPLES, FORM_PYTEST):
            code = code_of(check)
            modules = dict(imports(code))
            # Found here, since at run time the fault would hide them until it is mended.
            if "*" not in modules and (undefined := undefined_names(code)):
                return f"it uses {', '.join(undefined)} without importing or defining it"
            tops = {module.partition(".")[0] for module in modules.values()}
            reaches = bool(tops & (self._own_words | self._promised)) or _has_fixtures(code)
        elif check.form == FORM_COMMANDS:
            commands = (each.command for each in parse_commands(check.source))
            reaches = any(not word.isdigit() for word in _words(*commands) & self._programs)
        elif check.form in NODE_LANGUAGES:
            reaches = not loads_nothing(check.form, check.source)
        else:
            return "a model may write only examples, commands and pytest files"
        return "" if reaches else "it uses nothing of the project"

    def _flaw_in_results(self, check: Check, results: Sequence[CheckResult]) -> str:
        if not (failed := [result for result in results if result.failure]):
            return "it passes before anything is changed, so it proves nothing"
        for result in failed:
            if self._is_own_fault(check, result, is_first=result is failed[0]):
                return f"it fails for a reason of its own: {_last_words(result)}"
        if check.form == FORM_PYTEST:
            demands = bool(re.search(r"assert|raises|warns", check.source))
        else:
            demands = any(result.grade == GRADE_SEALED for result in results)
        return "" if demands else "it expects no value or error, so hiding the fault would pass it"

    def _is_own_fault(self, check: Check, result: CheckResult, *, is_first: bool) -> bool:
        said, used = result.observed, _words(check.source)
        if check.form == FORM_PYTEST and result.failure in (FAILURE_SKIPPED, FAILURE_NOT_REPORTED):
            return True
        if check.form == FORM_COMMANDS and _BAD_SCRIPT.search(said):
            return True
        if name := _name_in(_NEVER_THERE, said):
            is_module = "No module named" in said
            last = name.rpartition(".")[2] if is_module else PurePosixPath(name).stem
            return "fixture '" in said or not _words(last) <= self._promised
        if (name := _name_in(_NOT_IMPORTED, said)) in used:
            return name not in self._promised or self._is_defined(name)
        if (name := _name_in(_MISUSED, said)) in used:
            return name not in self._promised
        if (name := _name_in(_MISCALLED, said)) in used:
            return name not in self._declared
        # After an earlier failure, a name may be missing for that reason.
        return is_first and _name_in(_UNDEFINED, said) in used

    def _is_defined(self, name: str) -> bool:
        """If so it is no new name, and the check has looked for it in the wrong place."""
        headers = (f"def {name}(", f"class {name}(", f"class {name}:", f"function {name}(")
        return bool(self._bench.trees.containing(self._base, "\n".join(headers), []))


def _words(*texts: str) -> set[str]:
    return set(re.findall(r"\w+", " ".join(texts)))


def _name_in(pattern: re.Pattern[str], text: str) -> str:
    found = pattern.search(text)
    return next(filter(None, found.groups())) if found else ""


def _has_fixtures(code: ast.Module) -> bool:
    functions = (n for n in ast.walk(code) if isinstance(n, ast.FunctionDef | ast.AsyncFunctionDef))
    return any(each.name.startswith("test") and each.args.args for each in functions)


def _last_words(result: CheckResult) -> str:
    """A command's status comes after them."""
    return re.sub(r"\n\[\d+\]$", "", result.observed).strip().rpartition("\n")[2]


def _account(results: Sequence[CheckResult]) -> str:
    lines = []
    for result in results:
        lines.append(f"{'FAILS' if result.failure else 'passes'}: {one_line(result.name, 120)}")
        if result.failure and result.expected != "passed":
            lines.append(f"  expected: {result.expected}")
        if result.failure:
            lines.append(f"  got: {result.observed}")
    return abridged("\n".join(lines), _LONGEST_ACCOUNT)
