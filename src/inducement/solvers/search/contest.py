"""Which of the two searches to run against a rule, and whose agent to keep."""

from collections.abc import Callable, Iterator

import numpy as np

from inducement.model.game import Game
from inducement.model.myopic import myopic_agent
from inducement.model.players import Agent, Principal, RuleFunctions
from inducement.solvers.grid.size import memory_of
from inducement.solvers.search.feedback.myopic_plays import (
    closed_form_manipulator,
    searching_manipulator,
)
from inducement.solvers.search.feedback.tuning import tuned
from inducement.solvers.search.planning.passes import plan
from inducement.solvers.search.planning.survey import survey_of
from inducement.solvers.search.scoring import burdens
from inducement.spec import limits
from inducement.spec.errors import InputError

_LONG_HORIZON = 32
"""Value iteration takes time in proportion to the horizon, and a feedback does not."""


def search(
    game: Game, principal: Principal, discount: float, seed: int, progress: Callable[[str], None]
) -> Agent:
    """The best agent found. Raises `UnboundedGainError` if the gain grows without end."""
    if game.clock.rounds > limits.SEARCHED_ROUNDS:
        raise InputError(
            f"a search for manipulations covers at most {limits.SEARCHED_ROUNDS:,} rounds, not "
            f"{game.clock.rounds:,}. Shorten the horizon, or leave out this strategy."
        )
    found = []
    if discount > 0 and game.horizon > 1:
        with np.errstate(all="ignore"):  # A wild candidate just loses.
            found = list(filter(None, _candidates(game, principal, discount, seed, progress)))
    if len(found) > 1:
        costs = burdens(game, principal, found, discount, seed).mean(axis=1)
        return found[int(np.nan_to_num(costs, nan=np.inf).argmin())]
    return found[0] if found else myopic_agent(game, principal)


def _candidates(
    game: Game, principal: Principal, discount: float, seed: int, progress: Callable[[str], None]
) -> Iterator[Agent | None]:
    """Each search's agent, or None where it found nothing better than myopic play.

    A feedback does better against a rule whose state is too erratic to regress on, as a bandit's
    is. Nothing is known of a user's own rule, so it meets both searches.
    """
    may_be_erratic = not (principal.has_plain_memory or principal.is_linear)
    is_closed_form = game.has_quadratic_form and not game.bounds
    is_enough = is_closed_form and _feedback_is_enough(game, principal)
    if is_enough or (is_closed_form and may_be_erratic):
        agent = closed_form_manipulator(game, principal)
        yield tuned(agent, game, principal, discount, seed, is_closed_form=True)
    if is_enough:
        return
    survey = survey_of(game, principal, discount, seed)
    if not np.isfinite(survey.costs).all():  # Scoring myopic play will name the cause.
        return
    yield plan(survey, progress)
    if may_be_erratic and not is_closed_form:
        progress("tuning a feedback")
        yield tuned(searching_manipulator(survey), game, principal, discount, seed)


def _feedback_is_enough(game: Game, principal: Principal) -> bool:
    """Whether, in a quadratic game, value iteration would add too little for the time it takes."""
    if game.leaves_any_round:
        return False
    if principal.is_linear:
        return True
    if not principal.has_plain_memory:
        return not isinstance(principal, RuleFunctions)
    is_long = game.horizon > _LONG_HORIZON
    return is_long and bool(principal.is_smooth) and not memory_of(game, principal).switches
