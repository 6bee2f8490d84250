"""Tries model-written checks before there is any code, so that a broken one blames nobody."""

import asyncio

from devfarm.core.errors import InputError
from devfarm.core.text import one_line
from devfarm.core.workbench.bench import Workbench
from devfarm.v1.verification_pb2 import Admission, AdmitChecksRequest
from devfarm.verification.admission.on_base import BaseTrial
from devfarm.verification.admission.on_stubs import StubTrial


async def admit(bench: Workbench, request: AdmitChecksRequest) -> Admission:
    kind: type[BaseTrial | StubTrial] = BaseTrial if request.on_base else StubTrial
    trial = await asyncio.to_thread(lambda: kind(bench, request))
    admission = Admission()
    for check in request.checks:
        try:
            reason, account = await trial.of(check)
        except InputError as error:
            reason, account = f"it is malformed: {error}", ""
        admission.accounts.append(account)
        if reason:
            admission.refused.add(check=check, reason=one_line(reason))
        else:
            admission.admitted.append(check)
    return admission
