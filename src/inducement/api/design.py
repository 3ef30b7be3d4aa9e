"""The entry point of `design`."""

from collections.abc import Callable

from inducement.cases.case import LineUp, Source, case_of
from inducement.designing.run import Against, DesignOptions, run_design
from inducement.report.design.progress import in_lines
from inducement.report.design.result import Design
from inducement.spec.checking import require_whole
from inducement.spec.errors import located


def design(
    scenario: Source = "prototype",
    against: Against = None,
    *,
    worst_case: bool = False,
    rules: LineUp = None,
    strategies: LineUp = None,
    tune: bool = True,
    floors: bool = True,
    max_steps: int = 2000,
    progress: Callable[[str], None] | None = None,
) -> Design:
    """Search for the linear rule that costs the principal least once the agent best-responds.

    Args:
        scenario: A scenario, a game, a file, or the name of a built-in example. The game must be
            quadratic.
        against: A strategy's name; several names, for a population split equally; or a mapping
            from names to shares. The default is the worst case over all the strategies.
        worst_case: Minimise the highest cost among the named strategies, not the mean.
        rules: Replaces the scenario's rules, with which the design is compared.
        strategies: Replaces the scenario's strategies, from which `against` picks.
        tune: Also find the best setting of each simple rule.
        floors: Also compute the two floors, where they hold.
        max_steps: The most steps that a search may take.
        progress: Called with a line of text now and then, such as `print`.

    Returns:
        The rule and its exact costs, beside those of the scenario's rules, the tuned rules and the
        floors.

    Example:
        >>> short = inducement.load("prototype", horizon=12)
        >>> best = inducement.design(short, "patient", tune=False, floors=False)
        >>> all(best.principal_cost < rival.score.principal_cost for rival in best.rivals)
        True
    """
    require_whole("max_steps", max_steps, 1, 10**7)
    case = case_of(scenario, rules, strategies)
    options = DesignOptions(against, worst_case, tune, floors, max_steps)
    with located(case.name):
        return Design.of(run_design(case, options, in_lines(progress or (lambda line: None))))
