"""The rules that a design searches: a base rule, with adjustments that are free in every round."""

from typing import NamedTuple

import jax
import numpy as np

from inducement.designing.linear.goal import Goal
from inducement.designing.linear.knots import KnotSpacing, ramps_from
from inducement.model.quadratic.linear import LinearRule, Step
from inducement.model.quadratic.stage import Stage
from inducement.numerics.arrays import Array, Tree, above, beside, pytree, static
from inducement.numerics.small import clean_matmul, matmul

_KNOTS = KnotSpacing(every_round=24, ratio=1.8, counts=(9, 16), spare=1)


class Adjustments(NamedTuple):
    """One round's adjustments, in units of each variable's spread. Zero changes nothing."""

    offset: Array
    """`[actions, 1 + types + averages]`."""
    slope: Array
    """`[actions, signals]`, with no columns if the slope is kept."""
    weights: Array
    """`[averages, signals]`: what each average takes in from each signal."""
    pace: Array
    """`[averages]`: the log-odds of the share of each average that this round replaces."""


@pytree
class AdjustedRule(LinearRule):
    """The memory is the base rule's, then running averages m of the surprises in the signals.

    With z the base's estimate less the type's mean, and each variable in units of its spread:

        offset = base's offset + adjustments.offset·(1, z, m)
        slope  = base's slope + adjustments.slope
        m'     = (1 − p)·m + p·adjustments.weights·(y − the mean type's y),  p = sigmoid(pace)
    """

    base: LinearRule
    spread: Array
    family_offset: Array
    measurement: Array
    kept_stage: Stage | None
    """The stage, if the scenario fixes the slope."""
    averages: int = static()

    def constant_stage(self) -> Stage | None:
        return self.kept_stage

    def mode_transition(self) -> Array:
        return self.base.mode_transition()

    def exploration(self) -> Array | None:
        return self.base.exploration()

    def step(self, t: Array, entry: Tree, mode: Array) -> Step:
        at, (own, adjustments) = self.game.positions, entry
        base, inherited = self.base.step(t, own, mode), 1 + len(self.base.first_memory)
        known = inherited + self.averages
        columns = np.eye(known + len(self.game.names.signals))
        one, averages, signal = columns[:1], columns[inherited:known], columns[known:]
        types, actions, signals = (
            self.spread[each, None] for each in (at.types, at.principal_actions, at.signals)
        )

        def widened(matrix: Array) -> Array:
            return beside(matrix, np.zeros((len(matrix), len(columns) - inherited)))

        mean, estimate = self.game.mean_type(t)[:, None] * one, widened(base.estimate)
        added = actions * matmul(
            adjustments.offset, above(one, (estimate - mean) / types, averages)
        )
        offset, slope = widened(base.offset) + added, base.slope
        if self.kept_stage is None:
            # A steeper contract turns about the usual signal, so that mean pay stays much the same.
            usual = above(one, mean, matmul(self.family_offset, above(one, mean)))
            steeper = actions * adjustments.slope / signals.T
            turn = matmul(steeper, self.measurement, usual)
            announced, slope = offset - turn, slope + steeper
        else:
            announced = offset
        surprise = (signal - matmul(self.measurement, above(one, mean, offset))) / signals
        pace = jax.nn.sigmoid(adjustments.pace)[:, None]
        averaged = (1 - pace) * averages + pace * matmul(adjustments.weights, surprise)
        # The base sees the signal that its own offset would have drawn from a myopic agent.
        cleaned = signal - matmul(self.measurement[:, at.types.stop :], added)
        remembered = widened(base.update[:, :inherited]) + matmul(
            base.update[:, inherited:], cleaned
        )
        noise = base.noise
        if noise is not None:
            noise = above(noise, np.zeros((self.averages, noise.shape[1])))
        update = above(remembered, averaged)
        return Step(announced[:, :known], slope, estimate[:, :known], update, noise)


