"""The entry point of `solve`."""

from collections.abc import Mapping

from inducement.cases.case import Source, case_of
from inducement.report.solve.result import Solution
from inducement.solving.data import run_solve
from inducement.spec.errors import located
from inducement.spec.keep import parse_keep


def solve(
    scenario: Source = "prototype",
    *,
    given_type: Mapping[str, float] | None = None,
    keep: float | str | None = None,
) -> Solution:
    """The best one-round contracts of a quadratic game, and the information rent.

    Args:
        scenario: A scenario, a game, a file, or the name of a built-in example.
        given_type: The type for Başar's contract and for `Solution.at_type`. A type left out takes
            its mean given the others. All other results are means over the prior.
        keep: The share of types who must prefer the best fixed contract to the agent's outside
            cost, or "average" for agents who sign before they know their type. The default is
            0.95, unless the principal has an outside cost too: those who stay out are then priced.

    Returns:
        Each contract and its costs. Whatever does not exist in this game is None, with the reason
        in `Solution.missing`.

    Example:
        >>> solution = inducement.solve("prototype")
        >>> solution.best_fixed.contract
        {'u': '0.2176 + 0.0581*y'}
        >>> round(solution.information_rent, 4)
        0.3846
    """
    share = parse_keep(keep)
    case = case_of(scenario, given_type=given_type)
    with located(case.name):
        return Solution.of(run_solve(case, share))
