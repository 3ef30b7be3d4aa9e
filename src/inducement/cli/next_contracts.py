"""`inducement next`."""

from pathlib import Path
from typing import Annotated

import typer

from inducement.cli import common
from inducement.cli import log_options as logs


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
    seed: Annotated[int, typer.Option(help="Fixes the draws of a random rule.")] = 0,
    columns: logs.ColumnOption = None,
    clock: logs.ClockOption = "shared",
    first_round: logs.FirstRoundOption = None,
    round_step: logs.RoundStepOption = None,
    date_format: logs.DateFormatOption = None,
    decimal: logs.DecimalOption = None,
    missing: logs.MissingOption = None,
    sheet: logs.SheetOption = None,
    encoding: logs.EncodingOption = "utf-8",
    overrides: common.SetOption = None,
    imports: common.ImportOption = None,
    as_json: common.JsonOption = False,
    out: common.OutOption = None,
) -> None:
    """What do I announce to each agent next?"""
    options = logs.log_options(locals())
    logs.refuse_to_replace(log, save)
    loaded = common.load_scenario(scenario, overrides, imports)

    from inducement.analysis.next.run import next_contracts as run_next
    from inducement.files.tables import write_table

    result = run_next(loaded, log, rule=rule, seed=seed, **options)
    logs.warn(result.records.log.warnings, as_json)
    if save:
        write_table(result.columns, save)
        common.say(f"Wrote the contracts to {save}.")
    common.show(result, as_json, out)
