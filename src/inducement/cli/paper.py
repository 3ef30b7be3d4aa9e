"""`inducement paper`."""

from typing import Annotated

import typer

from inducement.cli import common


def paper(
    scenario: common.ScenarioArgument = "prototype",
    overrides: common.SetOption = None,
    with_designs: Annotated[
        bool,
        typer.Option("--with-designs", help="Also design a linear rule and a menu. It is slower."),
    ] = False,
    as_json: common.JsonOption = False,
    as_latex: common.LatexOption = False,
    out: common.OutOption = None,
    force: common.ForceOption = False,
) -> None:
    """Do the paper's results hold?"""
    form = common.output_form(as_json, as_latex)
    loaded = common.load_scenario(scenario, overrides, None)
    guard = common.guard_for("paper", loaded, None, force)
    guard.check(folder=out)

    from inducement.api.paper import check_paper

    result = check_paper(loaded, with_designs=with_designs)
    if out is not None:
        common.say("Drawing the figures...")
    common.show(result, form, out, guard)
