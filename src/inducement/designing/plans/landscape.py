"""The cost and the demands as functions on the unit box of some knobs, and their minimum.

The problem is `min ceiling` subject to `terms(x) ≤ ceiling` and `excesses(x) ≤ 0`. Each point is an
audit. Exact audits are smooth, so SLSQP follows their differences. Those from a grid or from runs
are rough and slow, so COBYQA fits quadratics through points that are far apart.
"""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from inducement.designing.plans.knobs import Knob
from inducement.designing.plans.optimisers import (
    NARROW,
    WIDE,
    around,
    fit_quadratics,
    follow_cliff,
    follow_slopes,
    smoothed_minimum,
)
from inducement.designing.scoring import Demand, Score
from inducement.numerics.arrays import Array


class ScoreSketch(NamedTuple):
    """What a search reads of a `Score`, where that is estimated without its audits."""

    terms: Array
    demands: list[Demand]
    error: float
    stderr: float
    is_bounded: bool = True


Scorer: TypeAlias = Callable[[Mapping[str, Any]], Score | None]
"""From each knob's value to the score, or None where the scenario makes no sense."""
Estimator: TypeAlias = Callable[[Mapping[str, Any]], Score | ScoreSketch | None]

_STEP = 1e-6
_NOTICEABLE = 0.005
"""An audit's error matters if it is this share of what a search has gained."""
_BAD = 1e3
"""Stands for a cost or an excess that does not exist, in units of how much they vary."""
_NEARLY = 3e-3
"""A demand that is missed by this distance in the box is as good as met, while searching."""


