"""The arguments and the output that commands share."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from inducement.report.messages import say as say
from inducement.spec.errors import InputError

if TYPE_CHECKING:
    from inducement.files.guard import Guard
    from inducement.files.scenario import Scenario
    from inducement.report.result import Result

ScenarioArgument = Annotated[
    str, typer.Argument(metavar="SCENARIO", help="A scenario file, or a built-in example's name.")
]
SetOption = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="NAME=VALUE",
        help="Override a parameter, the horizon, or a dotted path such as types.theta.sd.",
    ),
]
ImportOption = Annotated[
    list[str] | None,
    typer.Option(
        "--import", metavar="MODULE", help="A module or .py file with your own rules or strategies."
    ),
]
MethodOption = Annotated[
    str,
    typer.Option(help="auto (the most accurate for each row), exact, grid, search or simulate."),
]
ToleranceOption = Annotated[
    float, typer.Option(help="The relative error to which a grid is refined.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]
LatexOption = Annotated[
    bool, typer.Option("--latex", help="Print the main table as LaTeX and nothing else.")
]
OutputForm = Literal["report", "json", "latex"]
OutOption = Annotated[
    Path | None,
    typer.Option("--out", metavar="DIR", help="Write tables, figures and report.html here."),
]
ForceOption = Annotated[
    bool, typer.Option("--force", help="Replace files that this command would otherwise keep.")
]
TypeOption = Annotated[
    list[str] | None,
    typer.Option("--type", metavar="NAME=VALUE", help="Take the agent's type to be this."),
]
KeepOption = Annotated[
    str | None,
    typer.Option(
        "--keep",
        metavar="SHARE",
        help="The share of agents who must take part (0.95), or `average` if they sign before "
        "they know their type.",
    ),
]
RulesOption = Annotated[
    list[str] | None,
    typer.Option("--rule", metavar="NAME", help="Use only this one of the scenario's rules."),
]
StrategiesOption = Annotated[
    list[str] | None,
    typer.Option("--strategy", metavar="NAME", help="Use only this one of its strategies."),
]


def assignments(texts: list[str] | None, option: str) -> dict[str, Any]:
    """The values of a repeated NAME=VALUE option."""
    from inducement.spec.documents import parse_assignments

    return parse_assignments(texts or (), option)


def load_scenario(source: str, overrides: list[str] | None, imports: list[str] | None) -> Scenario:
    """Read and check a scenario. Call this before importing a command, which is slow."""
    from inducement.files.plugins import import_plugins
    from inducement.files.scenario import load

    import_plugins(imports or ())
    return load(source, assignments(overrides, "--set"))


def guard_for(
    command: str,
    scenario: Scenario,
    imports: list[str] | None,
    force: bool,
    log: Path | None = None,
) -> Guard:
    """What protects a command's inputs and the user's files. Call its `check` before the work."""
    from inducement.files.guard import Guard
    from inducement.files.plugins import plugin_files

    modules = dict.fromkeys(plugin_files(imports or ()), "a module that it imports")
    return Guard(command, scenario.files | modules | ({log: "the log"} if log else {}), force)


def output_form(as_json: bool, as_latex: bool) -> OutputForm:
    if as_json and as_latex:
        raise InputError("--json and --latex each print one thing and nothing else. Give one.")
    return "json" if as_json else "latex" if as_latex else "report"


def show(result: Result, form: OutputForm, out: Path | None, guard: Guard) -> None:
    """Save a result if asked, and print it."""
    from inducement.report.terminal import print_report

    if out is not None:
        result.write(out, guard)
        say(f"Saved to {out}. Start with {out / 'report.html'}.")
    if form == "report":
        print_report(result.report())
    else:
        print(result.to_json() if form == "json" else result.to_latex())
