"""Judging any rule by a brief, from its audit. So what a design claims is what an audit finds."""

import dataclasses
import functools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from typing import Any, Literal, NamedTuple

import numpy as np

from inducement.cases.case import Case
from inducement.cases.evaluator import Evaluator, OfferMemory
from inducement.cases.rows import LEAST_EXACT_LAST, QUIT_SHARE, Row
from inducement.designing.brief import Brief
from inducement.model.game import Game
from inducement.model.protocol import Rule
from inducement.numerics.arrays import Array
from inducement.numerics.quadrature import normal_points
from inducement.solvers.by_type import Measure
from inducement.solvers.exact.derived import has_exact_ranges
from inducement.solvers.interface import Accuracy
from inducement.solvers.joining.figures import Population
from inducement.solvers.traces import LIKELY

_TYPE_POINTS = 4096
_ROUNDING = 1e-10


class ScoredRow(NamedTuple):
    """A row, with what is needed to read the agent's burden from it."""

    game: Game
    row: Row
    slot: int
    """The place of its strategy's discount among the audit's."""

    def burdens(self, draws: Array) -> Array:
        """For each first type, the burden of the offer that it picks, even if it then stays out."""
        if self.row.population:
            return self.row.population.burdens(draws).min(axis=0)
        assert self.row.by_type is not None
        return self.row.by_type.at(Measure("burden", self.slot), draws)

    def mean_burden(self) -> float:
        """Over all types, if all take part."""
        offers = [each.by_type for each in self.row.offers.values() or [self.row] if each.by_type]
        everyone = Population(self.game.with_all_staying(), offers, self.slot)
        return float(everyone.mean(Measure("burden", self.slot)).value)


class Demand(NamedTuple):
    """One of the brief's demands, as it stands under one strategy and variant."""

    kind: Literal["keep", "average", "burden", "require", "plausible"]
    name: str
    """The figure or variable that it bounds, if it is one of the last two kinds."""
    strategy: str
    found: float
    """The share who stay, the mean burden, the figure, or the chance of leaving the range."""
    limit: float
    excess: float
    """A smooth measure for a search to follow, which is about 0 where the demand just holds."""
    holds: bool


@dataclass(frozen=True, eq=False)
class Score:
    """A rule's audits. Costs are infinite if any of them has no figure."""

    brief: Brief
    plays: list[list[ScoredRow]]
    """By variant, then by strategy."""

    @property
    def rows(self) -> list[Row]:
        return [each.row for plays in self.plays for each in plays]

    @property
    def is_bounded(self) -> bool:
        return all(row.is_ranked for row in self.rows)

    @property
    def method(self) -> str:
        """The least exact among its rows."""
        return max((row.method for row in self.rows), key=LEAST_EXACT_LAST.index)

    @property
    def is_smooth(self) -> bool:
        """Whether its figures move smoothly with the scenario's numbers, to many digits."""
        game, rows = self.brief.case.game, self.rows
        is_sampled = not has_exact_ranges(game) or (game.plausible and any(x.offers for x in rows))
        return self.method == "exact" and not is_sampled and not game.is_endless

    @cached_property
    def terms(self) -> Array:
        """The principal's cost is the highest of these."""
        mixtures = self.brief.mixtures().reshape(-1, len(self.rows))
        if not self.is_bounded:
            return np.full(len(mixtures), np.inf)
        return mixtures @ [row.principal_cost for row in self.rows]

    @property
    def principal_cost(self) -> float:
        return float(self.terms.max())

    @property
    def stderr(self) -> float:
        """Of that cost if it is sampled, or a bound on it where several rows are combined."""
        return self._spread([row.stderrs.get("principal_cost", 0.0) for row in self.rows])

    @property
    def error(self) -> float:
        """The same for a cost from a grid."""
        return self._spread(
            [(x.shown_error("principal_cost") or 0.0) if x.errors else 0.0 for x in self.rows]
        )

    def _spread(self, by_row: list[float]) -> float:
        if not self.is_bounded:
            return 0.0
        return float(self.brief.mixtures()[self.terms.argmax()].ravel() @ by_row)

    @property
    def agent_cost(self) -> float:
        """The highest among the rows."""
        return max(row.values.get("agent_cost", np.inf) for row in self.rows)

    @property
    def quit_share(self) -> float | None:
        """The highest among the rows."""
        return max((x.quit_share for x in self.rows if x.quit_share is not None), default=None)

    def mean_burdens(self) -> Array:
        """`[variants, strategies]`."""
        return np.array([[each.mean_burden() for each in plays] for plays in self.plays])

    @cached_property
    def demands(self) -> list[Demand]:
        """The same list, in the same order, for every bounded rule. Empty for any other."""
        limits = self.brief.burden_limits
        return [
            demand
            for i, plays in enumerate(self.plays if self.is_bounded else ())
            for j, played in enumerate(plays)
            for demand in _demands(self.brief, played, None if limits is None else limits[i, j])
        ]

    @property
    def acceptable(self) -> bool:
        return self.is_bounded and all(each.holds for each in self.demands)

    @property
    def rank(self) -> tuple[bool, float]:
        """Lower is better."""
        return not self.acceptable, self.principal_cost

    def under(self, brief: Brief) -> "Score":
        """The same audits, judged by other demands."""
        return Score(brief, self.plays)


