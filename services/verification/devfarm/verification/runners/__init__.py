"""One runner for each test tool, and the search for those that a repository uses."""

from devfarm.verification.runners.cargo import CargoTest
from devfarm.verification.runners.command import Command
from devfarm.verification.runners.go import GoTest
from devfarm.verification.runners.node_test import NodeTest
from devfarm.verification.runners.node_tools import Jest, Mocha, Vitest
from devfarm.verification.runners.pytest import Pytest
from devfarm.verification.runners.runner import Runner
from devfarm.verification.runners.unittest import Django, Unittest

RUNNERS: tuple[type[Runner], ...] = (
    Pytest,
    Unittest,
    Django,
    NodeTest,
    Vitest,
    Jest,
    Mocha,
    GoTest,
    CargoTest,
    Command,
)
