"""`inducement sweep`."""

from pathlib import Path
from typing import Annotated

import typer

from inducement.cli import common
from inducement.files.result_names import SWEEP_CSV
from inducement.spec.errors import InputError, NoSolutionError
from inducement.spec.limits import DEFAULT_TOLERANCE


def sweep(
    scenario: common.ScenarioArgument = "prototype",
    vary: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=VALUES",
            help="A name that --set takes, and a list (1,2,5), a range (START:STOP:COUNT) or a "
            "log range (START:STOP:COUNT:log). Repeat it for a grid.",
        ),
    ] = None,
    overrides: common.SetOption = None,
    rules: common.RulesOption = None,
    strategies: common.StrategiesOption = None,
    given_type: common.TypeOption = None,
    method: common.MethodOption = "auto",
    tolerance: common.ToleranceOption = DEFAULT_TOLERANCE,
    runs: Annotated[int, typer.Option(help="How many agents a simulated row draws.")] = 10_000,
    seed: Annotated[int, typer.Option(help="Fixes those draws, alike at every point.")] = 0,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="Write results.parquet, figures and report.html here. A stopped sweep resumes.",
        ),
    ] = None,
    csv: Annotated[bool, typer.Option("--csv", help="Write results.csv as well.")] = False,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
    ] = None,
    threads: Annotated[int | None, typer.Option(help="The default is one for each core.")] = None,
    imports: common.ImportOption = None,
    as_json: common.JsonOption = False,
    as_latex: common.LatexOption = False,
    force: common.ForceOption = False,
) -> None:
    """How does the audit change with the parameters?"""
    form = common.output_form(as_json, as_latex)
    loaded = common.load_scenario(scenario, overrides, imports)
    varied = _varied(vary, list(common.assignments(overrides, "--set")))
    if csv and out is None:
        raise InputError("--csv needs somewhere to write the table. Add --out DIR.")
    table = out / SWEEP_CSV if csv and out else None
    guard = common.guard_for("sweep", loaded, imports, force)
    guard.check(table, out)

    from inducement.sweeping.grid import grid_of

    grid_of(loaded, varied)

    from inducement.api.sweep import sweep as run_sweep

    try:
        result = run_sweep(
            loaded,
            varied,
            rules=rules,
            strategies=strategies,
            given_type=common.assignments(given_type, "--type"),
            method=method,
            runs=runs,
            seed=seed,
            tolerance=tolerance,
            out=out,
            force=force,
            client=scheduler,
            threads=threads,
        )
    except KeyboardInterrupt:
        if out is not None:
            common.say("Stopped. Run the same command again to resume.")
        raise
    if table is not None:
        result.to_csv(table, force=force)
    if result.summary.failed == result.grid.size:
        reason = next(iter(result.summary.reasons))
        raise NoSolutionError(f"{loaded.name}: every point failed. At the first, {reason}")
    if out is not None:
        common.say("Drawing the figures...")
    common.show(result, form, out, guard)


def _varied(texts: list[str] | None, already_set: list[str]) -> dict[str, str]:
    from inducement.spec.documents import require_distinct

    if not texts:
        raise InputError("say what to vary, as in --vary beta=0.2:3:100.")
    varied = []
    for text in texts:
        name, _, values = (part.strip() for part in text.partition("="))
        if not (name and values):
            raise InputError(f"--vary {text}: write it as NAME=VALUES, as in beta=0.2:3:100.")
        varied.append((name, values))
    # Values are left out, since a setting may be varied within a table that --set gave.
    require_distinct([*((name, None) for name in already_set), *varied], "--vary")
    return dict(varied)
