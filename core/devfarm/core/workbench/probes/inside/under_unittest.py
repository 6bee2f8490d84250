"""Runs whatever starts a project's unittest tests, reporting each test as it ends.

Standard input holds Python's arguments or the files to load, the files or tests to keep, and
the names to give the checks that must fail. With no such names, the tests are only listed.
"""

from __future__ import annotations

import importlib
import json
import os
import re
import runpy
import sys
import traceback
import unittest
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from . import imports, observing, suites
from .bytecode import Bytecode

# Each test's id, by the dotted name that unittest has for it.
_ids: dict[str, str] = {}


def _id(test: Any) -> str:
    if isinstance(test, _Doomed):
        return f"::{test.name}"
    if doctest := getattr(test, "_dt_test", None):
        return f"{suites.in_tree(doctest.filename) or doctest.name}::{doctest.name}"
    module = getattr(test, "_testFunc", type(test)).__module__
    file = suites.in_tree(getattr(sys.modules.get(module), "__file__", "")) or module
    owner = type(test).__qualname__
    name = test.id().removeprefix(f"{module}.").removeprefix(f"{owner}.")
    return f"{file}::{owner}::{name}"


def _ended(test: str, outcome: str, error: BaseException | None, why: str, case: str = "") -> None:
    if error:
        why = traceback.format_exception_only(type(error), error)[-1].partition("\n")[0]
    detail = "" if outcome == "passed" else suites.detail(error)
    observing.report(ended=test, outcome=outcome, why=why, detail=detail, case=case)


class _Reporting:
    """Mixed into the result, whose class is the project's choice."""

    def _report(self, test: Any, outcome: str, error: Any = None, why: str = "") -> None:
        case, test = test.id(), getattr(test, "test_case", test)
        if isinstance(test, unittest.TestCase):
            _ended(_id(test), outcome, error, why, case)
            return
        # The set-up or tear-down of a class or a module, as in "setUpClass (tests.Cart)".
        owner = test.id().partition("(")[2].rstrip(")")
        for name in [name for name in _ids if name.startswith(f"{owner}.")]:
            _ended(_ids[name], outcome, error, why)

    def startTest(self, test: Any) -> None:
        suites.begin_test(_id(test))
        super().startTest(test)  # type: ignore[misc]

    def addSuccess(self, test: Any) -> None:
        self._report(test, "passed")

    def addFailure(self, test: Any, error: Any) -> None:
        self._report(test, "failed", error[1])

    addError = addFailure

    def addSubTest(self, test: Any, subtest: Any, error: Any) -> None:
        if error:
            self._report(subtest, "failed", error[1])

    def addSkip(self, test: Any, reason: str) -> None:
        self._report(test, "skipped", why=str(reason))

    def addExpectedFailure(self, test: Any, error: Any) -> None:
        self._report(test, "skipped", why="expected to fail")

    def addUnexpectedSuccess(self, test: Any) -> None:
        self._report(test, "failed", why="it passed, and was expected to fail")


class _Doomed(unittest.TestCase):
    name = ""

    def plain(self) -> None:
        raise AssertionError

    def equal(self) -> None:
        self.assertEqual(1, 2)  # noqa: PT009

    def true(self) -> None:
        self.assertTrue(0)  # noqa: PT009

    def raises(self) -> None:
        with self.assertRaises(KeyError):  # noqa: PT027
            pass


def _unloaded(file: str, error: BaseException) -> None:
    outcome = "skipped" if isinstance(error, unittest.SkipTest) else "failed"
    # unittest wraps an error on import in another, whose text ends with the first.
    why = "".join(traceback.format_exception_only(type(error), error)).strip().split("\n")[-1]
    observing.report(
        files=[file], unloaded=file, outcome=outcome, why=why, detail=suites.detail(error)
    )


def _file_of_module(name: str) -> str:
    stem = name.replace(".", "/")
    places = (Path(folder, stem + end) for folder in sys.path for end in (".py", "/__init__.py"))
    return next(filter(None, (suites.in_tree(path) for path in places if path.is_file())), name)


