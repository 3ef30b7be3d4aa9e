"""`inducement next`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from inducement.cli import common
from inducement.cli import log_options as logs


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
    seed: Annotated[int, typer.Option(help="Fixes the draws of a random rule.")] = 0,
    overrides: common.SetOption = None,
    imports: common.ImportOption = None,
    as_json: common.JsonOption = False,
    out: common.OutOption = None,
    *,
    log_options: dict[str, Any],
) -> None:
    """What do I announce to each agent next?"""
    logs.refuse_to_replace(log, save)
    loaded = common.load_scenario(scenario, overrides, imports)

    from inducement.analysis.next.run import next_contracts as run_next
    from inducement.files.tables import write_table

    result = run_next(loaded, log, rule=rule, seed=seed, **log_options)
    logs.warn(result.records.log.warnings, as_json)
    if save:
        write_table(result.columns, save)
        common.say(f"Wrote the contracts to {save}.")
    common.show(result, as_json, out)
