"""Counts the jobs that a sandbox kills."""

from prometheus_client import Counter

from devfarm.core.workbench.sandbox.job import Finished, Job, Limit, Sandbox

_KILLS = Counter("devfarm_sandbox_kills", "Jobs that were ended at a limit.", ["limit"])


class CountingSandbox:
    def __init__(self, sandbox: Sandbox) -> None:
        self.name = sandbox.name
        self._sandbox = sandbox
        self._kills = {limit: _KILLS.labels(limit.value) for limit in Limit}

    async def run(self, job: Job) -> Finished:
        finished = await self._sandbox.run(job)
        if finished.exceeded:
            self._kills[finished.exceeded].inc()
        return finished
