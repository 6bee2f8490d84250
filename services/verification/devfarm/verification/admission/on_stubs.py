"""Tries a check that was written blind against stubs of the plan's interface."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from devfarm.core.examples.commands import parse_commands
from devfarm.core.examples.node import NODE_LANGUAGES
from devfarm.core.paths import module_of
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
from devfarm.v1.verification_pb2 import AdmitChecksRequest
from devfarm.verification.admission.names import code_of, imports, undefined_names, used_names
from devfarm.verification.admission.stubs import stubbed

# What Python says of a call that does not fit the stub. Its None results upset other things too.
_MISFIT = re.compile(
    r"raises (TypeError: [\w.]+\(\) (missing|takes|got)|AttributeError: '(?!NoneType))"
)


class StubTrial:
    def __init__(self, bench: Workbench, request: AdmitChecksRequest) -> None:
        self._bench, self._targets = bench, request.target_paths
        self._tree = stubbed(bench.trees, request.tree_id, self._targets, request.interface)

    async def of(self, check: Check) -> tuple[str, str]:
        """Why it is refused, if it is. Its writer is not told what it did."""
        return await _objection(self._bench, self._tree, check, self._targets), ""


async def _objection(bench: Workbench, tree: str, check: Check, targets: Sequence[str]) -> str:
    if check.form == FORM_EXAMPLES and (reason := _stray_names(check, targets)):
        return reason
    if check.form in (FORM_EXAMPLES, *NODE_LANGUAGES):
        return _against_stub(await check_examples(bench, tree, check))
    if check.form == FORM_COMMANDS:
        commands = " ".join(command.command for command in parse_commands(check.source))
        if not any(PurePosixPath(path).stem in commands for path in targets):
            return "it does not run any of the plan's files"
        return _against_stub(await check_commands(bench, tree, check))
    return "a model may write only examples and commands"


def _stray_names(check: Check, targets: Sequence[str]) -> str:
    code = code_of(check)
    if undefined := undefined_names(code):
        return f"it uses {', '.join(undefined)}, which the interface does not declare"
    modules = [module_of(path) for path in targets if path.endswith(".py")]
    from_targets = {
        name
        for name, source in imports(code)
        if any(f"{module}.".startswith(f"{source}.") for module in modules)
    }
    return "" if used_names(code) & from_targets else "it uses nothing of the interface"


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
