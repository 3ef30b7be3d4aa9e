"""A log's likelihood at any point, agent by agent, and each agent's scores."""

import dataclasses
import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from inducement.fitting.general.cohort_model import Agents, CohortModel
from inducement.fitting.general.coordinates import Coordinates
from inducement.fitting.general.filtering import Filtered
from inducement.fitting.general.population import followed
from inducement.model.game import Game
from inducement.numerics.arrays import Array
from inducement.numerics.machine import cores, in_threads
from inducement.spec.errors import InducementError

Job = TypeVar("Job")
Outcome = TypeVar("Outcome")

_MOST_MOVES, _FEW_WINDOWS = 14, 0.002
_MOST_THREADS, _MOST_NODES = 4, 1024
_WIDEST_STEP = 1.3
"""In sds. Even nodes this far apart integrate a Gaussian to five digits."""
_CHANGE = 0.02
"""A difference's step is to change an agent's log-likelihood by about this much."""
_NOTHING = 1e-9


class Evaluated(NamedTuple):
    """The likelihood at a point."""

    point: Array
    terms: Array
    """`[agents, rounds]`: they sum to the log-likelihood."""
    found: list[Filtered]
    """By cohort, for agents with the usual costs."""
    scores: Array | None
    """`[agents, adjusted]`, if asked for."""

    @property
    def by_agent(self) -> Array:
        return self.terms.sum(axis=1)

    @property
    def total(self) -> float:
        return float(self.terms.sum())


