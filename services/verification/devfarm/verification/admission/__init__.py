"""Tries model-written checks before there is any code, so that a broken one blames nobody."""

import ast
import asyncio
import builtins
import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from devfarm.core.errors import InputError
from devfarm.core.examples.commands import parse_commands
from devfarm.core.examples.node import NODE_LANGUAGES
from devfarm.core.examples.python import parse_examples
from devfarm.core.paths import language_of, module_of
from devfarm.core.text import one_line
from devfarm.core.trees import EXECUTABLE, Trees
from devfarm.core.workbench.bench import Workbench
from devfarm.core.workbench.probes.commands import check_commands
from devfarm.core.workbench.probes.examples import check_examples
from devfarm.v1.checks_pb2 import FORM_COMMANDS, FORM_EXAMPLES, Check
from devfarm.v1.verdict_pb2 import (
    FAILURE_MISSING_NAME,
    FAILURE_OVER_LIMIT,
    FAILURE_TIMED_OUT,
    STATUS_FAILED,
    CheckResult,
)
from devfarm.v1.verification_pb2 import Admission, AdmitChecksRequest
from devfarm.verification.admission.stubs import node_stubs, python_stub

# What Python says of a call that does not fit the stub. Its None results upset other things too.
_MISFIT = re.compile(
    r"raises (TypeError: [\w.]+\(\) (missing|takes|got)|AttributeError: '(?!NoneType))"
)


async def admit(bench: Workbench, request: AdmitChecksRequest) -> Admission:
    stubbed = await asyncio.to_thread(_stubbed, bench.trees, request)
    admission = Admission()
    for check in request.checks:
        try:
            reason = await _objection(bench, stubbed, check, request.target_paths)
        except InputError as error:
            reason = f"it is malformed: {error}"
        if reason:
            admission.refused.add(check=check, reason=one_line(reason))
        else:
            admission.admitted.append(check)
    return admission


async def _objection(bench: Workbench, stubbed: str, check: Check, targets: Sequence[str]) -> str:
    if check.form == FORM_EXAMPLES:
        code = ast.parse("".join(example.source for example in parse_examples(check.source)))
        if reason := _stray_names(code, targets):
            return reason
    if check.form in (FORM_EXAMPLES, *NODE_LANGUAGES):
        return _against_stub(await check_examples(bench, stubbed, check))
    if check.form == FORM_COMMANDS:
        commands = " ".join(command.command for command in parse_commands(check.source))
        if not any(PurePosixPath(path).stem in commands for path in targets):
            return "it does not run any of the plan's files"
        return _against_stub(await check_commands(bench, stubbed, check))
    return "a model may write only examples and commands"


def _stray_names(code: ast.Module, targets: Sequence[str]) -> str:
    modules = [module_of(path) for path in targets if path.endswith(".py")]
    used: set[str] = set()
    bound, from_targets = {*dir(builtins), "_"}, set()
    for node in ast.walk(code):
        if isinstance(node, ast.Name):
            (used if isinstance(node.ctx, ast.Load) else bound).add(node.id)
        elif isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                name = alias.asname or alias.name.partition(".")[0]
                source = getattr(node, "module", None) or alias.name
                bound.add(name)
                if any(f"{module}.".startswith(f"{source}.") for module in modules):
                    from_targets.add(name)
        elif name := getattr(node, "name", None) or getattr(node, "arg", ""):
            bound.add(name)
    if undefined := sorted(used - bound):
        return f"it uses {', '.join(undefined)}, which the interface does not declare"
    return "" if used & from_targets else "it uses nothing of the interface"


def _against_stub(results: Sequence[CheckResult]) -> str:
    failed = [result for result in results if result.status == STATUS_FAILED]
    if not failed:
        return "it passes against a stub that does nothing"
    for result in failed:
        unloadable = (FAILURE_MISSING_NAME, FAILURE_TIMED_OUT, FAILURE_OVER_LIMIT)
        lacking = result.observed.startswith(
            ("raises ImportError", "raises ModuleNotFoundError", "raises AttributeError: module")
        )
        if result.failure in unloadable or lacking or _MISFIT.match(result.observed):
            return f"it does not fit the declared interface: {result.observed}"
    return ""


def _stubbed(trees: Trees, request: AdmitChecksRequest) -> str:
    """Declared names replace those that a file already has; the rest of it stays."""
    existing = trees.read(request.tree_id, request.target_paths)
    files = {}
    for path in request.target_paths:
        signatures = [each.signature for each in request.interface if each.path == path]
        content = existing.get(path, b"")
        if path.endswith(".py"):
            files[path] = content + b"\n" + python_stub(signatures).encode()
        elif language_of(path) in NODE_LANGUAGES.values():
            package = trees.text(request.tree_id, "package.json")
            files |= node_stubs(path, content, signatures, package)
        else:
            files[path] = b""
    entries = {path: trees.store(content, EXECUTABLE) for path, content in files.items()}
    return trees.changed(request.tree_id, entries)
