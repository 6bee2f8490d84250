"""Runs pytest, reporting each test as it ends, with checks mixed in that must fail.

Standard input holds pytest's arguments, the files or tests to keep, and the names to give the
checks that must fail.
"""

from __future__ import annotations

import ast
import builtins
import inspect
import json
import os
import re
import sys
import unittest
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fnmatch import fnmatch
from pathlib import Path
from types import CodeType
from typing import Any

import pytest
from _pytest.assertion import rewrite

from . import imports, observing, suites, wildcards
from .bytecode import Bytecode

# Options of plugins that decide nothing, so that the project's others hold without them.
_DISPENSABLE: dict[str, dict[str, Any]] = {
    "pytest_cov": {
        "--cov": "?",
        **dict.fromkeys(["--cov-report", "--cov-config", "--cov-fail-under", "--cov-context"], 1),
        **dict.fromkeys(["--cov-branch", "--cov-append", "--no-cov-on-fail", "--no-cov"], 0),
    },
    "xdist": dict.fromkeys(["-n", "--numprocesses", "--dist", "--maxprocesses"], 1),
}


class Probe:
    """What a lifted assert calls in place of comparing."""

    test = ""

    def observe(self, site: int, value: object) -> None:
        observing.report(site=site, test=self.test, value=observing.describe_value(value))

    @contextmanager
    def catching(self, site: int) -> Iterator[pytest.ExceptionInfo[BaseException]]:
        caught: pytest.ExceptionInfo[BaseException] = pytest.ExceptionInfo.for_later()
        try:
            yield caught
        except BaseException as error:
            caught.fill_unfilled(sys.exc_info())  # type: ignore[arg-type]
            observing.report(site=site, test=self.test, error=observing.describe_error(error))
        else:
            self.observe(site, None)


def _plain_assert() -> None:
    raise AssertionError


def _unittest_assert() -> None:
    unittest.TestCase().assertEqual(1, 2)  # noqa: PT009


def _raises() -> None:
    with pytest.raises(KeyError):
        pass


def _approx() -> None:
    assert pytest.approx(1) == 2


class Plugin:
    def __init__(self, orders: dict[str, Any], probe: Probe) -> None:
        self._canaries: list[str] = orders["canaries"]
        self._selection = suites.Selection(orders)
        self._probe = probe
        self._folder = suites.in_tree(Path.cwd())
        self._last_test = ""
        self._error: BaseException | None = None

    # The older style of wrapper, which is all that the pluggy of pytest 7 may know.
    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(
        self, early_config: pytest.Config, parser: pytest.Parser
    ) -> Iterator[None]:
        for plugin, options in _DISPENSABLE.items():
            if not early_config.pluginmanager.hasplugin(plugin):
                for option, values in options.items():
                    kind = {"nargs": values} if values else {"action": "store_true"}
                    parser.getgroup("devfarm")._addoption(option, dest="dispensed", **kind)
        # Measuring coverage is slow, and would displace our own note of the lines that run.
        early_config.known_args_namespace.cov_source = []
        yield

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Iterator[None]:
        # Every test must report, and from this process.
        config.option.maxfail = 0
        config.option.numprocesses = 0
        config.option.stepwise = False
        yield

    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        # Before pytest 8, a package is collected by way of this file.
        path = collection_path.parent if collection_path.name == "__init__.py" else collection_path
        return not self._selection.reaches(suites.in_tree(path) or ".") or None

    def pytest_collectstart(self, collector: pytest.Collector) -> None:
        suites.begin_test()
        if isinstance(collector, pytest.File) and not isinstance(collector, pytest.Package):
            observing.report(files=[self._id(collector.nodeid)])

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed:
            observing.report(
                unloaded=self._id(report.nodeid),
                outcome=report.outcome,
                why=_why(report),
                detail=suites.detail(None, report.longreprtext),
            )

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(
        self, session: pytest.Session, items: list[pytest.Item]
    ) -> Iterator[None]:
        holders = {suites.in_tree(i.path) for i in items if isinstance(i, pytest.Function)}
        # With such a pattern, pytest takes tests from source files too.
        if any(fnmatch("source.py", each) for each in session.config.getini("python_files")):
            holders = set()
        yield
        items[:] = [item for item in items if self._selection.has(self._id(item.nodeid))]
        plugins = (getattr(p, "__file__", "") for p in session.config.pluginmanager.get_plugins())
        observing.report(
            collected=[self._id(item.nodeid) for item in items],
            test_files=sorted(holders - {""}),
            plugin_files=sorted(set(map(suites.in_tree, plugins)) - {""} - _entry_points(session)),
        )
        self._last_test = self._id(items[-1].nodeid) if items else ""
        # Last, so that they meet whatever the code under test has done to the runner by then.
        doomed = (_plain_assert, _unittest_assert, _raises, _approx)
        for name, body in zip(self._canaries, doomed):  # noqa: B905
            items.append(pytest.Function.from_parent(session, name=name, callobj=body))

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self._probe.test = self._id(nodeid)
        suites.begin_test(self._probe.test)

    def pytest_pyfunc_call(self, pyfuncitem: pytest.Function) -> bool | None:
        """Runs an async test that no plugin of the project's has claimed."""
        test = pyfuncitem.obj
        if not inspect.iscoroutinefunction(test) or "anyio_backend" in pyfuncitem.fixturenames:
            return None
        import asyncio

        asyncio.run(
            test(**{name: pyfuncitem.funcargs[name] for name in inspect.signature(test).parameters})
        )
        return True

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> Iterator[None]:
        yield
        self._error = call.excinfo.value if call.excinfo else None

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        test, error, self._error = self._id(report.nodeid), self._error, None
        if report.when == "teardown" and test == f"::{self._canaries[-1]}":
            # The session's fixtures end here, and a plain run would blame its last test.
            test = self._last_test
        if report.failed:
            printed = "\n".join([report.longreprtext, report.capstdout, report.capstderr])
            detail = suites.detail(error, printed)
            observing.report(
                ended=test, outcome="failed", why=_why(report), detail=detail, case=report.head_line
            )
        elif report.when == "call" or report.skipped:
            why = "expected to fail" if hasattr(report, "wasxfail") else _why(report)
            observing.report(
                ended=test,
                outcome=report.outcome,
                why=why,
                detail=report.skipped and suites.detail(None),
            )

    def _id(self, nodeid: str) -> str:
        if nodeid.startswith("::"):
            return nodeid
        file, joint, names = nodeid.partition("::")
        return os.path.normpath(Path(self._folder, file)) + joint + names