class GridLikelihood:
    """Compare its values between two calls of `settle`, which moves the nodes and grids."""

    def __init__(self, coordinates: Coordinates, models: list[CohortModel], moves: Array) -> None:
        self.coordinates, self.models, self.moves = coordinates, models, moves
        self.fineness = 1.0
        """Of the grids. Each axis has about this many times its usual cells."""
        self.detail = np.ones(max(model.whole.rows.states.shape[-1] for model in models))
        """A further factor for each entry of the state."""
        self.steps = np.full(len(coordinates.start), np.nan)
        """For differences. Each adapts to how much its unknown matters."""

    @property
    def agents(self) -> int:
        return sum(len(model.cohort.places) for model in self.models)

    @property
    def work(self) -> float:
        """About how many nanoseconds the passes at one point take, at a fineness of 1."""
        return sum(model.work for model in self.models)

    def use(self, most_agents: float) -> None:
        """Read a sample of at most about this many agents."""
        share = min(most_agents / sum(len(model.whole.places) for model in self.models), 1.0)
        for model in self.models:
            model.use(math.ceil(share * len(model.whole.places)))

    def has_sparse_nodes(self, here: Evaluated) -> bool:
        """Whether the typical agent's type is known to within less than the nodes' spacing."""
        steps = np.vstack([x.windows.steps * (np.array(x.windows.counts) > 1) for x in self.models])
        sds = np.sqrt(np.vstack([found.variances.min(axis=1) for found in here.found]))
        return bool((np.median(steps - _WIDEST_STEP * sds, axis=0) > 0).any())

    def add_nodes(self) -> bool:
        """Double each agent's nodes for the types, unless there would be too many."""
        counts = np.array(self.models[0].windows.counts)
        growth = 2 ** (1 / max((counts > 1).sum(), 1))
        more = np.where(counts > 1, np.ceil(counts * growth), 1).astype(int)
        if not counts.prod() < more.prod() <= _MOST_NODES or more.max() > _MOST_NODES / 4:
            return False
        for model in self.models:
            model.move(model.windows._replace(counts=tuple(more.tolist())))
        return True

    def game(self, point: Array) -> Game:
        return game_at(
            self.coordinates, point, self.models[0].windows.counts, self.models[0].rounds
        )

    def agents_at(self, point: Array, model: CohortModel, cost_factor: float) -> Agents:
        own = self.coordinates
        shape, adjustments = own.shape(point, model.cohort.arm), own.adjustments(point)
        entries = model.whole.rows.states.shape[-1]
        discount, fineness = float(point[own.discount]), self.fineness * self.detail[:entries]
        return Agents(self.game(point), discount, cost_factor, shape, adjustments, fineness)

    @np.errstate(all="ignore")
    def at(self, point: Array, with_scores: bool = False) -> Evaluated | None:
        """None where the scenario has no game, or the likelihood no value."""
        classes, terms, found, scores = self.coordinates.cost_classes(point), [], [], []
        try:
            for model in self.models:
                runs = [model.run(self.agents_at(point, model, x), with_scores) for x, _ in classes]
                sums = np.cumsum([run.log_likelihoods for run, _ in runs], axis=2)
                sums += np.log([share for _, share in classes])[:, None, None]
                mixed = np.logaddexp.reduce(sums, axis=0)
                terms.append(np.diff(mixed, axis=1, prepend=0.0))
                found.append(runs[0][0])
                if with_scores:
                    own = np.array([self.coordinates.scores(each) for _, each in runs if each])
                    scores.append((np.exp(sums - mixed)[:, :, -1:] * own).sum(axis=0))
        except (InducementError, np.linalg.LinAlgError):
            return None
        here = Evaluated(point, np.vstack(terms), found, np.vstack(scores) if scores else None)
        return here if math.isfinite(here.total) else None

    def settle(self, point: Array, with_scores: bool = False) -> Evaluated | None:
        """The same, after moving the windows and grids to where the types now seem to be."""
        game = self.game(point)
        for left in range(_MOST_MOVES, -1, -1):
            for model in self.models:
                model.prepare(game)
            here = self.at(point, with_scores and left == _MOST_MOVES)
            if here is None or not left or not self.follow(here):
                break
        return self.at(point, True) if here and with_scores and left < _MOST_MOVES else here

    def follow(self, here: Evaluated, is_wide: bool = False) -> bool:
        """Move the windows that do not suit these results, unless they are very few."""
        game, adjusted = self.game(here.point), self.coordinates.adjustments(here.point)
        moves = self.moves | (adjusted.drift > 0) | (adjusted.persistence != 0)
        changes = [
            (model, followed(model.windows, game, model.cohort, found, moves, is_wide))
            for model, found in zip(self.models, here.found, strict=True)
        ]
        moved = sum((x.windows.ends != y.ends).any(axis=(0, 2)).sum() for x, y in changes)
        if moved <= _FEW_WINDOWS * self.agents:
            return False
        for model, windows in changes:
            model.move(windows)
        return True

    def scores(self, here: Evaluated, varied: Sequence[int], is_central: bool = False) -> Array:
        """`[agents, rounds, varied]`. Those that the filter gives are put in the first round."""
        adjusted = self.coordinates.adjusted if here.scores is not None else []
        scores = np.zeros((*here.terms.shape, len(varied)))
        others = [place for place, i in enumerate(varied) if i not in adjusted]
        columns = together(lambda place: self._difference(here, varied[place], is_central), others)
        for place, column in zip(others, columns, strict=True):
            scores[..., place] = column
        for place, i in enumerate(varied):
            if here.scores is not None and i in adjusted:
                scores[:, 0, place] = here.scores[:, adjusted.index(i)]
        return scores

    def _difference(self, here: Evaluated, index: int, is_central: bool) -> Array:
        """`(L(x + h)/L(x) − 1)/h` for each agent, to second order.

        Unlike a difference of logarithms, it has a mean of zero at the truth for any step h.
        Where the model misfits it is biased, and a central difference is worth its cost.
        """
        own, value = self.coordinates, here.point[index]
        widest = (own.upper[index] - own.lower[index]) / 20
        step = self.steps[index] if self.steps[index] > 0 else min(0.01 * (abs(value) or 1), widest)
        change, size = np.zeros(here.terms.shape), 0.0
        for _ in range(6):
            signed, point = step if value + step <= own.upper[index] else -step, here.point.copy()
            point[index] += signed
            if (there := self.at(point)) is None:
                point[index], signed = value - signed, -signed
                there = (
                    self.at(point) if own.lower[index] <= point[index] <= own.upper[index] else None
                )
            if there is None:
                step /= 30
                continue
            change = there.terms - here.terms
            size = float(np.sqrt(np.mean(change.sum(axis=1) ** 2)))
            better = min(step * _CHANGE / max(size, _CHANGE / 1e3), widest)
            is_final = 1 / 8 < better / step < 8 or (
                size <= _NOTHING and step > 1e3 * abs(value) > 0
            )
            step = self.steps[index] = better
            if is_final:
                break
        if size <= _NOTHING:
            self.steps[index] = np.nan
            return 0 * change
        point[index] = value - signed
        if (
            is_central
            and own.lower[index] <= point[index] <= own.upper[index]
            and (there := self.at(point))
        ):
            return (change + here.terms - there.terms) / (2 * signed)
        return relative_change(change) / signed


def relative_change(change: Array) -> Array:
    """`L'/L − 1` to second order, by agent and round, from the change in each term of `log L`."""
    totals = np.cumsum(change, axis=1)
    return np.diff(totals + np.minimum(totals**2, abs(totals)) / 2, axis=1, prepend=0.0)


def game_at(coordinates: Coordinates, point: Array, counts: tuple[int, ...], rounds: range) -> Game:
    """The game at a point, with as little changed as can be, so that tables are shared.

    A type that never reverts is measured from the stated mean, so its population moves alone.
    """
    game, stated = coordinates.game(point), coordinates.request.game.types
    types, is_varied = game.types, np.array(counts) > 1
    centre = np.where(
        is_varied & (types.persistence == 1), stated.gaussian_prior.mean, types.gaussian_prior.mean
    )
    gaussian = stated.gaussian_prior._replace(mean=centre)
    types = dataclasses.replace(types, prior=stated.prior, gaussian_prior=gaussian, has_trend=True)
    game = dataclasses.replace(game, types=types)
    if rounds.stop > game.clock.rounds:
        return game.with_horizon(rounds.stop - game.clock.history)
    return game


def together(work: Callable[[Job], Outcome], jobs: Iterable[Job]) -> list[Outcome]:
    """`map`, on the machine's cores. The programs let other threads run."""
    return list(in_threads(work, jobs, min(cores(), _MOST_THREADS)))
