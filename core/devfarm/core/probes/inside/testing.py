"""Runs pytest, reporting each test as it ends, with checks mixed in that must fail.

Standard input holds pytest's arguments, the tests to keep, the files to ignore, and the names
to give the checks that must fail.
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
from pathlib import Path
from typing import Any

import pytest
from _pytest.assertion import rewrite

from . import imports, observing, wildcards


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
        self._orders = orders
        self._probe = probe
        self._root = Path.cwd()
        self._last_test = ""

    # The older style of wrapper, which is all that the pluggy of pytest 7 may know.
    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Iterator[None]:
        # Every test must report, and from this process.
        config.option.maxfail = 0
        config.option.numprocesses = 0
        yield

    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        return os.path.relpath(collection_path, self._root) in self._orders["ignored"] or None

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed:
            observing.report(uncollected=report.nodeid, outcome=report.outcome, why=_why(report))

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(
        self, session: pytest.Session, items: list[pytest.Item]
    ) -> Iterator[None]:
        yield
        if kept := set(self._orders["kept"]):
            starts = tuple(name + joint for name in kept for joint in ("::", "[", "/"))
            items[:] = [i for i in items if i.nodeid in kept or i.nodeid.startswith(starts)]
        plugins = (getattr(p, "__file__", "") for p in session.config.pluginmanager.get_plugins())
        observing.report(
            collected=[item.nodeid for item in items],
            test_files=self._in_tree(i.path for i in items if isinstance(i, pytest.Function)),
            plugin_files=self._in_tree(Path(file) for file in plugins if file),
        )
        self._last_test = items[-1].nodeid if items else ""
        # Last, so that they meet whatever the code under test has done to the runner by then.
        doomed = (_plain_assert, _unittest_assert, _raises, _approx)
        for name, body in zip(self._orders["canaries"], doomed):  # noqa: B905
            items.append(pytest.Function.from_parent(session, name=name, callobj=body))

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self._probe.test = nodeid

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

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        test = report.nodeid
        if report.when == "teardown" and test == f"::{self._orders['canaries'][-1]}":
            # The session's fixtures end here, and a plain run would blame its last test.
            test = self._last_test
        if report.when == "call" or not report.passed:
            observing.report(ended=test, outcome=report.outcome, why=_why(report))

    def _in_tree(self, paths: Iterator[Path]) -> list[str]:
        inside = {path for path in paths if self._root in path.parents}
        return sorted(str(path.relative_to(self._root)) for path in inside)


def _why(report: pytest.TestReport | pytest.CollectReport) -> str:
    crash = getattr(report.longrepr, "reprcrash", None)
    if isinstance(report.longrepr, tuple):
        return report.longrepr[-1]
    if crash:
        return str(crash.message).partition("\n")[0]
    return report.longreprtext.strip().rpartition("\n")[2].removeprefix("E").strip()


def _guard_asserts() -> None:
    rewrite_asserts: Callable[..., None] = rewrite.rewrite_asserts

    def rewrite_guarded(module: ast.Module, *rest: Any) -> None:
        wildcards.guard_comparisons(module, in_asserts_only=True)
        rewrite_asserts(module, *rest)

    def guarded(method: Callable[..., None]) -> Callable[..., None]:
        return lambda self, *values, **more: method(self, *map(wildcards.genuine, values), **more)

    rewrite.rewrite_asserts = rewrite_guarded  # type: ignore[assignment]
    for name, method in list(vars(unittest.TestCase).items()):
        if re.fullmatch(r"assert(\w*Equal|In|Less|Greater)", name):
            setattr(unittest.TestCase, name, guarded(method))


def main() -> None:
    orders = json.load(sys.stdin)
    observing.open_channel()
    probe = Probe()
    builtins.__devfarm_probe__ = probe  # type: ignore[attr-defined]
    _guard_asserts()
    imports.enter_tree()
    status = pytest.main(orders["arguments"], [Plugin(orders, probe)])
    sys.stdout.flush()
    # A thread that the code left running must not hold the verdict up.
    os._exit(status)


if __name__ == "__main__":
    main()
