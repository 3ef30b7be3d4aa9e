"""`inducement solve`."""

from inducement.cli import common
from inducement.spec.keep import parse_keep


def solve(
    scenario: common.ScenarioArgument = "prototype",
    overrides: common.SetOption = None,
    given_type: common.TypeOption = None,
    keep: common.KeepOption = None,
    imports: common.ImportOption = None,
    as_json: common.JsonOption = False,
    as_latex: common.LatexOption = False,
    out: common.OutOption = None,
    force: common.ForceOption = False,
) -> None:
    """What is the best one-round contract, and the information rent?"""
    form = common.output_form(as_json, as_latex)
    loaded = common.load_scenario(scenario, overrides, imports)
    known_type = common.assignments(given_type, "--type")
    share = parse_keep(keep)
    guard = common.guard_for("solve", loaded, imports, force)
    guard.check(folder=out)

    from inducement.api.solve import solve as run_solve

    common.show(run_solve(loaded, given_type=known_type, keep=share), form, out, guard)
