"""The entry point of `paper`."""

from typing import Any

from inducement.cases.case import Source, case_of
from inducement.model.game import Game
from inducement.paper.commitment import LINEAR, MENU, Arrangement, arrangement_of
from inducement.paper.data import run_checks
from inducement.report.paper.result import PaperCheck
from inducement.spec.errors import InputError, located

_OFFERS = 3


def check_paper(
    scenario: Source = "prototype", *, with_designs: bool = False, **overrides: Any
) -> PaperCheck:
    """Recompute each result of the paper with the general solver, and compare.

    Args:
        scenario: The paper's game, with any β, prior, noise and horizon. Any other game raises
            `InputError`, which names the assumption that it breaks.
        with_designs: Also design a linear rule and a menu, to set beside their floors. This takes
            several times as long.
        **overrides: As for `load`, such as `beta=0.3`.

    Returns:
        Each claim, with the paper's value, the solver's, and a verdict; and what the principal
        pays with commitment, with a menu and without commitment.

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
        return PaperCheck.of(run_checks(case, _designed if with_designs else None))


def _designed(game: Game) -> list[Arrangement]:
    from inducement.api.design import design  # It takes a while to import.

    skipped: dict[str, Any] = dict.fromkeys(("plan", "stress", "tune", "floors"), False)
    found = design(game, "patient", menu=_OFFERS, **skipped).candidates
    kinds: dict[str, Any] = {LINEAR: "linear", MENU: "menu"}
    return [arrangement_of(x, found[y].score.rows[0]) for x, y in kinds.items() if y in found]
