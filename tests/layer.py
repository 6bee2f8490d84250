"""A layer in this process, to try things in its sandbox without starting a farm."""

import asyncio

from devfarm.core.git import Git
from devfarm.core.layer import Layer
from devfarm.core.trees import Trees
from devfarm.v1.environment_pb2 import Environment
from devfarm.v1.verification_pb2 import VerifyRequest


class LocalLayer:
    """Works on the last commit of `repo`."""

    def __init__(self, repo, is_local=True):
        self.repo, self.trees = repo, Trees(Git(repo.path))
        self.layer = Layer("verification", runs_code=True, is_local=is_local)

    def request(self, **environment):
        tree = self.repo.git("rev-parse", "HEAD^{tree}").strip()

        async def chunks():
            for chunk in self.trees.chunks(tree):
                yield chunk

        if not self.layer.trees.has(tree):
            asyncio.run(self.layer.trees.receive(chunks()))
        return VerifyRequest(tree_id=tree, environment=Environment(tree_id=tree, **environment))

    def prepare(self, **environment):
        return asyncio.run(self.layer.prepare_environment(self.request(**environment)))

    def at_workbench(self, work, **environment):
        return asyncio.run(self.layer.at_workbench(work, self.request(**environment)))

    def outputs(self, *commands, **environment):
        """What each command prints, or None where it fails."""

        async def work(bench, request):
            async with bench.checkout(request.tree_id) as checkout:
                return [await checkout.run_shell(command) for command in commands]

        ended = self.at_workbench(work, **environment)
        print(*(each.stdout.decode() for each in ended), sep="\n")
        return [None if each.status else each.stdout.decode().strip() for each in ended]
