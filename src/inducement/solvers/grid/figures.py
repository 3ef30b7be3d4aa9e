"""A match's figures and their errors, from its own play, the myopic one and the benchmark's."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np

from inducement.model.curves import Curves
from inducement.model.names import AGENT, PRINCIPAL
from inducement.model.tally import Tally
from inducement.numerics.arrays import Array
from inducement.numerics.quadrature import stratified_normals
from inducement.solvers.costs import Costs, costs_from
from inducement.solvers.grid.refinement import Play

_OF_RUNS, _OF_ROUNDS = 0.1, 0.05
"""A figure near zero is measured against these shares of its spread across runs, and in a round."""
_TYPE_DRAWS = 2**14


class Plays(NamedTuple):
    own: Play
    myopic: Play
    known: Play
    gain_column: int
    """That of the agent's cost at the match's own discount."""

    def costs(self) -> tuple[Costs, ...]:
        """At discount 1, then at each of the setting's further ones."""
        setting = self.own.setting
        known = self.known.levels[PRINCIPAL] * (np.arange(len(setting.mass)) == PRINCIPAL)

        def excess(play: Play) -> Tally:
            return Tally((play.levels - known) * setting.mass, None, setting.mass)

        count = len(setting.game.names.costs)
        return jax.tree.map(float, costs_from(known[:count], excess(self.own), excess(self.myopic)))

    def errors(self) -> tuple[Costs, ...]:
        setting, own = self.own.setting, self.own.errors
        count = len(setting.game.names.costs)
        regret = setting.mass[PRINCIPAL] * np.hypot(own, self.known.errors)[PRINCIPAL]
        outcomes, gains = tuple(own[AGENT + 1 : count]), self.gain_errors()
        each = [
            Costs(own[PRINCIPAL], own[AGENT], regret, x, outcomes)
            for x in gains[np.r_[AGENT, count : len(own)]]
        ]
        return jax.tree.map(float, tuple(each))

    def gain_errors(self) -> Array:
        """A planner can always copy myopic play, so any loss to it is error too."""
        own, myopic, column = self.own, self.myopic, self.gain_column
        errors = np.hypot(own.errors, myopic.errors) * (own is not myopic)
        errors[column] = max(errors[column], own.plans * (own.levels - myopic.levels)[column])
        return errors

    def quit_share(self) -> float | None:
        """The share of first types who expect a cost per round above the outside one."""
        rounds, game = self.own.rounds, self.own.setting.game
        if game.outside_cost is None:
            return None
        rng, count = np.random.default_rng(0), rounds.setting.world.shocks_at_start
        states = rounds.first_states(stratified_normals(rng, count, _TYPE_DRAWS).T)
        costs = self.own.values.by_type.at(states.T, AGENT) / game.horizon
        costs += self.own.levels[AGENT] - costs.mean()
        return float((costs > game.outside_cost + 1e-9 * abs(costs).max()).mean())

    def curves(self) -> Curves:
        """Means over the runs. Each cost's curve is shifted to agree with its more exact figure."""
        paths, shown = self.own.paths, slice(-len(self.own.setting.game.names.costs))
        shared = min(len(play.sums.corrected) for play in (self.own, self.known))
        own, known = (_levelled(play, shared)[:, PRINCIPAL] for play in (self.own, self.known))
        moments = paths.mean[:, shown], paths.variance[:, shown]
        return Curves(_levelled(self.own, None), own - known, *moments, paths.implausible)


def _levelled(play: Play, batches: int | None) -> Array:
    setting, costs = play.setting, play.sums.costs[:, :batches].mean(axis=1)
    count, scored = costs.shape[1], slice(setting.game.clock.history, None)
    means = (setting.weights[scored, :count] * costs[scored]).sum(axis=0) / setting.mass[:count]
    return costs + play.levels[:count] - means


def allowed_errors(matches: Sequence[Plays], tolerance: float) -> dict[Play, Array]:
    """The error that each play may have in each column, for every figure to meet the tolerance.

    An error is relative to the largest such figure among the matches. The principal's cost is
    measured from the known-type cost, so that a large fixed cost hides nothing. The regret and the
    gain are each a difference of two plays, which share the allowance.
    """
    costs = len(matches[0].own.setting.game.names.costs)
    spreads = [(_OF_RUNS * x.own.sums.plain.std(0), _OF_ROUNDS * x.own.variation) for x in matches]
    floor = np.max(spreads, axis=(0, 1))
    largest = np.max([abs(x.own.levels) for x in matches], axis=0)
    regrets = [abs(x.own.levels - x.known.levels)[PRINCIPAL] for x in matches]
    gain = max(abs(x.own.levels - x.myopic.levels)[x.gain_column] for x in matches)
    floor = np.maximum(floor, 1e-6 * largest)
    own = tolerance * np.maximum(largest, floor)
    own[PRINCIPAL], own[costs:] = tolerance * max(*regrets, floor[PRINCIPAL]) / 2**0.5, np.inf
    allowed: dict[Play, Array] = {}

    def limit(play: Play, column: int | slice, error: Array) -> None:
        errors = allowed.setdefault(play, np.full(len(own), np.inf))
        errors[column] = np.minimum(errors[column], error)

    for each in matches:
        limit(each.own, slice(None), own)
        limit(each.known, PRINCIPAL, own[PRINCIPAL])
        if each.own is not each.myopic:
            share = tolerance * max(gain, floor[each.gain_column]) / 2**0.5
            limit(each.own, each.gain_column, share)
            limit(each.myopic, each.gain_column, share)
    return allowed


def meets(plays: Plays, allowed: dict[Play, Array]) -> bool:
    """Whether each of a match's figures is within its allowance."""
    own, known, column = plays.own, plays.known, plays.gain_column
    limits = allowed[own].copy()
    limits[[PRINCIPAL, column]] *= 2**0.5
    errors = own.errors.copy()
    errors[PRINCIPAL] = np.hypot(errors, known.errors)[PRINCIPAL]
    if own is plays.myopic:
        limits[own.setting.summed == AGENT] = np.inf
    else:
        errors[column] = plays.gain_errors()[column]
    return bool((errors <= limits).all())