class RuleSpace:
    """Maps a vector of unknowns to adjustments that are linear in time between knots."""

    def __init__(self, base: LinearRule, goal: Goal, breaks: list[int]) -> None:
        game, names = base.game, base.game.names
        rounds, history = game.clock.rounds, game.clock.history
        actions, types, signals = len(names.principal_actions), len(names.types), len(names.signals)
        # A second set of averages helps a little, and is worth its time only for one signal.
        sets = 2 if signals == 1 else 1
        averages = sets * signals
        self.shapes = Adjustments(
            (actions, 1 + types + averages),
            (actions, 0 if goal.keeps_slope else signals),
            (averages, signals),
            (averages,),
        )
        ramps, shares = ramps_from(game, 0, [history, *breaks], _KNOTS)
        self.covered, times = np.sqrt(shares), np.arange(rounds)
        self.basis = ramps / self.covered
        self.is_scored = times >= history
        self.size = len(shares) * sum(int(np.prod(shape)) for shape in self.shapes)
        # One set starts as the plain mean of all signals, and the other forgets sooner.
        memories = np.repeat([times + 0.1, 0.5 * times**0.8 + 0.1][:sets], signals, axis=0)
        if history and goal.plain_pay.any():  # Nobody can game an average of history alone.
            memories[:signals, history:] = 1e5
        self.first_pace, self.first_weights = (
            -np.log(memories.T),
            np.tile(np.eye(signals), (sets, 1)),
        )
        family = game.family
        self.unadjusted = AdjustedRule(
            game,
            np.concatenate([base.first_memory, np.zeros(averages)]),
            None,
            base,
            goal.scales.spread,
            family.offset,
            family.measurement,
            base.constant_stage() if goal.keeps_slope else None,
            averages,
        )
        self.bounds = self._rising(goal.plain_pay) if goal.plain_pay.any() else None
        """`[unknowns + 1, 2]`. The last row is for the search's own unknown."""

    def _rising(self, actions: Array) -> Array:
        """Bounds under which these actions' targets never fall as any past signal rises.

        Each average takes in its own signal alone. It, and the base's estimate, may move an offset
        only in the direction in which the contract for an estimate would move.
        """
        game, by_type = self.unadjusted.game, self.unadjusted.family_offset[:, 1:]
        by_signal = clean_matmul(by_type, game.reading.matrix)
        sets = self.unadjusted.averages // by_signal.shape[1]
        signs = actions[:, None] * np.sign(
            beside(0 * actions[:, None], by_type, *[by_signal] * sets)
        )
        flat = self._flat_offset()
        ends = []
        for side in (-1, 1):
            free = Adjustments(*(np.full(shape, side * np.inf) for shape in self.shapes))
            offset = np.where(signs == -side, flat, free.offset)
            ends.append(
                self._in_every_round(
                    free._replace(offset=offset, weights=np.zeros(self.shapes.weights))
                )
            )
        return above(np.column_stack(ends), np.array([[-np.inf, np.inf]]))

    def adjustments(self, point: Array) -> Adjustments:
        """The adjustments of every round: `basis·point`, with `basis` as `[rounds, knots]`."""
        flat = self.basis @ point.reshape(self.basis.shape[1], -1)
        sizes = [int(np.prod(shape)) for shape in self.shapes]
        parts = np.split(flat, np.cumsum(sizes)[:-1].tolist(), axis=1)
        free = self._scored_only(
            Adjustments(
                *(p.reshape(len(flat), *s) for p, s in zip(parts, self.shapes, strict=True))
            )
        )
        return free._replace(
            weights=free.weights + self.first_weights, pace=free.pace + self.first_pace
        )

    def pulled_back(self, gradient: Adjustments) -> Array:
        """A gradient in the adjustments, as one in the unknowns."""
        parts = [part.reshape(len(part), part[0].size) for part in self._scored_only(gradient)]
        return (self.basis.T @ np.hstack(parts)).ravel()

    def _scored_only(self, adjustments: Adjustments) -> Adjustments:
        """The contracts of history have already been offered."""
        scored = self.is_scored[:, None, None]
        return adjustments._replace(
            offset=adjustments.offset * scored, slope=adjustments.slope * scored
        )

    def without_learning(self) -> Array:
        """The point whose offset ignores the base's estimate, so that no gain is unbounded."""
        nothing = Adjustments(*map(np.zeros, self.shapes))
        return self._in_every_round(nothing._replace(offset=self._flat_offset()))

    def _flat_offset(self) -> Array:
        at, spread = self.unadjusted.game.positions, self.unadjusted.spread
        offset = np.zeros(self.shapes.offset)
        response = self.unadjusted.family_offset[:, 1:] * spread[at.types]
        offset[:, at.types] = -response / spread[at.principal_actions, None]
        return offset

    def _in_every_round(self, adjustments: Adjustments) -> Array:
        return np.outer(
            self.covered, np.concatenate([part.ravel() for part in adjustments])
        ).ravel()
