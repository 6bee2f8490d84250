"""unittest and Django, through a probe that listens to whichever script starts the tests."""

from collections.abc import Sequence
from dataclasses import dataclass

from devfarm.core.conventions import looks_like_test
from devfarm.core.sandbox import Finished
from devfarm.verification.runners.runner import Runner, Scope
from devfarm.verification.runners.session import Session, conclude_probe, new_canaries


@dataclass(frozen=True)
class Unittest(Runner):
    name = "unittest"
    languages = ("python",)

    # What Python is given: a script or `-m` and a module, with their arguments.
    arguments: tuple[str, ...] = ()
    # Without arguments, the files to load.
    modules: tuple[str, ...] = ()
    # What the shell is given before the program.
    prefix: str = ""

    async def list_tests(self, session: Session) -> None:
        finished = await self._probe(session, Scope(), [])
        if finished.exceeded or b'"collected"' not in finished.report:
            session.cut_short(finished)

    async def run(self, session: Session, scope: Scope) -> None:
        canaries = new_canaries()
        conclude_probe(session, await self._probe(session, scope, canaries), canaries)

    @property
    def scripts(self) -> set[str]:
        return {self.from_root(each) for each in self.arguments[:1] if each.endswith(".py")}

    async def _probe(self, session: Session, scope: Scope, canaries: Sequence[str]) -> Finished:
        orders = {
            "arguments": self.arguments,
            "modules": self.modules,
            "files": scope.files,
            "named": scope.named,
            "canaries": canaries,
        }
        script = f"{self.prefix} python -I -B -m devfarm_probe.under_unittest"
        finished = await session.run(self.folder, script, orders=orders)
        # unittest takes its tests from source files as readily.
        session.report.test_files.update(filter(looks_like_test, session.report.files))
        return finished


@dataclass(frozen=True)
class Django(Unittest):
    name = "Django"
