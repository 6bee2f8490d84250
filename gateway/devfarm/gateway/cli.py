"""The command line. Each command imports what it needs itself, so that `--help` is quick."""

import os
import shutil
import signal
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from devfarm.core.errors import CannotRunError, FarmError, InputError
from devfarm.gateway.commands import flags, harness_cli
from devfarm.gateway.commands.flags import Install, Json, Repo, Review, RunId, taking
from devfarm.gateway.orders.choices import Change, Choices

app = typer.Typer(
    help="Turn a Markdown spec into a git branch that passed checks its author never saw.",
    epilog="Exit status: 0 passed, 1 failed, 2 bad input, 3 needs review, 4 could not run.",
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
models = typer.Typer(help="Get models.")
app.add_typer(models, name="models")
app.add_typer(harness_cli.app)

_COMMANDS_WITH_LAYERS = {"run", "plan", "verify", "resume", "settle", "doctor", "improve"}

LayerName = Literal["planning", "execution", "verification", "optimization", "editor"]


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"devfarm {version('devfarm')}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    version: Annotated[
        bool, Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


@app.command()
def run(
    specs: Annotated[list[Path], Argument(metavar="SPEC...", help="Specs or plan files.")],
    repo: Repo = Path(),
    plan: flags.PlanMode = "model",
    review: Review = "gate",
    attempts: Annotated[int, Option(min=1, max=1000, help="Attempts for each task.")] = 4,
    usd: flags.Usd = None,
    tokens: flags.Tokens = None,
    seconds: flags.Seconds = None,
    install: Install = False,
    detach: flags.Detach = False,
    as_json: Json = False,
) -> int:
    """Write and verify the code for a spec, and make a branch of it."""
    from devfarm.gateway.commands import running

    choices = Choices(attempts, install, usd, tokens, seconds, detach, as_json, plan, review)
    return running.run(specs, repo, choices)


@app.command("plan")
def plan_spec(
    spec: Annotated[Path, Argument(metavar="SPEC", help="A Markdown spec.")],
    output: Annotated[
        Path | None, taking("FILE", "Where to write.  [default: SPEC.plan.toml]")
    ] = None,
    repo: Repo = Path(),
    install: Install = False,
    as_json: Json = False,
) -> int:
    """Write a spec's tasks and checks to a file that you can edit and run."""
    from devfarm.gateway.commands import running

    return running.plan(spec, repo, output, Choices(install=install, as_json=as_json))


@app.command()
def verify(
    spec: Annotated[Path, Argument(metavar="SPEC", help="The spec whose checks decide.")],
    patch: Annotated[Path | None, taking("FILE", "A patch; - for standard input.")] = None,
    branch: Annotated[str | None, taking("NAME", "A branch, as merged into the base.")] = None,
    base: Annotated[
        str | None, taking("REV", "What the change is against.  [default: HEAD]")
    ] = None,
    repo: Repo = Path(),
    review: Review = "gate",
    junit: Annotated[Path | None, taking("FILE", "Write JUnit XML.")] = None,
    summary: Annotated[Path | None, taking("FILE", "Write a Markdown summary.")] = None,
    install: Install = False,
    as_json: Json = False,
) -> int:
    """Verify anybody's change against a spec."""
    from devfarm.gateway.commands import running

    choices = Choices(review=review, install=install, as_json=as_json)
    return running.verify(spec, repo, choices, Change(patch, branch, base), junit, summary)


@app.command("list")
def list_runs(
    limit: Annotated[int, Option(min=1, max=1_000_000, help="How many.")] = 50,
    as_json: Json = False,
) -> None:
    """List runs, newest first."""
    from devfarm.gateway.commands import records

    records.list_runs(limit, as_json)


@app.command()
def show(run_id: RunId, as_json: Json = False) -> None:
    """Show a run's plan, attempts and checks."""
    from devfarm.gateway.commands import records

    records.show(run_id, as_json)


@app.command()
def watch(run_id: RunId, as_json: Json = False) -> int:
    """Follow a run to its outcome."""
    from devfarm.gateway.commands import running

    return running.watch(run_id, as_json)


@app.command()
def diff(
    run_id: RunId,
    attempt: Annotated[int | None, Option(min=1, help="This attempt's patch alone.")] = None,
) -> None:
    """Print a run's patch."""
    from devfarm.gateway.commands import records

    records.diff(run_id, attempt)


@app.command()
def audit(
    run_id: RunId,
    layer: Annotated[LayerName | None, Option(help="Only this layer's messages.")] = None,
    as_json: Json = False,
) -> None:
    """Print every message that each layer received."""
    from devfarm.gateway.commands import records

    records.audit(run_id, layer, as_json)


@app.command()
def merge(
    run_id: RunId,
    repo: Repo = Path(),
    unverified: Annotated[
        bool, Option("--unverified", help="Merge a branch that has not passed.")
    ] = False,
    with_checks: Annotated[
        bool, Option("--with-checks", help="Add the sealed checks as ordinary tests.")
    ] = False,
) -> None:
    """Merge a run's branch into the current one."""
    from devfarm.gateway.commands import records

    records.merge(run_id, repo, unverified=unverified, with_checks=with_checks)


@app.command()
def resume(
    run_id: RunId,
    attempts: Annotated[
        int | None, Option(min=1, max=1000, help="Allow this many more attempts.")
    ] = None,
    model: Annotated[str | None, taking("PROVIDER:NAME", "Another model for the worker.")] = None,
    usd: flags.Usd = None,
    tokens: flags.Tokens = None,
    seconds: flags.Seconds = None,
    install: Install = False,
    detach: flags.Detach = False,
    as_json: Json = False,
) -> int:
    """Go on with a run that stopped or failed."""
    from devfarm.gateway.commands import running

    choices = Choices(attempts or 0, install, usd, tokens, seconds, detach, as_json)
    return running.resume(run_id, model or "", choices)


@app.command()
def cancel(run_id: RunId, as_json: Json = False) -> None:
    """Stop a run. It can be resumed."""
    from devfarm.gateway.commands import records

    records.cancel(run_id, as_json)


@app.command()
def gc(
    days: Annotated[int, Option(min=0, max=36500, help="Keep runs that are this recent.")] = 30,
) -> None:
    """Drop old runs. Their branches stay."""
    from devfarm.gateway.commands import records

    records.collect_garbage(days)


@app.command()
def settle(
    run_id: RunId,
    uphold: Annotated[list[str] | None, taking("CHECK", "The disputed check is right.")] = None,
    correct: Annotated[
        list[str] | None, taking("CHECK=VALUE", "It should expect this instead.")
    ] = None,
    checks: Annotated[Path | None, taking("SPEC", "Add this spec's sealed checks.")] = None,
    as_json: Json = False,
) -> int:
    """Decide a run that needs review, and let it go on."""
    from devfarm.gateway.commands import running

    return running.settle(run_id, uphold or [], correct or [], checks, as_json)


@app.command()
def init(
    preset: Annotated[
        Literal["local", "hybrid"] | None,
        Option(help="local: nothing leaves this machine. hybrid: a hosted planner and reviewer."),
    ] = None,
) -> None:
    """Choose models, and write them to your settings."""
    from devfarm.gateway.commands import presets

    presets.write_preset(preset or presets.ask_which())


@app.command()
def doctor() -> int:
    """Check that a run could work now."""
    from devfarm.gateway.commands.doctor import is_healthy

    return 0 if is_healthy() else 4


@models.command()
def pull(
    name: Annotated[
        str,
        Argument(
            metavar="NAME", help="A name in Ollama's registry, hf:OWNER/REPO, or a .gguf file."
        ),
    ],
) -> None:
    """Get a model into Ollama, installing Ollama if you have none."""
    from devfarm.gateway.commands import pulling

    pulling.pull(name)


@app.command()
def dashboard(
    port: Annotated[
        int, Option(metavar="N", min=0, max=65535, help="The port; 0 for any that is free.")
    ] = 8080,
    repo: Repo = Path(),
) -> None:
    """Write specs, watch runs, review and merge in a browser."""
    from devfarm.gateway.dashboard import server

    server.serve(port, repo)


@app.command()
def up() -> None:
    """Start a farm that stays up for later commands."""
    from devfarm.gateway.farm import daemon

    print(
        "The farm is up; `devfarm down` stops it." if daemon.start() else "The farm is up already."
    )


@app.command()
def down() -> None:
    """Stop the farm that `up` started."""
    from devfarm.gateway.farm import daemon

    print("The farm has stopped." if daemon.stop() else "No farm is up.")


@app.command()
def certs(
    folder: Annotated[Path, Argument(metavar="DIR", help="Where the farm's authority is kept.")],
    user: Annotated[
        list[str] | None, taking("NAME", "Someone who may start and read runs.")
    ] = None,
    maintainer: Annotated[
        list[str] | None, taking("NAME", "Someone who may also approve a harness.")
    ] = None,
    days: Annotated[int, Option(min=1, max=3650, help="How long they hold.")] = 365,
    renew: Annotated[bool, Option("--renew", help="Replace the processes' certificates.")] = False,
) -> None:
    """Make certificates for a team's farm and its people."""
    from devfarm.gateway.farm.certificates import make_certificates
    from devfarm.gateway.views.terminal import say

    for line in make_certificates(folder, user or [], maintainer or [], days, renew=renew):
        say(line)


@app.command(
    context_settings={
        "ignore_unknown_options": True,
        "allow_extra_args": True,
        "allow_interspersed_args": False,
    }
)
def serve(
    layer: Annotated[Literal["reconciler", LayerName], Argument(metavar="LAYER")],
    context: typer.Context,
) -> None:
    """Be one process of a farm; see `serve LAYER --help`."""
    from devfarm.gateway.farm.launching import command_of

    os.execv(sys.executable, [*command_of(layer), *context.args])


def main() -> None:
    _prepare_environment()
    try:
        if sys.platform != "linux":
            raise CannotRunError("devfarm runs on Linux, WSL 2 included")
        if not shutil.which("git"):
            raise CannotRunError("git is not installed; install it, and put it on PATH")
        _start_launcher_if_needed()
        sys.exit(app(sys.argv[1:] or ["--help"], prog_name="devfarm", standalone_mode=False))
    except typer.TyperException as error:
        problem = " ".join(error.format_message().split()).rstrip(".")
        context = getattr(error, "ctx", None)
        _fail(f"{problem}; see `{context.command_path if context else 'devfarm'} --help`", 2)
    except typer.Abort:
        sys.exit(130)
    except (FarmError, OSError) as error:
        _fail(str(error), 2 if isinstance(error, InputError) else 4)


def _prepare_environment() -> None:
    # Without the first, a child of a process that has gRPC running can crash as it starts.
    os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    # Pydantic would otherwise read the metadata of every installed package.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")
    # Started from a git hook, these would point every git command at the user's own index.
    for name in ("DIR", "WORK_TREE", "INDEX_FILE", "COMMON_DIR", "OBJECT_DIRECTORY"):
        os.environ.pop(f"GIT_{name}", None)
    signal.signal(signal.SIGTERM, signal.default_int_handler)


def _start_launcher_if_needed() -> None:
    """First of all, so that its imports and this command's take the same time."""
    if _COMMANDS_WITH_LAYERS.intersection(sys.argv[1:2]) and not os.environ.get("DEVFARM_SERVER"):
        from devfarm.gateway.farm import daemon, launching

        if not daemon.running_daemon():
            launching.start_early()


def _fail(message: str, status: int) -> None:
    from devfarm.gateway.views.terminal import note

    note(f"devfarm: {message}".replace("\n", " "), "red")
    sys.exit(status)
