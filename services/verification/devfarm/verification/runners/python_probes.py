"""Starts the probe of pytest or of unittest, and reads its report with suspicion."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass

from devfarm.core.workbench.sandbox import Finished
from devfarm.verification.runners.report import UNREPORTED
from devfarm.verification.runners.runner import Scope
from devfarm.verification.runners.session import Session, new_canaries, take_canaries


@dataclass(frozen=True)
class PythonProbe:
    module: str
    folder: str
    prefix: str
    orders: Mapping[str, object]

    async def list_tests(self, session: Session) -> None:
        finished = await self._start(session, Scope(), [])
        if finished.exceeded or b'"collected"' not in finished.report:
            session.cut_short(finished)

    async def run(self, session: Session, scope: Scope) -> Finished:
        report, canaries = session.report, new_canaries()
        finished = await self._start(session, scope, canaries)
        has_ended = take_canaries(report, [f"::{name}" for name in canaries])
        missing = [test for test in report.expected if test not in report.tests]
        if finished.exceeded or not has_ended:
            session.cut_short(finished)
            # They run last, so a run that dies among its tests explains their absence. One that
            # claims to have finished every test does not.
            report.forged |= bool(report.expected) and not missing and not finished.exceeded
        report.tests |= dict.fromkeys(missing, UNREPORTED if report.complete else report.absence)
        return finished

    async def _start(self, session: Session, scope: Scope, canaries: list[str]) -> Finished:
        orders = {
            **self.orders,
            **asdict(scope),
            "canaries": canaries,
            "bytecode": session.bytecode,
        }
        # Isolated, so that nothing in the tree runs before the probe has started.
        script = f"{self.prefix} python -I -B -m devfarm_probe.{self.module}"
        return await session.run(self.folder, script, orders=orders)
