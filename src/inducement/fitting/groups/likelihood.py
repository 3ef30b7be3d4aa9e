"""The Gaussian likelihood of a log's groups, and its slopes. Any effects are at their best."""

import dataclasses
import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, cast

import numpy as np

from inducement.files.scenario import Scenario
from inducement.fitting.groups.covariance import GroupCovariance
from inducement.fitting.groups.moments import GroupMoments, Response, moments_of, response_of
from inducement.fitting.groups.panel import GroupPanel
from inducement.fitting.information import Information
from inducement.fitting.unknowns import DISCOUNT, Unknown
from inducement.model.game import Game
from inducement.model.quadratic.group_play import GroupAgent, group_myopic
from inducement.numerics.small import without_rounding
from inducement.replay.groups import count_key
from inducement.solvers.choice import best_response
from inducement.spec.errors import InducementError
from inducement.spec.uses import parameters_in

_STEP = 1e-4
"""Of an unknown's size, for central differences of the moments. Most are linear in it."""
_RESPONSES_KEPT = 8


class GroupPoint(NamedTuple):
    """The likelihood at one value of the unknowns. Each list has an entry for each panel."""

    values: np.ndarray
    covariances: list[GroupCovariance]
    effects: np.ndarray
    gaps: list[np.ndarray]
    """The signals less their means and the effects, with zero for a blank."""
    weighted: list[np.ndarray]
    """`Σ⁻¹·gaps`."""
    by_group: np.ndarray
    """Each group's log-likelihood."""

    @property
    def log_likelihood(self) -> float:
        return float(self.by_group.sum())


