"""Repeating value iteration while it helps, and keeping the pass that does best."""

import itertools
from collections.abc import Callable

import jax
import numpy as np

from inducement.model.round_burden import round_burden
from inducement.numerics.arrays import Array
from inducement.numerics.machine import one_blas_thread, require_memory
from inducement.solvers.search.planning.iteration import ValueIteration, planned_rounds
from inducement.solvers.search.planning.planner import LearnedAgent, RoundPlan
from inducement.solvers.search.planning.reach import reach_for
from inducement.solvers.search.planning.rehearsal import Rehearsal
from inducement.solvers.search.planning.survey import SHORT_GAME, Survey
from inducement.solvers.search.scoring import assured, burdens, needs_levels
from inducement.spec.errors import UnboundedGainError

_BOLDNESS = (1.0, 0.5, 0.3, 0.6, 0.3, 0.3, 0.3, 0.3)
"""For each pass, the size of most pushes as a share of the reach."""
_USUAL_PASSES = 5
_SMALL_STEP = 0.01
"""A pass that adds less than this share to the gain is the last."""
_SURGE, _RUNAWAY = 2, 7
"""A gain has no bound if this many passes multiply it by so much, while the reach grows a
millionfold and still holds the agent back."""


def plan(survey: Survey, progress: Callable[[str], None]) -> LearnedAgent | None:
    """The best planner found, or None if none beats myopic play.

    Raises `UnboundedGainError` if the agent's gain grows without end.
    """
    import scipy.linalg  # noqa: F401 (the limit on threads reaches only a BLAS that is loaded)

    rehearsal = survey.rehearsal
    needed = 2 * rehearsal.bytes_per_round * len(planned_rounds(rehearsal.game))
    require_memory(needed, "this search", "Shorten the horizon, or the rule's memory.")
    with one_blas_thread():
        plans = _best_plans(survey, progress)
    return _planner(rehearsal, plans) if plans else None


def _best_plans(survey: Survey, progress: Callable[[str], None]) -> list[RoundPlan] | None:
    """Every pass is scored on the same runs, which none learns from."""
    rehearsal, random = survey.rehearsal, np.random.default_rng([survey.seed, 1])
    iteration = ValueIteration(rehearsal, reach_for(survey, random), random)
    best, best_gain, small_steps, surges = None, 0.0, 0, 0
    is_short = rehearsal.game.clock.rounds <= SHORT_GAME
    myopic = (
        _costs(survey, rehearsal.myopic_plans) if needs_levels(rehearsal.game) else survey.costs
    )
    for count, boldness in enumerate(_BOLDNESS, 1):
        progress(f"pass {count}")
        iteration.improve(boldness)
        gain = float(assured(myopic - _costs(survey, iteration.plans)))
        slack = _SMALL_STEP * best_gain + 1e-4 * survey.stake
        has_failed = gain < best_gain - 5 * slack
        small_steps += not has_failed and gain <= best_gain + slack
        is_held = (iteration.is_cramped & np.isinf(iteration.highest - iteration.lowest)).any()
        surges += is_held and gain > _SURGE * best_gain
        if surges == _RUNAWAY:
            raise UnboundedGainError("the agent's gain grew without end as the search went on.")
        if gain > best_gain:
            best, best_gain = iteration.plans, gain
        if has_failed:
            iteration.retreat()
        is_spent = count >= _USUAL_PASSES and not is_short
        if count > 1 and (small_steps > is_short or is_spent) and not iteration.is_cramped.any():
            break
    return best


def _costs(survey: Survey, plans: list[RoundPlan]) -> Array:
    """By run. A rehearsal adds up rounds one by one, so risk and leaving need the simulator."""
    rehearsal, seed = survey.rehearsal, survey.seed
    if not needs_levels(game := rehearsal.game):
        return rehearsal.costs(plans, seed)[1]
    return burdens(
        game, rehearsal.principal, [_planner(rehearsal, plans)], rehearsal.discount, seed
    )[0]


def _planner(rehearsal: Rehearsal, plans: list[RoundPlan]) -> LearnedAgent:
    """Tables are padded, so that the planners of most horizons share one program."""
    distinct = list({id(each): each for each in plans}.values())
    places = {id(each): i for i, each in enumerate(distinct)}
    slots = np.zeros(rehearsal.game.clock.capacity, np.int32)
    slots[: len(plans)] = [places[id(each)] for each in plans]
    distinct += itertools.repeat(rehearsal.myopic, -len(distinct) % 128)
    table = jax.tree.map(lambda *leaves: np.stack(leaves), *distinct)
    return LearnedAgent(
        rehearsal.search, table, slots, round_burden(rehearsal.game, rehearsal.principal)
    )
