"""A layer in this process, to try things in its sandbox without starting a farm."""

import asyncio
from dataclasses import replace

from devfarm.core.layer import Layer
from devfarm.core.trees import Trees
from devfarm.core.trees.git import Git
from devfarm.v1.checks_pb2 import AUTHOR_USER, FORM_MUST_PASS
from devfarm.v1.environment_pb2 import Environment
from devfarm.v1.verdict_pb2 import STATUS_FAILED
from devfarm.v1.verification_pb2 import ListTestsRequest, Suite, VerifyRequest
from devfarm.verification.verifier import Verifier


class LocalLayer:
    """Works on the last commit of `repo`."""

    def __init__(self, repo, is_local=True):
        self.repo, self.trees = repo, Trees(Git(repo.path))
        self.layer = Layer("verification", runs_code=True, is_local=is_local)
        self._verifier = Verifier(suite_seconds=600)

    def change_settings(self, **changes):
        """The sandbox is chosen once, so change it before anything has run."""
        self.layer.settings = self.layer.benches._settings = replace(self.layer.settings, **changes)

    def request(self, **environment):
        tree = self.repo.git("rev-parse", "HEAD^{tree}").strip()

        async def chunks():
            for chunk in self.trees.chunks(tree):
                yield chunk

        if not self.layer.trees.has(tree):
            asyncio.run(self.layer.trees.receive(chunks()))
        return VerifyRequest(tree_id=tree, environment=Environment(tree_id=tree, **environment))

    def prepare(self, **environment):
        return asyncio.run(self.layer.benches.prepare_environment(self.request(**environment)))

    def at_workbench(self, work, **environment):
        return asyncio.run(self.layer.benches.run(work, self.request(**environment)))

    def outputs(self, *commands, **environment):
        """What each command prints, or None where it fails."""

        async def work(bench, request):
            async with bench.checkout(request.tree_id) as checkout:
                return [await checkout.run_shell(command) for command in commands]

        ended = self.at_workbench(work, **environment)
        print(*(each.stdout.decode() for each in ended), sep="\n")
        return [None if each.status else each.stdout.decode().strip() for each in ended]

    def list_tests(self, **environment):
        base = self.request(**environment)
        request = ListTestsRequest(tree_id=base.tree_id, environment=base.environment)
        return asyncio.run(self.layer.benches.run(self._verifier.list_tests, request))

    def verify(self, change, must_pass=(), suite=None, **environment):
        """The verdict on a change, which is given as `Repo.commit` takes it."""
        request = self.request(**environment)
        request.suite.CopyFrom(Suite(**suite or {}))
        for number, test in enumerate(must_pass):
            request.checks.add(
                check_id=str(number), author=AUTHOR_USER, form=FORM_MUST_PASS, source=test
            )
        request.artifact.git_diff = self.trees.diff(request.tree_id, self.repo.commit(change))
        self.repo.git("reset", "--hard", "HEAD^")
        return asyncio.run(self.layer.benches.run(self._verifier.verify, request))


def failures(verdict):
    return {each.name: each.failure for each in verdict.results if each.status == STATUS_FAILED}
