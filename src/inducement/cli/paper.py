"""`inducement paper`."""

from inducement.cli import common


def paper(
    scenario: common.ScenarioArgument = "prototype",
    overrides: common.SetOption = None,
    as_json: common.JsonOption = False,
    out: common.OutOption = None,
) -> None:
    """Do the paper's results hold?"""
    loaded = common.load_scenario(scenario, overrides, None)

    from inducement.analysis.paper.run import check_paper

    result = check_paper(loaded)
    if out is not None:
        common.say("Drawing the figures...")
    common.show(result, as_json, out)
