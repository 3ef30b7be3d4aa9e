"""The entry point of `design`."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from inducement.cases.case import LineUp, Source, case_of
from inducement.designing.requests import Against, brief_for
from inducement.designing.run import MENU_KINDS, DesignOptions, run_design, usual_strategies
from inducement.report.design.progress import in_lines
from inducement.report.design.result import Design
from inducement.solvers.choice import require_options
from inducement.solvers.interface import Accuracy
from inducement.spec import limits
from inducement.spec.checking import require_known, require_whole
from inducement.spec.errors import InputError, located


def design(
    scenario: Source = "prototype",
    against: Against = None,
    *,
    worst_case: bool = False,
    vary: str | Sequence[str] | Mapping[str, Any] | None = None,
    keep: float | str | None = None,
    require: str | Sequence[str] = (),
    uncertain: Mapping[str, Any] | None = None,
    menu: int | None = None,
    menu_of: str | None = None,
    rules: LineUp = None,
    strategies: LineUp = None,
    plan: bool = True,
    linear: bool = True,
    stress: bool = True,
    tune: bool = True,
    floors: bool = True,
    max_steps: int = 2000,
    tolerance: float = limits.DEFAULT_TOLERANCE,
    progress: Callable[[str], None] | None = None,
) -> Design:
    """Recommend the simplest scheme that costs the principal nearly least, once agents respond.

    The candidates are today's rules; a plan, which is the scenario's own scheme with better
    numbers; and, in a quadratic game, a linear rule that is free in every round.

    Args:
        scenario: A scenario, a game, a file, or the name of a built-in example.
        against: A strategy's name; several names, for a population split equally; or a mapping
            from names to shares. The default is the worst case over all the strategies.
        worst_case: Minimise the highest cost among the named strategies and the uncertain numbers,
            not the mean.
        vary: The numbers that a plan may change, or a mapping from them to `(low, high)` or None.
            The default is each parameter that only the contract uses, and each rule's settings.
        keep: The share of agents who must take part, or "average" if they sign before they know
            their type. The default is 0.95, unless the principal's outside cost prices leavers.
        require: Bounds on outcomes, such as "paid <= 60".
        uncertain: A `(low, high)` for each number that is not known. It replaces the scenario's.
        menu: Also design a menu of up to this many offers.
        menu_of: "plans", the default if the scenario states a contract; or linear "rules".
        rules: Replaces the scenario's rules, which are today's.
        strategies: Replaces the scenario's strategies, from which `against` picks.
        plan: Design a plan.
        linear: Design a linear rule, if the game allows one.
        stress: Move each number, to see where the recommendation stops beating today's rule.
        tune: With the linear rule, also find the best setting of each simple rule.
        floors: With the linear rule, also compute the two floors, where they hold.
        max_steps: The most steps that a search for a linear rule may take.
        tolerance: The relative error to which a grid is refined for the figures that are reported.
        progress: Called with a line of text now and then, such as `print`.

    Returns:
        The recommendation, beside each other candidate and its costs.

    Example:
        >>> best = inducement.design("sales-quota", "patient", rules="slow", linear=False)
        >>> best.recommended.kind, best.plan.rule, best.plan.score.quit_share <= 0.05
        ('plan', 'slow', True)
    """
    require_whole("max_steps", max_steps, 1, 10**7)
    require_whole("menu", 1 if menu is None else menu, 1, limits.OFFERS)
    if menu_of is not None:
        require_known("menu_of", [menu_of], MENU_KINDS, "a kind of offer")
        if menu is None:
            raise InputError("menu_of: give the number of offers too, as in --menu 3.")
    require_options(accuracy := Accuracy(tolerance=tolerance))
    case = case_of(scenario, rules, strategies)
    options = DesignOptions(
        vary, plan, linear, menu, menu_of, stress, tune, floors, max_steps, accuracy
    )
    with located(case.name):
        brief = brief_for(
            case,
            against,
            usual=usual_strategies(case) if against is None else (),
            worst_case=worst_case,
            keep=keep,
            require=require,
            uncertain=uncertain,
        )
        return Design.of(run_design(brief, options, in_lines(progress or (lambda line: None))))