@dataclass(frozen=True, eq=False)
class GroupLikelihood:
    """Values are in the search's terms. The rules keep the stated numbers throughout."""

    stated: Scenario
    panels: Sequence[GroupPanel]
    unknowns: Sequence[Unknown]
    designs: Sequence[np.ndarray]
    """For each panel, `[cells, effects]`: what each free effect adds to all its agents' signals."""

    @property
    def bounds(self) -> np.ndarray:
        return np.array([[each.lower, each.upper] for each in self.unknowns]).reshape(-1, 2).T

    def settings(self, values: np.ndarray) -> dict[str, float]:
        """In the user's terms."""
        return {x.name: x.value(y) for x, y in zip(self.unknowns, values, strict=True)}

    def moments(self, values: np.ndarray) -> list[GroupMoments]:
        """Raises an `InducementError` where the game has no solution."""
        settings = self.settings(values)
        discount = settings.pop(DISCOUNT, 0.0)
        moved = self.stated.set(settings)
        # Settings of types and signals move no action, but for plans and through risk.
        idle = [x.name for x in self.unknowns if x.is_setting and moved.game.risk_aversion is None]
        idle = [name for name in idle if not discount or name.endswith("sd")]
        responses = self._responses(discount, *(x for x in settings.items() if x[0] not in idle))
        games = (
            self._sized(moved, x) if self._size_moves_shocks else moved.game for x in self.panels
        )
        return list(map(moments_of, self.panels, games, responses))

    @functools.cached_property
    def _size_moves_shocks(self) -> bool:
        used = parameters_in(self.stated.document, "types", "signals", "correlations")
        return count_key(self.stated) in used

    def _sized(self, scenario: Scenario, panel: GroupPanel) -> Game:
        return scenario.set({count_key(scenario): panel.size}).game

    @functools.cached_property
    def _responses(self) -> "functools._lru_cache_wrapper[list[Response]]":
        @functools.lru_cache(_RESPONSES_KEPT)
        def responses(discount: float, *settings: tuple[str, float]) -> list[Response]:
            moved = self.stated.set(dict(settings))
            agents = (_agent(x, self._sized(moved, x), discount) for x in self.panels)
            return list(map(response_of, self.panels, agents))

        return responses

    def at(self, values: np.ndarray) -> GroupPoint | None:
        """None where the game has no solution, or the signals no noise."""
        try:
            moments = self.moments(values)
            covariances = list(map(GroupCovariance, self.panels, moments))
        except (InducementError, np.linalg.LinAlgError):
            return None
        gaps = [np.nan_to_num(x.panel.signals - x.moments.mean) for x in covariances]
        effects = self._best_effects(covariances, [each[..., None] for each in gaps])[0][:, 0]
        weighted, by_group = [], []
        for each, own, design in zip(covariances, gaps, self.designs, strict=True):
            seen = ~np.isnan(each.panel.signals)
            own -= seen * (design @ effects)
            weighted.append(each.solve(own[..., None])[..., 0])
            terms = own * weighted[-1] + math.log(2 * math.pi) * seen
            by_group.append(-(terms.sum(axis=(1, 2)) + each.log_determinants) / 2)
        point = GroupPoint(values, covariances, effects, gaps, weighted, np.concatenate(by_group))
        is_sound = all(np.isfinite(x.mean).all() for x in moments) and math.isfinite(
            point.log_likelihood
        )
        return point if is_sound else None

    def _best_effects(
        self, covariances: Sequence[GroupCovariance], columns: Sequence[np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Generalised least squares of each column on the effects, and its right-hand side."""
        count = self.designs[0].shape[1]
        information, pull = np.zeros((count, count)), np.zeros((count, columns[0].shape[-1]))
        for each, x, design in (
            zip(covariances, columns, self.designs, strict=True) if count else ()
        ):
            information += design.T @ each.of_shifts @ design
            pull += design.T @ each.solve(x).sum(axis=(0, 1))
        units = np.sqrt(np.where(information.diagonal() > 0, information.diagonal(), 1.0))[:, None]
        return np.linalg.lstsq(information / units / units.T, pull / units, 1e-11)[0] / units, pull

    def slopes(self, here: GroupPoint, varied: Sequence[int]) -> Information:
        """The gradient, and the average of the observed and the expected information.

        With `α = Σ⁻¹·gaps`, the gradient is `dμ·α + (α·dΣ·α − trace(Σ⁻¹·dΣ))/2`. The information
        is `dμ·Σ⁻¹·dμ + (dΣ·α)·Σ⁻¹·(dΣ·α)/2`, less what the effects explain of dμ.
        """
        count = len(self.unknowns)
        gradient, information, rises = np.zeros(count), np.zeros((count, count)), []
        changes = {i: self._changes(here, i) for i in varied}
        for place, (each, weighted) in enumerate(zip(here.covariances, here.weighted, strict=True)):
            means, spreads = np.zeros((2, *weighted.shape, count))
            for i, change in changes.items():
                means[..., i] = change[place].mean
                spreads[..., i] = each.times(change[place], weighted)
                gradient[i] -= each.trace(change[place]) / 2
            gradient += np.tensordot(weighted, means + spreads / 2, 3)
            for x, share in ((means, 1.0), (spreads, 0.5)):
                information += share * np.tensordot(x, each.solve(x), ((0, 1, 2), (0, 1, 2)))
            rises.append(means)
        explained, pull = self._best_effects(here.covariances, rises)
        return Information(gradient, information - pull.T @ explained, information.diagonal())

    def _changes(self, here: GroupPoint, index: int) -> list[GroupMoments]:
        """Each panel's derivative in one unknown. It is one-sided at the edge of what is valid."""
        unknown, value = self.unknowns[index], here.values[index]
        variances = [x for x, each in zip(here.values, self.unknowns, strict=True) if each.is_sd]
        largest = max(variances, default=0.0)
        least = {"mean": largest**0.5, "trend": largest**0.5, DISCOUNT: 1.0}
        size = 1e-3 * largest if unknown.is_sd else least.get(unknown.name.rpartition(".")[2], 0.0)
        step, ends = _STEP * (max(abs(value), size) or 1.0), []
        for end in np.clip([value - step, value + step], unknown.lower, unknown.upper):
            try:
                ends.append((end, self.moments(with_value(here.values, index, end))))
            except InducementError:
                ends.append((value, [each.moments for each in here.covariances]))
        (low, below), (high, above) = ends

        def slope(first: np.ndarray, second: np.ndarray) -> np.ndarray:
            return np.asarray(without_rounding(second - first, 10 * abs(first)) / (high - low or 1))

        return [GroupMoments(*map(slope, x, y)) for x, y in zip(below, above, strict=True)]


def with_value(values: np.ndarray, index: int, value: float) -> np.ndarray:
    return np.where(np.arange(len(values)) == index % len(values), value, values)


def _agent(panel: GroupPanel, game: Game, discount: float) -> GroupAgent:
    """The play of the panel's groups in a game, against the rule as it was stated."""
    if not discount:
        return group_myopic(game)
    rounds = panel.replayer.rounds
    if game.is_endless:
        game = dataclasses.replace(game.far_past(rounds), is_endless=False)
    elif rounds > game.clock.rounds + 1:
        game = game.with_horizon(rounds - 1 - game.clock.history)
    return cast(GroupAgent, best_response(game, panel.replayer.principal, discount))