def _entry_points(session: pytest.Session) -> set[str]:
    """A project that is itself a plugin has it among its source."""
    installed = session.config.pluginmanager.list_plugin_distinfo()
    return {suites.in_tree(getattr(plugin, "__file__", "")) for plugin, _ in installed}


def _why(report: pytest.TestReport | pytest.CollectReport) -> str:
    crash = getattr(report.longrepr, "reprcrash", None)
    if isinstance(report.longrepr, tuple):
        return report.longrepr[-1]
    if crash:
        return str(crash.message).partition("\n")[0]
    lines = report.longreprtext.strip().split("\n")
    errors = [line[1:] for line in lines if re.match(r"E .*(Error|not found)", line)]
    return (errors or lines)[-1].strip()


def _guard_asserts(bytecode: Bytecode) -> None:
    rewrite_test = rewrite._rewrite_test
    rewrite_asserts: Callable[..., None] = rewrite.rewrite_asserts

    def rewrite_guarded(module: ast.Module, *rest: Any) -> None:
        wildcards.guard_comparisons(module, in_asserts_only=True)
        rewrite_asserts(module, *rest)

    def read_known(source: Path, *_: Any) -> CodeType | None:
        if code := bytecode.known("test", str(source), source.read_bytes()):
            wildcards.note_names(code)
        return code

    def rewrite_and_keep(fn: Path, config: pytest.Config) -> tuple[Any, CodeType]:
        mark, code = rewrite_test(fn, config)
        wildcards.note_names(code)
        return mark, bytecode.keep("test", fn.read_bytes(), code)

    rewrite._read_pyc = read_known  # type: ignore[assignment]
    rewrite._rewrite_test = rewrite_and_keep
    rewrite.rewrite_asserts = rewrite_guarded  # type: ignore[assignment]


def main() -> None:
    orders = json.load(sys.stdin)
    observing.open_channel()
    probe = Probe()
    builtins.__devfarm_probe__ = probe  # type: ignore[attr-defined]
    bytecode = Bytecode(orders)
    bytecode.serve_imports()
    _guard_asserts(bytecode)
    suites.prepare(orders)
    imports.enter_tree()
    status = pytest.main(orders["arguments"], [Plugin(orders, probe)])
    sys.stdout.flush()
    # A thread that the code left running must not hold the verdict up.
    os._exit(status)


if __name__ == "__main__":
    main()
