"""The commands about the harness. As in the main command line, each imports what it needs."""

from pathlib import Path
from typing import Any

import click
from click import IntRange

from devfarm.gateway.commands.flags import (
    AMOUNT,
    INSTALL,
    JSON,
    PATH,
    PLAN,
    REPO,
    REVIEW,
    RUN,
    TOKENS,
    Commands,
    argument,
    option,
)
from devfarm.gateway.orders.choices import Choices

proposals = Commands("proposals", "Review what `improve` proposed, and decide.")
cases = Commands("cases", "The cases that `improve` trains on and holds out.")

_PROPOSAL = argument("proposal", "PROPOSAL", "Its id, or the start of it.")


@click.command()
@option("--cases DIR", "Specs to train on.  [default: your failed runs]", "training", type=PATH)
@option("--holdout DIR", "Specs that must not get worse.", type=PATH)
@option(
    "--label CASE=TEXT",
    "Tell the editors what requirement a case is about.",
    "labels",
    multiple=True,
)
@option("--repeats N", "Runs of a case under a harness.", type=IntRange(2, 100), default=3)
@option(
    "--max-cost-increase SHARE",
    "How far the tokens of a passing run may rise.",
    type=AMOUNT,
    default=0.5,
)
@option("--max-tokens N", "The most tokens to use in all.", "tokens", type=TOKENS)
@REPO
@PLAN
@REVIEW
@INSTALL
@JSON
def improve(repo: Path, **flags: Any) -> int:
    """Look for better instructions for the worker (experimental)."""
    from devfarm.gateway.commands import improving
    from devfarm.gateway.operations.improvements import Search

    search = Search(*map(flags.pop, Search._fields))
    return improving.improve(search, repo, Choices(1, **flags))


@click.command()
@JSON
def stats(as_json: bool) -> None:
    """Show how runs have gone under each version of the harness."""
    from devfarm.gateway.commands import improving

    improving.show_stats(as_json)


@proposals.command("list")
@JSON
def list_proposals(as_json: bool) -> None:
    """List proposals, newest first."""
    from devfarm.gateway.commands import improving

    improving.list_proposals(as_json)


@proposals.command()
@_PROPOSAL
@JSON
def show(proposal: str, as_json: bool) -> None:
    """Print the review card, in Markdown."""
    from devfarm.gateway.commands import improving

    improving.show(proposal, as_json)


@proposals.command()
@_PROPOSAL
@JSON
def approve(proposal: str, as_json: bool) -> None:
    """Put a proposal's harness in force."""
    from devfarm.gateway.commands import improving

    improving.decide(proposal, "approved", as_json)


@proposals.command()
@_PROPOSAL
@JSON
def reject(proposal: str, as_json: bool) -> None:
    """Turn a proposal down."""
    from devfarm.gateway.commands import improving

    improving.decide(proposal, "rejected", as_json)


@proposals.command()
@argument("proposal", "[PROPOSAL]", "Its id, or the start of it.", default="")
@JSON
def rollback(proposal: str, as_json: bool) -> None:
    """Undo the approval that is in force."""
    from devfarm.gateway.commands import improving

    improving.decide(proposal, "rolled_back", as_json)


@cases.command("list")
@JSON
def list_cases(as_json: bool) -> None:
    """List the failed runs to train on, and the protected ones."""
    from devfarm.gateway.commands import improving

    improving.list_cases(as_json)


@cases.command()
@RUN
@JSON
def protect(run_id: str, as_json: bool) -> int:
    """Hold a good run out in every improvement, if it passes 6 of 6 fresh runs."""
    from devfarm.gateway.commands import improving

    return improving.protect(run_id, as_json)


@cases.command()
@RUN
@JSON
def unprotect(run_id: str, as_json: bool) -> None:
    """Stop holding a run out."""
    from devfarm.gateway.commands import improving

    improving.unprotect(run_id, as_json)


COMMANDS = (improve, stats, proposals, cases)
