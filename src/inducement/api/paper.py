"""The entry point of `paper`."""

from typing import Any

from inducement.cases.case import Source, case_of
from inducement.paper.data import run_checks
from inducement.report.paper.result import PaperCheck
from inducement.spec.errors import InputError, located


def check_paper(scenario: Source = "prototype", **overrides: Any) -> PaperCheck:
    """Recompute each result of the paper with the general solver, and compare.

    Args:
        scenario: The paper's game, with any β, prior, noise and horizon. Any other game raises
            `InputError`, which names the assumption that it breaks.
        **overrides: As for `load`, such as `beta=0.3`.

    Returns:
        Each claim, with the paper's value, the solver's, and a verdict.

    Example:
        >>> inducement.check_paper(beta=0.3).verdicts["Theorem 1"]
        'holds'
    """
    case = case_of(scenario)
    if overrides:
        if case.scenario is None:
            raise InputError("overrides need a scenario. Put these values in the game instead.")
        case = case_of(case.scenario.set(overrides))
    with located(case.name):
        return PaperCheck.of(run_checks(case))
