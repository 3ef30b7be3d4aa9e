"""`inducement audit`."""

from pathlib import Path
from typing import Annotated

import typer

from inducement.cli import common
from inducement.spec.errors import InputError
from inducement.spec.limits import DEFAULT_TOLERANCE


def audit(
    scenario: common.ScenarioArgument = "prototype",
    overrides: common.SetOption = None,
    rules: common.RulesOption = None,
    strategies: common.StrategiesOption = None,
    given_type: common.TypeOption = None,
    method: common.MethodOption = "auto",
    tolerance: common.ToleranceOption = DEFAULT_TOLERANCE,
    runs: Annotated[int, typer.Option(help="How many agents a simulated row draws.")] = 10_000,
    seed: Annotated[int, typer.Option(help="Fixes those draws, and any search.")] = 0,
    paths: Annotated[
        int, typer.Option(help="How many simulated runs --out writes in full to paths.csv.")
    ] = 0,
    log: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write one pairing's simulated runs as a log for `fit`."),
    ] = None,
    threads: Annotated[int | None, typer.Option(help="The default is one for each core.")] = None,
    imports: common.ImportOption = None,
    as_json: common.JsonOption = False,
    as_latex: common.LatexOption = False,
    out: common.OutOption = None,
    force: common.ForceOption = False,
) -> None:
    """What does each rule cost against each kind of agent?"""
    from inducement.files.tables import check_outputs, write_table

    form = common.output_form(as_json, as_latex)
    loaded = common.load_scenario(scenario, overrides, imports)
    if paths and not (out or log):
        raise InputError("--paths needs somewhere to write them. Add --out DIR.")
    checked = loaded.checked.spec
    if (
        log
        and len(rules or checked.principal.rules) * len(strategies or checked.agent.strategies) > 1
    ):
        raise InputError("--log records one pairing. Choose it with --rule and --strategy.")
    guard = common.guard_for("audit", loaded, imports, force)
    check_outputs(guard, log, out)

    from inducement.api.audit import audit as run_audit

    result = run_audit(
        loaded,
        rules=rules,
        strategies=strategies,
        given_type=common.assignments(given_type, "--type"),
        method=method,
        runs=runs,
        seed=seed,
        tolerance=tolerance,
        paths=paths or (runs if log else 0),
        curves=out is not None,
        threads=threads,
    )
    if log:
        write_table(result.log_columns(), log, guard)
        common.say(f"Wrote the log to {log}.")
    common.show(result, form, out, guard)
