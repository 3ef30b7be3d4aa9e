"""`inducement paper`."""

from inducement.cli import common


def paper(
    scenario: common.ScenarioArgument = "prototype",
    overrides: common.SetOption = None,
    as_json: common.JsonOption = False,
    out: common.OutOption = None,
    force: common.ForceOption = False,
) -> None:
    """Do the paper's results hold?"""
    loaded = common.load_scenario(scenario, overrides, None)
    guard = common.guard_for("paper", loaded, None, force)
    guard.check(folder=out)

    from inducement.api.paper import check_paper

    result = check_paper(loaded)
    if out is not None:
        common.say("Drawing the figures...")
    common.show(result, as_json, out, guard)
