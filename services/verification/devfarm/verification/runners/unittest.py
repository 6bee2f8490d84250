"""unittest and Django, through a probe that listens to whichever script starts the tests."""

from dataclasses import asdict, dataclass

from devfarm.core.trees.conventions import looks_like_test
from devfarm.v1.task_pb2 import TEST_TOOL_DJANGO, TEST_TOOL_UNITTEST
from devfarm.verification.runners.python_probes import PythonProbe
from devfarm.verification.runners.runner import Runner, Scope
from devfarm.verification.runners.session import Session


@dataclass(frozen=True)
class Unittest(Runner):
    name = "unittest"
    kind = TEST_TOOL_UNITTEST
    languages = ("python",)

    # What Python is given: a script or `-m` and a module, with their arguments.
    arguments: tuple[str, ...] = ()
    # Without arguments, the files to load.
    modules: tuple[str, ...] = ()
    # Whether their tests are the examples in their docstrings.
    of_docstrings: bool = False
    # Variables, as the shell takes them before a program.
    prefix: str = ""

    async def list_tests(self, session: Session) -> None:
        await self._probe.list_tests(session)
        # unittest takes its tests from source files as readily.
        session.report.test_files.update(filter(looks_like_test, session.report.files))

    async def run(self, session: Session, scope: Scope) -> None:
        await self._probe.run(session, scope)

    @property
    def scripts(self) -> set[str]:
        return {self.from_root(each) for each in self.arguments[:1] if each.endswith(".py")}

    @property
    def _probe(self) -> PythonProbe:
        return PythonProbe("under_unittest", self.folder, self.prefix, asdict(self))


@dataclass(frozen=True)
class Django(Unittest):
    name = "Django"
    kind = TEST_TOOL_DJANGO
