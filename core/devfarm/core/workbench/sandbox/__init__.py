"""Runs untrusted code with no network, no host files, no other processes, and under limits."""

from devfarm.core.workbench.sandbox.choice import open_sandbox
from devfarm.core.workbench.sandbox.job import Finished, Job, Limit, Limits, Sandbox

__all__ = ["Finished", "Job", "Limit", "Limits", "Sandbox", "open_sandbox"]