class Landscape:
    """It remembers every point that it has scored."""

    def __init__(self, knobs: Sequence[Knob], scorer: Estimator, *, is_smooth: bool) -> None:
        self.knobs, self.scorer, self.is_smooth = knobs, scorer, is_smooth
        self._edges = np.cumsum([len(knob.place_of(knob.today)) for knob in knobs], dtype=int)
        self._figures: dict[tuple[float, ...], Array | None] = {}
        self._terms, self._error = 0, 0.0
        self._jump = np.inf
        """A rise in cost between places close together that no slope or error would explain."""
        self.converged = True

    def place_of(self, values: Mapping[str, Any]) -> Array:
        """A knob that `values` leaves out is as it is today."""
        places = [knob.place_of(values.get(knob.name, knob.today)) for knob in self.knobs]
        return np.concatenate([np.zeros(0), *places])

    def values_at(self, place: Array, digits: int | None = None) -> dict[str, Any]:
        parts = zip(self.knobs, np.split(place.clip(0, 1), self._edges), strict=False)
        return {knob.name: knob.value_at(part, digits) for knob, part in parts}

    def figures(self, place: Array) -> Array | None:
        """The cost's terms, then each demand's excess. None if there are none."""
        if (key := tuple(place.clip(0, 1).tolist())) not in self._figures:
            self._figures[key] = self.figures_of(self.scorer(self.values_at(place)))
        return self._figures[key]

    def figures_of(self, score: Score | ScoreSketch | None) -> Array | None:
        if score is None or not score.is_bounded:
            return None
        self._terms, self._error = len(score.terms), score.error + score.stderr
        figures = np.append(score.terms, [each.excess for each in score.demands])
        return figures if np.isfinite(figures).all() else None

    def slopes(self, place: Array) -> Array:
        """`[figures, coordinates]`: by differences, or from a plane through the nearest points."""
        centre = self.figures(place)
        assert centre is not None
        if self.is_smooth or len(self._figures) <= 2 * len(place):
            size = _STEP if self.is_smooth else WIDE
            steps = np.where(place + size <= 1, size, -size)
            moved = [self.figures(place + step) for step in np.diag(steps)]
            changes = [0 * centre if each is None else each - centre for each in moved]
            return np.reshape(changes, (len(place), len(centre))).T / steps
        places, figures = self._known()
        distances = np.hypot(np.linalg.norm(places - place, axis=1), 2 * NARROW)[:, None]
        plane = np.column_stack([places - place, np.ones(len(places))]) / distances**2
        return np.linalg.lstsq(plane, figures / distances**2)[0][:-1].T

    def rank(self, place: Array) -> tuple[float, float]:
        """About how far the place is from meeting every demand, then its cost. Lower is better."""
        if (figures := self.figures(place)) is None:
            return np.inf, np.inf
        return self._rank(figures, self._sizes(place))

    def minimum(self, start: Array, is_hopeless: Callable[[float], bool] | None = None) -> Array:
        """The best place found. A slow search ends early if its best cost `is_hopeless`."""
        start = self._usable(start)
        if (first := self.figures(start)) is None or not len(start):
            return start
        sizes, terms = self._sizes(start), self._terms
        self._jump = np.inf if self.is_smooth else 0.3 * sizes[0] + 5 * self._error
        offsets = np.append(np.full(terms, first[:terms].max()), np.zeros(len(first) - terms))

        def scaled(place: Array) -> Array:
            figures = self.figures(place)
            return np.full(len(first), _BAD) if figures is None else (figures - offsets) / sizes

        def is_given_up() -> bool:
            return bool(is_hopeless and is_hopeless(self._best(sizes)[1][1]))

        if self.is_smooth:
            slopes = functools.partial(self._slopes_over, sizes=sizes)
            self.converged = follow_slopes(scaled, slopes, start, terms)[1]
            return self._best(sizes)[0]
        self.converged = fit_quadratics(scaled, start, terms, is_given_up)
        best, (missed, cost) = self._best(sizes)
        if missed or is_given_up():
            return best
        if self._is_beside_jump(best, 5 * NARROW):
            self.converged = follow_cliff(scaled, best, terms)
            places = self._known()[0]
            clear = [each for each in places if not self._is_beside_jump(each, NARROW / 2)]
            return min(clear, key=lambda each: self._rank(self.figures(each), sizes))
        if self._error < _NOTICEABLE * abs(offsets[0] - cost):
            return best
        if any(self.figures(each) is None for each in around(best)):
            return best
        places, figures = self._known()
        smoothed = smoothed_minimum(places, (figures - offsets) / sizes, best, terms)
        return smoothed if self.rank(smoothed) <= (0, cost + 2 * self._error) else best

    def nudged(self, place: Array, figures: Array, room: float) -> Array:
        """The nearest place at which, going by slopes, each demand holds with this much room."""
        from scipy.optimize import LinearConstraint, minimize

        sizes = self._sizes(place)[self._terms :]
        slopes = self.slopes(place)[self._terms :] / sizes[:, None]
        limits = -figures[self._terms :] / sizes - room * slopes.any(axis=1)
        return minimize(
            lambda x: ((x - place) @ (x - place), 2 * (x - place)),
            place,
            jac=True,
            method="SLSQP",
            bounds=[(0, 1)] * len(place),
            constraints=LinearConstraint(slopes, ub=limits + slopes @ place),
            options={"ftol": 1e-14},
        ).x

    def has_fallen(self, place: Array, figures: Array) -> bool:
        """Whether another audit at about this place costs so much more that it is past a jump."""
        return bool((figures - self.figures(place))[: self._terms].max() > self._jump)

    def next_best(self, place: Array) -> Array:
        """The best place, once this one and those right beside it are ruled out."""
        sizes, others = self._sizes(place), dict(self._figures)
        for key in self._figures:
            others[key] = None if np.linalg.norm(key - place) < NARROW / 2 else others[key]
        if all(each is None for each in others.values()):
            return place
        self._figures = others
        return self._best(sizes)[0]

    def _is_beside_jump(self, place: Array, distance: float) -> bool:
        places, figures = self._known()
        nearby = figures[np.linalg.norm(places - place, axis=1) < distance]
        return any(self.has_fallen(place, each) for each in nearby)

    def _slopes_over(self, place: Array, sizes: Array) -> Array:
        if self.figures(place) is None:
            return np.zeros((len(sizes), len(place)))
        return self.slopes(place) / sizes[:, None]

    def _usable(self, start: Array) -> Array:
        """The start, or failing that a place nearby that has figures."""
        others = np.random.default_rng(0).random((4 * len(start), len(start)))
        others = others[np.linalg.norm(others - start, axis=1).argsort()]
        return next((x for x in (start, *others) if self.figures(x) is not None), start)

    def _sizes(self, place: Array) -> Array:
        """How much each figure changes across the box. The terms share one size."""
        sizes = np.linalg.norm(self.slopes(place), axis=1)
        sizes[: self._terms] = sizes[: self._terms].max()
        level = abs(np.asarray(self.figures(place)))
        return np.where(sizes > 1e-7 * level, sizes, np.where(level > 0, level, 1.0))

    def _known(self) -> tuple[Array, Array]:
        known = {key: each for key, each in self._figures.items() if each is not None}
        return np.array(list(known)), np.array(list(known.values()))

    def _rank(self, figures: Array, sizes: Array) -> tuple[float, float]:
        """A narrow miss is charged at about the rate at which the cost changes."""
        missed = float(np.max((figures / sizes)[self._terms :], initial=0.0))
        cost = float(figures[: self._terms].max() + 2 * missed * sizes[0])
        return missed * (missed > _NEARLY), cost

    def _best(self, sizes: Array) -> tuple[Array, tuple[float, float]]:
        ranked = [
            (place, self._rank(each, sizes)) for place, each in zip(*self._known(), strict=True)
        ]
        return min(ranked, key=lambda each: each[1])
