"""The arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option


def taking(what: str, meaning: str) -> Any:
    return Option(metavar=what, help=meaning)


RunId = Annotated[str, Argument(metavar="RUN", help="A run's id, or the start of it.")]
Repo = Annotated[Path, taking("DIR", "The repository.")]
Review = Annotated[
    Literal["gate", "advise", "off"],
    Option(help="Whether a model's review can veto, only advises, or is left out."),
]
Json = Annotated[bool, Option("--json", help="Print JSON; progress goes to standard error.")]
Install = Annotated[
    bool, Option("--install", help="Allow downloads of the project's and the plan's packages.")
]
Usd = Annotated[
    float | None, Option("--budget", metavar="USD", min=0, help="The most that a run may cost.")
]
Tokens = Annotated[
    int | None,
    Option("--token-budget", metavar="N", min=0, max=10**15, help="The most tokens it may use."),
]
Seconds = Annotated[
    float | None,
    Option("--time-budget", metavar="SECONDS", min=0, help="The longest that it may work."),
]
Detach = Annotated[
    bool, Option("--detach", help="Leave it to a farm that stays up, and print the run's id.")
]
PlanMode = Annotated[
    Literal["model", "direct"], Option(help="Have a model plan, or take the spec as the one task.")
]
