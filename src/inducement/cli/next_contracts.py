"""`inducement next`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from inducement.cli import common
from inducement.cli import log_options as logs
from inducement.spec.errors import InducementError, InputError

if TYPE_CHECKING:
    from inducement.files.scenario import Scenario


@logs.reads_a_log
def next_contracts(
    scenario: common.ScenarioArgument,
    log: logs.LogArgument,
    rule: Annotated[
        str | None, typer.Option(metavar="NAME", help="Which of the scenario's rules to follow.")
    ] = None,
    save: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write the contracts as CSV, Excel, Parquet or Stata."),
    ] = None,
    condition: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=VALUE",
            help="A condition of the coming round: a number, yes, no, or last for each agent's "
            "latest.",
        ),
    ] = None,
    result: Annotated[
        list[str] | None,
        typer.Option(metavar="SIGNAL=VALUE", help="Add what each contract pays for this result."),
    ] = None,
    payments: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write what is owed for each of the log's rows."),
    ] = None,
    seed: Annotated[int, typer.Option(help="Fixes the draws of a random rule.")] = 0,
    accept: Annotated[
        list[str] | None,
        typer.Option(
            metavar="AGENT[@ROUND]", help="Take this record, or all of an agent's, as true."
        ),
    ] = None,
    accept_all: Annotated[
        bool, typer.Option("--accept-all", help="Take the whole log as true, units included.")
    ] = False,
    past_slope: Annotated[
        str | None,
        typer.Option(
            metavar="SLOPE",
            help="The slope under which the log was made: a number, a table, scenario or rule.",
        ),
    ] = None,
    past_slope_from: Annotated[
        list[str] | None,
        typer.Option(metavar="ROUND=SLOPE", help="A slope that applied from this round on."),
    ] = None,
    own_start: Annotated[
        bool,
        typer.Option(
            "--own-start",
            help="Start every agent's average of a raw signal from the agent's first reading.",
        ),
    ] = False,
    overrides: common.SetOption = None,
    imports: common.ImportOption = None,
    as_json: common.JsonOption = False,
    as_latex: common.LatexOption = False,
    out: common.OutOption = None,
    force: common.ForceOption = False,
    *,
    log_options: dict[str, Any],
) -> None:
    """What do I announce to each agent next?"""
    from inducement.files.tables import check_outputs, write_table

    form = common.output_form(as_json, as_latex)
    loaded = common.load_scenario(scenario, overrides, imports)
    guard = common.guard_for("next", loaded, imports, force, log)
    check_outputs(guard, save, out)
    check_outputs(guard, payments, None)
    if save and payments and save.resolve() == payments.resolve():
        raise InputError(f"--save and --payments both name {save}. Give each its own file.")
    slope = common.assignments([f"slope={past_slope}"] if past_slope else [], "--past-slope")

    from inducement.api.next_contracts import next_contracts as run_next

    found = run_next(
        loaded,
        log,
        rule=rule,
        conditions=common.assignments(condition, "--condition"),
        results=common.assignments(result, "--result"),
        seed=seed,
        accept=accept_all or accept or False,
        past_slope=slope.get("slope"),
        past_slope_from=common.assignments(past_slope_from, "--past-slope-from"),
        slope_is_new=bool(overrides) and _changes_slope(scenario, loaded),
        own_start=own_start,
        **log_options,
    )
    logs.warn(found.warnings + found.records.log.warnings, form != "report")
    if save:
        write_table(found.columns, save, guard)
        common.say(f"Wrote the contracts to {save}.")
    if payments:
        write_table(found.payment_columns, payments, guard)
        common.say(f"Wrote the payments to {payments}.")
    common.show(found, form, out, guard)


def _changes_slope(source: str, overridden: "Scenario") -> bool:
    """Whether --set has changed the slope. If so, the log may have been made under either."""
    from inducement.announcing.past_slopes import slopes_differ
    from inducement.files.scenario import load

    try:
        return slopes_differ(load(source).game.quadratic, overridden.game.quadratic)
    except InducementError:  # The file has no slope until --set completes it.
        return False
