"""The commands about the harness. As in the main command line, each imports what it needs."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from devfarm.gateway.commands.flags import Install, Json, PlanMode, Repo, Review, RunId, taking
from devfarm.gateway.orders.choices import Choices

app = typer.Typer()
proposals = typer.Typer(help="Review what `improve` proposed, and decide.")
cases = typer.Typer(help="The cases that `improve` trains on and holds out.")
app.add_typer(proposals, name="proposals")
app.add_typer(cases, name="cases")

ProposalId = Annotated[str, Argument(metavar="PROPOSAL", help="Its id, or the start of it.")]


@app.command()
def improve(
    training: Annotated[
        Path | None,
        Option("--cases", metavar="DIR", help="Specs to train on.  [default: your failed runs]"),
    ] = None,
    holdout: Annotated[Path | None, taking("DIR", "Specs that must not get worse.")] = None,
    label: Annotated[
        list[str] | None, taking("CASE=TEXT", "Tell the editors what requirement a case is about.")
    ] = None,
    repeats: Annotated[int, Option(min=2, max=100, help="Runs of a case under a harness.")] = 3,
    max_cost_increase: Annotated[
        float,
        Option(metavar="SHARE", min=0, help="How far the tokens of a passing run may rise."),
    ] = 0.5,
    max_tokens: Annotated[
        int | None, Option(metavar="N", min=0, max=10**15, help="The most tokens to use in all.")
    ] = None,
    repo: Repo = Path(),
    plan: PlanMode = "model",
    review: Review = "gate",
    install: Install = False,
    as_json: Json = False,
) -> int:
    """Look for better instructions for the worker (experimental)."""
    from devfarm.gateway.commands import improving
    from devfarm.gateway.operations.improvements import Search

    search = Search(training, holdout, label or [], repeats, max_cost_increase)
    choices = Choices(1, install, tokens=max_tokens, as_json=as_json, plan=plan, review=review)
    return improving.improve(search, repo, choices)


@app.command()
def stats(as_json: Json = False) -> None:
    """Show how runs have gone under each version of the harness."""
    from devfarm.gateway.commands import improving

    improving.show_stats(as_json)


@proposals.command("list")
def list_proposals(as_json: Json = False) -> None:
    """List proposals, newest first."""
    from devfarm.gateway.commands import improving

    improving.list_proposals(as_json)


@proposals.command()
def show(proposal: ProposalId, as_json: Json = False) -> None:
    """Print the review card, in Markdown."""
    from devfarm.gateway.commands import improving

    improving.show(proposal, as_json)


@proposals.command()
def approve(proposal: ProposalId, as_json: Json = False) -> None:
    """Put a proposal's harness in force."""
    from devfarm.gateway.commands import improving

    improving.decide(proposal, "approved", as_json)


@proposals.command()
def reject(proposal: ProposalId, as_json: Json = False) -> None:
    """Turn a proposal down."""
    from devfarm.gateway.commands import improving

    improving.decide(proposal, "rejected", as_json)


@proposals.command()
def rollback(proposal: ProposalId = "", as_json: Json = False) -> None:
    """Undo the approval that is in force."""
    from devfarm.gateway.commands import improving

    improving.decide(proposal, "rolled_back", as_json)


@cases.command("list")
def list_cases(as_json: Json = False) -> None:
    """List the failed runs to train on, and the protected ones."""
    from devfarm.gateway.commands import improving

    improving.list_cases(as_json)


@cases.command()
def protect(run_id: RunId, as_json: Json = False) -> int:
    """Hold a good run out in every improvement, if it passes 6 of 6 fresh runs."""
    from devfarm.gateway.commands import improving

    return improving.protect(run_id, as_json)


@cases.command()
def unprotect(run_id: RunId, as_json: Json = False) -> None:
    """Stop holding a run out."""
    from devfarm.gateway.commands import improving

    improving.unprotect(run_id, as_json)
