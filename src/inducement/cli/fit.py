"""`inducement fit`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from inducement.cli import common
from inducement.cli import log_options as logs


@logs.reads_a_log
def fit(
    scenario: common.ScenarioArgument,
    log: logs.LogArgument,
    estimate: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="Also estimate this parameter or dotted path. `discount` tests for gaming, and "
            "`all` adds the effort costs.",
        ),
    ] = None,
    fix: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Keep this number as the scenario has it."),
    ] = None,
    rule: Annotated[
        str | None, typer.Option(metavar="NAME", help="The rule that set the log's contracts.")
    ] = None,
    round_effects: Annotated[
        bool,
        typer.Option("--round-effects", help="Let each round shift every agent's signals freely."),
    ] = False,
    method: Annotated[
        str,
        typer.Option(
            metavar="NAME", help="auto, exact (quadratic games) or grid (any with a small state)."
        ),
    ] = "auto",
    advice: Annotated[
        bool | None,
        typer.Option(
            "--advice/--no-advice",
            help="Compare the rules and plan pilots. On by default, but after a grid's test for "
            "gaming only with --out.",
            show_default=False,
        ),
    ] = None,
    save: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the fitted scenario here.")
    ] = None,
    overrides: common.SetOption = None,
    imports: common.ImportOption = None,
    as_json: common.JsonOption = False,
    as_latex: common.LatexOption = False,
    out: common.OutOption = None,
    force: common.ForceOption = False,
    *,
    log_options: dict[str, Any],
) -> None:
    """What do my records say about my agents?"""
    form = common.output_form(as_json, as_latex)
    loaded = common.load_scenario(scenario, overrides, imports)
    guard = common.guard_for("fit", loaded, imports, force, log)
    guard.check(save, out)

    from inducement.api.fit import fit as run_fit

    result = run_fit(
        loaded,
        log,
        estimate=estimate or (),
        fix=fix or (),
        rule=rule,
        round_effects=round_effects,
        method=method,
        advice=True if advice is None and out else advice,
        **log_options,
    )
    logs.warn(result.errors.records.log.warnings, form != "report")
    if save:
        result.scenario.write(save, guard)
        common.say(f"Wrote the fitted scenario to {save}.")
    common.show(result, form, out, guard)
