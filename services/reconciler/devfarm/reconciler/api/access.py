"""What a person may do on a shared farm. Anyone who is let in may read every run and start one."""

from devfarm.core.errors import RefusedError
from devfarm.core.rpc.guard import Context
from devfarm.core.rpc.identity import caller_of


def name_of_caller(context: Context) -> str:
    """Empty on a farm without TLS."""
    caller = caller_of(context)
    return caller.name if caller else ""


def require_maintainer(context: Context, deed: str) -> None:
    caller = caller_of(context)
    if caller and caller.kind != "maintainer":
        raise RefusedError(f"only a maintainer can {deed}, and {caller.name} is not one; ask one")


def require_starter_or_maintainer(context: Context, starter: str) -> None:
    if name_of_caller(context) != starter:
        require_maintainer(context, f"change a run that {starter or 'another'} started")
