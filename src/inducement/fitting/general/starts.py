"""The first searches, which bring a grid fit near its maximum from a start that may be far off."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from inducement.fitting.general.likelihood import Evaluated, GridLikelihood
from inducement.fitting.general.population import prior_windows
from inducement.fitting.general.search import Summit, climb, settled
from inducement.numerics.arrays import Array

ROUGH = 0.3
"""The gain in log-likelihood at which a search on coarse grids stops."""
_QUICK_PASS = 1e8
"""Nanoseconds, as they are counted, below which no grid need be coarse."""
_COST_FACTOR, _MOST_FACTORS = 2.5, 5
_CLEAR_GAIN = 0.05
"""In log-likelihood, for each agent."""
_FIRST_STEPS = 3
"""Of a myopic fit, before a discount is tried."""
_FIRST_DISCOUNTS = 0.9, 0.6, 0.3, 0.05
_RACE_STEPS, _MOST_RESTARTS = 2, 3
_APART = 0.2
"""Discounts that are closer than this share a pattern of play."""
_NO_CHANGE = 1e-4
"""In any agent's log-likelihood."""


def first_point(likelihood: GridLikelihood, start: Array) -> Array:
    """Find the agents' types with enough nodes, lay out grids, and give a likelier start.

    Each effort cost is scaled while that helps, since far out a bound on effort hides any slope.
    """
    own, likelihood.fineness = likelihood.coordinates, 0.5
    while likelihood.has_sparse_nodes(settled(likelihood, start, False)) and likelihood.add_nodes():
        pass
    lay_out_grids(likelihood, start)
    likelihood.fineness = 1.0 if likelihood.work < _QUICK_PASS else 0.5
    for i in (x for x in own.groups["asked"] if own.unknowns[x].name in own.request.effort_costs):
        best, clear = settled(likelihood, start, False), _CLEAR_GAIN * likelihood.agents
        for factor in (_COST_FACTOR, 1 / _COST_FACTOR):
            for power in range(1, 1 + _MOST_FACTORS):
                there = _tried(likelihood, start * factor ** (power * (np.arange(len(start)) == i)))
                if there is None or there.total < best.total - clear:
                    break
                best = there if there.total > best.total + clear else best
        start = best.point
    return start


def lay_out_grids(likelihood: GridLikelihood, point: Array) -> None:
    """Grids that were made far from here may hold the log's states, yet miss where they lead."""
    settled(likelihood, point, False)
    for model in likelihood.models:
        model.prepare(likelihood.game(point), anew=True)


def find_types_afresh(likelihood: GridLikelihood, point: Array) -> None:
    """Windows that followed another model may each be left on a lesser peak of the agent's type."""
    game, own = likelihood.game(point), likelihood.coordinates
    for model in likelihood.models:
        shape = own.shape(point, model.cohort.arm)
        model.move(prior_windows(game, model.cohort, shape, model.windows.counts))
    _tried(likelihood, point)
    lay_out_grids(likelihood, point)


def with_free_discount(
    likelihood: GridLikelihood, start: Array, varied: list[int]
) -> Summit | None:
    """The first fit with a discount; None if looking ahead changes nothing in the log.

    It starts from the likeliest of a few discounts, as each may have its own pattern of play.
    Meanwhile, a thread compiles what the test will need.
    """
    own, model = likelihood.coordinates, likelihood.models[0]
    with ThreadPoolExecutor(1) as pool:
        pool.submit(model.compiler(likelihood.agents_at(start, model, 1.0)))
        myopic = climb(likelihood, start, varied, ROUGH, most_steps=_FIRST_STEPS).here
        tried = [likelihood.at(own.with_discount(myopic.point, x)) for x in _FIRST_DISCOUNTS]
        changed = [x for x in tried if x and abs(x.by_agent - myopic.by_agent).max() > _NO_CHANGE]
        if not changed:
            return None
        # Strong gaming drags a myopic fit far from the truth, so the start may be the nearer.
        unfitted = _tried(likelihood, own.with_discount(start, _FIRST_DISCOUNTS[0]))
        starts = _likeliest([*changed, unfitted]), _likeliest([tried[0], unfitted])
        return _over_discounts(likelihood, [x.point for x in starts if x], [*varied, own.discount])


def _over_discounts(likelihood: GridLikelihood, starts: list[Array], varied: list[int]) -> Summit:
    """From whichever start leads after a few steps, then from any discount that beats the end.

    The other numbers have been fitted to myopic play, which flatters a low discount at first.
    """
    own, start = likelihood.coordinates, starts[0]
    if not np.array_equal(start, starts[-1]):
        legs = [climb(likelihood, x, varied, ROUGH, most_steps=_RACE_STEPS) for x in starts]
        start = max(legs, key=lambda each: each.here.total).point
    for _ in range(_MOST_RESTARTS):
        lay_out_grids(likelihood, start)
        summit = climb(likelihood, start, varied, ROUGH)
        others = (x for x in _FIRST_DISCOUNTS if abs(x - summit.point[own.discount]) > _APART)
        best = _likeliest([likelihood.at(own.with_discount(summit.point, x)) for x in others])
        if best is None or best.total < summit.here.total + 1:
            break
        start = best.point
    return summit


def _likeliest(points: list[Evaluated | None]) -> Evaluated | None:
    return max(filter(None, points), key=lambda each: each.total, default=None)


def _tried(likelihood: GridLikelihood, point: Array) -> Evaluated | None:
    """On windows that follow it. The grids stay, as new ones may need a new program."""
    there = likelihood.at(point)
    return likelihood.at(point) if there and likelihood.follow(there) else there
