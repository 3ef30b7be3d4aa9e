"""The offers that a menu is made of. Each is a shared base rule, with terms of its own added."""

import dataclasses

import numpy as np

from inducement.designing.linear.explanation import by_round
from inducement.designing.linear.knots import KnotSpacing, ramps_from
from inducement.designing.menus.passes import ByDraw
from inducement.model.quadratic.game import QuadraticGame
from inducement.numerics.arrays import Array, with_one
from inducement.rules.tabulated import RuleTable

_KNOTS = KnotSpacing(every_round=12, ratio=2.5, counts=(4, 9))

Schedule = dict[str, Array]
"""By field of `Step`: `[rounds, 1, rows, columns]`."""


def averaging_rule(game: QuadraticGame, *, forgets: bool) -> RuleTable:
    """The mean type's contract, with a memory that it does not use yet.

    That is a mean of each signal's surprises so far. If it `forgets`, recent ones count for more.
    """
    family, clock, signals = game.family, game.clock, len(game.names.signals)
    times = np.arange(clock.rounds)
    mean = np.array([with_one(game.mean_type(t)) for t in times])
    offset = mean @ family.offset.T
    usual = np.hstack([mean, offset]) @ family.measurement.T
    pace = 1 / (1 + (0.5 * times**0.8 if forgets else times))
    listen, constant = pace[:, None, None] * np.eye(signals), np.eye(1, 1 + signals)
    matrices = {
        "offset": offset[..., None] * constant,
        "slope": family.slope[None],
        "estimate": mean[:, 1:, None] * constant,
        "update": np.dstack([-listen @ usual[..., None], np.eye(signals) - listen, listen]),
    }
    matrices = {name: each[:, None] for name, each in matrices.items()}
    return RuleTable(
        game.names, game.horizon, clock.history, np.zeros(signals), np.ones((1, 1)), matrices
    )


class OfferSpace:
    """Maps unknowns to the offers' matrices, which are affine in them.

    In a scored round, with the memory r and each variable in units of its spread, an offer pays

        u = its base's contract + level + feedback·(r − usual r) + steeper·(y − usual y)

    The three terms are linear in time between knots. The last is left out if the scenario fixes the
    slope. What is usual is the mean under that base, for the type at the offer's centre.

    Args:
        game: The game.
        bases: A rule for each offer. They have one mode, and differ only in offset and slope.
        played: x and the memory under each base, on (1, z − that offer's centre).
        spread: The typical size of each entry of x.
        breaks: Rounds at which the agent's play changes.
    """

    def __init__(
        self,
        game: QuadraticGame,
        bases: list[RuleTable],
        played: ByDraw,
        spread: Array,
        breaks: list[int],
    ) -> None:
        at, clock, memory = game.positions, game.clock, len(bases[0].first_memory)
        self.bases, self.starts = bases, [own_terms(base, game) for base in bases]
        # The contracts of history have already been offered.
        ramps, shares = ramps_from(game, clock.history, breaks, _KNOTS)
        self.basis = ramps / np.sqrt(shares / len(bases))
        signals = range(at.signals.stop)[at.signals] if game.stated_slope is None else range(0)
        inputs = [*(at.signals.stop + np.arange(memory)), *signals]
        mean = played.mean[:, :, inputs]
        variance = played.variance[:, :, inputs] + (mean[..., 1:] ** 2).sum(axis=-1)
        sds = np.sqrt(np.maximum(variance.mean(axis=0), 0))
        scale = 1 / np.where(sds > 1e-9 * sds.max(axis=0), sds, np.inf)
        self.features = np.zeros((*mean.shape[:2], 1 + len(inputs), 1 + len(inputs)))
        """`[offers, rounds]`: from (1, r, y) to 1 and the centred and scaled inputs."""
        self.features[..., 0, 0] = 1
        self.features[..., 1:, 0] = -scale * mean[..., 0]
        self.features[..., 1:, 1:] = scale[..., None] * np.eye(len(inputs))
        self.units = spread[at.principal_actions, None]
        self.shape = len(bases), len(shares), len(self.units) * (1 + len(inputs))

    def schedules(self, point: Array) -> list[Schedule]:
        """Each offer's matrices in every round."""
        terms = self.basis @ point.reshape(self.shape)
        terms = self.units * terms.reshape(*terms.shape[:2], len(self.units), -1) @ self.features
        parts = np.split(terms[:, :, None], [self.starts[0]["offset"].shape[-1]], axis=-1)
        return [
            {name: start[name] + part[k] for name, part in zip(start, parts, strict=False)}
            for k, start in enumerate(self.starts)
        ]

    def pulled_back(self, gradients: list[Schedule]) -> Array:
        """A gradient in the schedules, as one in the unknowns."""
        terms = np.array([np.concatenate(list(each.values()), -1)[:, 0] for each in gradients])
        terms = self.units * terms @ self.features.mT
        return (self.basis.T @ terms.reshape(*terms.shape[:2], -1)).ravel()

    def tables(self, point: Array) -> list[RuleTable]:
        """Each offer as plain numbers."""
        return [
            dataclasses.replace(base, matrices=base.matrices | each, exploration=None)
            for base, each in zip(self.bases, self.schedules(point), strict=True)
        ]


def own_terms(table: RuleTable, game: QuadraticGame) -> Schedule:
    """The matrices in which offers may differ."""
    return _by_round(table, ["offset", "slope"] if game.stated_slope is None else ["offset"], game)


def shared_terms(table: RuleTable, game: QuadraticGame) -> Schedule:
    """The matrices of the memory and the estimate."""
    return _by_round(table, [x for x in table.matrices if x not in ("offset", "slope")], game)


def _by_round(table: RuleTable, names: list[str], game: QuadraticGame) -> Schedule:
    return {name: by_round(table, name)[: game.clock.rounds] for name in names}
