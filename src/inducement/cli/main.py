"""The `inducement` command. Commands import their work only when run, so `--help` is quick."""

import gc
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from inducement.cli import audit, design, fit, new, next_contracts, paper, solve, sweep
from inducement.cli.repeats import OnceOnlyCommand
from inducement.report.messages import say
from inducement.spec.errors import InducementError
from inducement.spec.version import __version__

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
_COMMANDS: dict[str, Callable[..., None]] = {
    "audit": audit.audit,
    "solve": solve.solve,
    "design": design.design,
    "fit": fit.fit,
    "next": next_contracts.next_contracts,
    "sweep": sweep.sweep,
    "paper": paper.paper,
    "new": new.new,
}
for _name, _command in _COMMANDS.items():
    app.command(_name, cls=OnceOnlyCommand)(_command)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"inducement {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Audit, design and run incentive schemes that learn from the people they pay."""


def run(arguments: list[str] | None = None) -> None:
    """Run one command. Bad input exits with status 2 and one message."""
    try:
        app(arguments, prog_name="inducement")
    except InducementError as error:
        say(f"error: {error}")
        sys.exit(2)


def main() -> None:
    """The installed program. It owns its process, so it may change process-wide settings."""
    from inducement.cli.cache import keep_compiled_programs
    from inducement.numerics.machine import fit_libraries_to_quota

    fit_libraries_to_quota()
    keep_compiled_programs()
    gc.set_threshold(50_000)  # Importing and tracing make many objects, and nearly all stay alive.
    run()