def _kept(suite: Any, selection: suites.Selection) -> Iterator[Any]:
    """Prunes in place, since a suite may be of a class that does something."""
    kept = []
    for test in suite:
        if isinstance(test, unittest.BaseTestSuite):
            yield from _kept(test, selection)
            kept.append(test)
        elif type(test).__module__ == "unittest.loader":
            # It stands for a module that could not be loaded.
            if selection.reaches(file := _file_of_module(test._testMethodName)):
                skip = unittest.SkipTest(
                    getattr(getattr(test, test._testMethodName), "__unittest_skip_why__", "")
                )
                _unloaded(file, getattr(test, "_exception", skip))
        elif selection.has(_id(test)):
            yield test
            kept.append(test)
    suite._tests = kept


def _listen(selection: suites.Selection, *, is_listing: bool) -> list[object]:
    """Returns a list that gets an item whenever a suite has been run."""
    runner: Any = unittest.TextTestRunner
    run, make_result, suites_run = runner.run, runner._makeResult, []

    def make_reporting_result(self: Any) -> Any:
        result = make_result(self)
        result.__class__ = type("Result", (_Reporting, type(result)), {})
        return result

    def run_kept(self: Any, suite: Any) -> Any:
        if not isinstance(suite, _Canaries):
            suite = unittest.TestSuite([suite])
            tests = [(test.id(), _id(test)) for test in _kept(suite, selection)]
            _ids.update(tests)
            ids = [test for _, test in tests]
            observing.report(collected=ids, files=[test.partition("::")[0] for test in ids])
        result = run(self, unittest.TestSuite() if is_listing else suite)
        suites_run.append(suite)
        return result

    runner.run, runner._makeResult = run_kept, make_reporting_result
    return suites_run


class _Canaries(unittest.TestSuite):
    pass


def _load(file: str, *, of_docstrings: bool) -> unittest.TestSuite:
    path = Path(os.environ["DEVFARM_TREE"], file)
    top = next(folder for folder in path.parents if not (folder / "__init__.py").exists())
    if top == path.parent and re.search(rb"(?m)^from \.", path.read_bytes()):
        top = Path.cwd()
    if str(top) not in sys.path:
        sys.path.insert(0, str(top))
    # As `discover -s` has it, for helpers that are imported by their bare names.
    if str(path.parent) not in sys.path and path.parent.name.startswith("test"):
        sys.path.append(str(path.parent))
    name = ".".join(path.relative_to(top).with_suffix("").parts).removesuffix(".__init__")
    if of_docstrings:
        import doctest

        flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE | doctest.IGNORE_EXCEPTION_DETAIL
        return doctest.DocTestSuite(importlib.import_module(name), optionflags=flags)
    return unittest.defaultTestLoader.loadTestsFromModule(importlib.import_module(name))


def _run_modules(orders: dict[str, Any], selection: suites.Selection) -> None:
    suite = unittest.TestSuite()
    for file in orders["modules"]:
        try:
            suite.addTest(_load(file, of_docstrings=orders["of_docstrings"]))
        except BaseException as error:
            if selection.reaches(file):
                _unloaded(file, error)
    unittest.TextTestRunner().run(suite)


def _run_arguments(arguments: list[str]) -> None:
    if arguments[0] == "-m":
        sys.argv = arguments[1:]
        runpy.run_module(arguments[1], run_name="__main__", alter_sys=True)
    else:
        sys.argv = arguments
        sys.path.insert(0, str(Path(arguments[0]).absolute().parent))
        runpy.run_path(str(Path(arguments[0]).absolute()), run_name="__main__")


def main() -> None:
    orders = json.load(sys.stdin)
    observing.open_channel()
    suites.prepare(orders)
    Bytecode(orders).serve_imports()
    selection = suites.Selection(orders)
    suites_run = _listen(selection, is_listing=not orders["canaries"])
    imports.enter_tree()
    with suppress(SystemExit):
        if orders["arguments"]:
            _run_arguments(orders["arguments"])
        else:
            _run_modules(orders, selection)
    if suites_run:
        # Last, so that they meet whatever the code under test has done to the runner by then.
        doomed = [_Doomed(method) for method in ("plain", "equal", "true", "raises")]
        for test, name in zip(doomed, orders["canaries"]):  # noqa: B905
            test.name = name
        unittest.TextTestRunner().run(_Canaries(doomed))
    sys.stdout.flush()
    # A thread that the code left running must not hold the verdict up.
    os._exit(0)


if __name__ == "__main__":
    main()
