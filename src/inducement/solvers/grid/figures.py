"""A match's figures and their errors, from its own play, the myopic one and the benchmark's."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np

from inducement.model.curves import Curves
from inducement.model.names import AGENT, PRINCIPAL
from inducement.model.tally import Tally
from inducement.numerics.arrays import Array
from inducement.solvers.costs import Costs, costs_from
from inducement.solvers.grid.columns import REMAINS, WORKED
from inducement.solvers.grid.paths import among_present
from inducement.solvers.grid.refinement import Play
from inducement.solvers.interface import Presence

_OF_RUNS, _OF_ROUNDS = 0.1, 0.05
"""A figure near zero is measured against these shares of its spread across runs, and in a round."""


class Plays(NamedTuple):
    own: Play
    myopic: Play
    known: Play
    gain_column: int
    """That of the agent's cost at the match's own discount."""
    needs_burden: bool = False

    def is_infinite(self, column: int) -> bool:
        """Whether the burden in this column is, under the match's own play or the myopic one."""
        return bool((self.own.is_infinite | self.myopic.is_infinite)[column])

    @property
    def is_too_risky(self) -> bool:
        """Whether the gain, or a choice by type, rests on an infinite certainty equivalent."""
        return self.needs_burden and self.is_infinite(self.gain_column)

    def costs(self, discounts: Sequence[float]) -> tuple[Costs, ...]:
        """With the gain at each discount. One that rests on an infinite burden is `-inf`."""
        columns = self.own.setting.columns
        known = self.known.levels[PRINCIPAL] * (np.arange(columns.count) == PRINCIPAL)
        burdens = list(map(columns.for_burden, discounts))
        kept = np.r_[: columns.costs, burdens]

        def excess(play: Play) -> Tally:
            return Tally(((play.levels - known) * columns.mass)[kept], None, columns.mass[kept])

        each = costs_from(known[: columns.costs], excess(self.own), excess(self.myopic))[1:]
        lacks = (self.own is not self.myopic and self.is_infinite(x) for x in burdens)
        each = tuple(
            x._replace(agent_gain=-np.inf) if y else x for x, y in zip(each, lacks, strict=True)
        )
        return jax.tree.map(float, each)

    def errors(self, discounts: Sequence[float]) -> tuple[Costs, ...]:
        columns, own = self.own.setting.columns, self.own.errors
        regret = columns.mass[PRINCIPAL] * np.hypot(own, self.known.errors)[PRINCIPAL]
        outcomes = tuple(own[AGENT + 1 : columns.costs])
        gains = self.gain_errors()[list(map(columns.for_burden, discounts))]
        each = (Costs(own[PRINCIPAL], own[AGENT], regret, x, outcomes) for x in gains)
        return jax.tree.map(float, tuple(each))

    def gain_errors(self) -> Array:
        """A planner can always copy myopic play, so any loss to it is error too."""
        own, myopic, column = self.own, self.myopic, self.gain_column
        errors = np.hypot(own.errors, myopic.errors) * (own is not myopic)
        errors[column] = max(errors[column], own.plans * (own.levels - myopic.levels)[column])
        return errors

    def presence(self) -> Presence | None:
        if not self.own.setting.game.leaves_any_round:
            return None
        remains, worked = self.own.levels[[REMAINS, WORKED]].clip(0, 1).tolist()
        return Presence(1 - remains, worked, *self.own.errors[[REMAINS, WORKED]].tolist())

    def curves(self) -> Curves:
        """Means over the runs. Each cost's curve is shifted to agree with its more exact figure."""
        paths, shown = self.own.paths, slice(-self.own.setting.columns.costs)
        if not self.own.sums.present.all():
            paths = among_present(self.own.rounds, paths, self.own.sums.present)
        shared = min(len(play.sums.corrected) for play in (self.own, self.known))
        own, known = (_levelled(play, shared)[:, PRINCIPAL] for play in (self.own, self.known))
        moments = paths.mean[:, shown], paths.variance[:, shown]
        may_leave = self.own.setting.game.leaves_any_round
        present = self.own.sums.present.mean(axis=1) if may_leave else None
        return Curves(_levelled(self.own, None), own - known, *moments, paths.implausible, present)


def _levelled(play: Play, batches: int | None) -> Array:
    setting, costs = play.setting, play.sums.costs[:, :batches].mean(axis=1)
    count, scored = costs.shape[1], slice(setting.game.clock.history, None)
    weights = setting.columns.weights[scored, :count]
    means = (weights * costs[scored]).sum(axis=0) / weights.sum(axis=0)
    return costs + play.levels[:count] - means


def allowed_errors(matches: Sequence[Plays], tolerance: float, by_type: bool) -> dict[Play, Array]:
    """The error that each play may have in each column, for every figure to meet the tolerance.

    An error is relative to the largest such figure among the matches. The principal's cost is
    measured from the known-type cost, so that a large fixed cost hides nothing. The regret and the
    gain are each a difference of two plays, which share the allowance. With `by_type`, agents
    choose by their burdens, so those count as figures too.
    """
    columns = matches[0].own.setting.columns
    spreads = [(_OF_RUNS * x.own.sums.plain.std(0), _OF_ROUNDS * x.own.variation) for x in matches]
    floor = np.max(spreads, axis=(0, 1))
    largest = np.max([abs(x.own.levels) for x in matches], axis=0)
    regrets = [abs(x.own.levels - x.known.levels)[PRINCIPAL] for x in matches]
    gain = max(abs(x.own.levels - x.myopic.levels)[x.gain_column] for x in matches)
    floor = np.maximum(floor, 1e-6 * largest)
    own = tolerance * np.maximum(largest, floor)
    own[PRINCIPAL], burdens = tolerance * max(*regrets, floor[PRINCIPAL]) / 2**0.5, own.copy()
    own[columns.costs :] = np.inf
    if columns.game.leaves_any_round:
        own[[WORKED, REMAINS]] = tolerance * max(largest[WORKED], _OF_RUNS), tolerance
    allowed: dict[Play, Array] = {}

    def limit(play: Play, column: int | slice, error: Array) -> None:
        errors = allowed.setdefault(play, np.full(len(own), np.inf))
        errors[column] = np.minimum(errors[column], error)

    for each in matches:
        limit(each.own, slice(None), own)
        limit(each.known, PRINCIPAL, own[PRINCIPAL])
        if by_type:
            limit(each.own, each.gain_column, burdens[each.gain_column])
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
        others = own.setting.columns.spread(np.arange(own.setting.columns.costs) == AGENT) > 0
        others[column] = not plays.needs_burden or column == AGENT
        limits[others] = np.inf
    else:
        errors[column] = plays.gain_errors()[column]
    return bool((errors <= limits).all())