def score(
    brief: Brief,
    rule: str | Rule,
    overrides: Mapping[str, Any] | None = None,
    accuracy: Accuracy | None = None,
    remembered: dict[int, OfferMemory] | None = None,
) -> Score:
    """Audit a rule, or one of the case's by name, with some of the scenario's values changed.

    A search over menus passes the same `remembered` each time, as most offers stay as they were.
    """
    cases = (brief.case_with({**(overrides or {}), **x.overrides}) for x in brief.variants)
    memories = {} if remembered is None else remembered
    plays = [
        _plays(brief, case, rule, accuracy or Accuracy(), memories.setdefault(i, {}))
        for i, case in enumerate(cases)
    ]
    return Score(brief, plays)


def _plays(
    brief: Brief, case: Case, rule: str | Rule, accuracy: Accuracy, offers: OfferMemory
) -> list[ScoredRow]:
    rules = {rule: case.rules[rule]} if isinstance(rule, str) else {"designed": rule}
    rules = case.scenario.resolving(rules) if case.scenario and not isinstance(rule, str) else rules
    strategies = {name: case.strategies[name] for name in brief.names}
    alone = dataclasses.replace(case, rules=rules, strategies=strategies)
    evaluator = Evaluator(alone, accuracy, for_choice=case.game.outside_cost is None, offers=offers)
    slots = [evaluator.job.discounts.index(float(each.patience())) for each in strategies.values()]
    return [ScoredRow(case.game, *each) for each in zip(evaluator.rows(), slots, strict=True)]


def _demands(brief: Brief, played: ScoredRow, burden_limit: float | None) -> Iterator[Demand]:
    game, row = played.game, played.row

    def bounded(kind: Any, name: str, found: float, limit: float, excess: float) -> Demand:
        # Another audit of an inexact row, on another grid or other runs, should find it met too.
        doubt = row.presence_errors.get(name or QUIT_SHARE * (kind == "keep"), 0.0) / 2
        holds = excess + doubt + row.stderr(name) <= _ROUNDING * max(abs(found), abs(limit))
        return Demand(kind, name, row.strategy, found, limit, excess, bool(holds))

    if brief.keep == "average":
        burden, outside = played.mean_burden(), float(np.asarray(game.outside_cost))
        yield bounded("average", "", burden, outside, burden - outside)
    elif brief.keep:
        kept = 1 - (row.quit_share or 0.0)
        demand = bounded("keep", "", kept, brief.keep, brief.keep - kept)
        if not game.leaves_any_round:  # A share is flat where all or none stay, and this is not.
            marginal = np.quantile(played.burdens(type_draws(game)), brief.keep, method="hazen")
            demand = demand._replace(excess=float(marginal - game.outside_cost))
        yield demand
    if burden_limit is not None:
        burden = played.mean_burden()
        yield bounded("burden", "", burden, burden_limit, burden - burden_limit)
    for each in brief.requirements:
        value = row.values.get(each.name, row.presence.get(each.name, np.nan))
        yield bounded("require", each.name, value, each.bound, each.excess(value))
    for i, name in enumerate(game.plausible.names if game.plausible else ()):
        assert row.trace is not None
        found = [each.probability for each in row.breaches if each.variable == name]
        chance = max([float(row.trace.curves.implausible[:, i].max()), *found])
        excess = _probit(chance) - _probit(LIKELY)
        yield Demand("plausible", name, row.strategy, chance, LIKELY, excess, not found)


def _probit(chance: float) -> float:
    return NormalDist().inv_cdf(min(max(chance, 1e-9), 1 - 1e-9))


def type_draws(game: Game) -> Array:
    """`[types, points]`: equally likely draws that stand for the whole population."""
    varies = game.types.population.covariance.diagonal() > 0
    draws = np.zeros((len(varies), _TYPE_POINTS))
    draws[varies] = _normal_points(int(varies.sum()))
    return draws


@functools.cache
def _normal_points(dimensions: int) -> Array:
    if dimensions > 1:
        return normal_points(_TYPE_POINTS, dimensions, 0).T
    shares = (np.arange(_TYPE_POINTS) + 0.5) / _TYPE_POINTS
    return np.tile([NormalDist().inv_cdf(each) for each in shares], (dimensions, 1))
