"""One row of an audit: a rule against a strategy."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from inducement.analysis.costs import Costs
from inducement.engine.curves import Curves
from inducement.model.game import Game
from inducement.numerics.arrays import Array
from inducement.numerics.quadratic_tail import chance_positive

MEASURES = Costs._fields[:-1]
QUANTILES = {"q05": 0.05, "q50": 0.5, "q95": 0.95}
LIKELY = 0.05
"""A round with this chance of leaving a plausible range is reported."""

_MOST_CURVE_CELLS = 1_000_000


class Breach(NamedTuple):
    """A plausible range that play has a chance of at least `LIKELY` of leaving."""

    variable: str
    first_round: int
    round: int
    """The round in which it is most likely."""
    probability: float


class Trace(NamedTuple):
    """A row's curves at some or all of the scored rounds, which count from 1."""

    rounds: Array
    curves: Curves
    cumulative_regret: Array

    def thinned(self, most: int) -> "Trace":
        """At most this many rounds, evenly spaced from the first to the last."""
        count = len(self.rounds)
        kept = np.linspace(0, count - 1, min(count, most)).round().astype(int)
        curves = Curves(*(array[kept] for array in self.curves))
        return Trace(self.rounds[kept], curves, self.cumulative_regret[kept])


@dataclass(frozen=True, eq=False)
class Row:
    """`values` and `stderrs` are keyed by measure or outcome; both are empty if unbounded."""

    rule: str
    strategy: str
    method: str
    values: dict[str, float] = field(default_factory=dict)
    stderrs: dict[str, float] = field(default_factory=dict)
    quantiles: dict[str, float] = field(default_factory=dict)
    """Of the principal's cost per round, across runs."""
    extra_cost_stderr: float | None = None
    """Of the principal's cost less that under myopic play, on the same draws."""
    quit_share: float | None = None
    breaches: tuple[Breach, ...] = ()
    trace: Trace | None = None
    paths: Array | None = None
    plays_as: str | None = None
    """In a searched row, the strategy whose play is shown because it beat the search's."""
    diverges: bool = False
    """Whether an unbounded row is so because play overflows, not for want of a best response."""

    @property
    def is_bounded(self) -> bool:
        return bool(self.values)

    @property
    def principal_cost(self) -> float:
        return self.values["principal_cost"]

    @property
    def agent_gain(self) -> float:
        return self.values["agent_gain"]

    def record(self, game: Game) -> dict[str, Any]:
        """The row as it appears in JSON."""
        measures = (*MEASURES, *game.names.outcomes)
        record: dict[str, Any] = {"rule": self.rule, "strategy": self.strategy}
        record |= {name: self.values.get(name) for name in measures}
        record |= {"method": self.method, "status": "ok" if self.is_bounded else "unbounded"}
        record |= {f"{name}_stderr": value for name, value in self.stderrs.items()}
        record |= {f"principal_cost_{name}": value for name, value in self.quantiles.items()}
        if self.method == "searched":
            record["plays_as"] = self.plays_as
        if game.outside_cost is not None:
            record["quit_share"] = self.quit_share
        if game.plausible is not None:
            record["implausible"] = [breach._asdict() for breach in self.breaches]
        return record


def by_name(game: Game, costs: Costs) -> dict[str, Array]:
    """The measures and the outcomes, under their names."""
    return dict(zip((*MEASURES, *game.names.outcomes), (*costs[:-1], *costs.outcomes), strict=True))


def quit_share(game: Game, cost_by_draw: Array) -> float:
    """The share of types who expect to do worse than outside.

    `cost_by_draw` is his expected cost as a form in (1, z), with z the type's standard normal draw.
    """
    worse, outside = cost_by_draw.copy(), float(game.outside_cost or 0)
    # An agent who does exactly as well as outside stays, whichever way the last digit rounds.
    worse[0, 0] -= outside + 1e-11 * (abs(outside) + abs(worse).max())
    return chance_positive(worse)


def details(game: Game, curves: Curves | None) -> dict[str, Any]:
    """The `trace` and `breaches` of a row, from its curves for every round."""
    if curves is None:
        return {}
    scored = Curves(*(array[game.clock.history : game.clock.rounds] for array in curves))
    horizon, discount = game.horizon, float(game.principal_discount)
    regret = scored.regret if discount == 1 else scored.regret * discount ** np.arange(horizon)
    most = max(_MOST_CURVE_CELLS // (2 * scored.mean.shape[1]), 2000)
    trace = Trace(np.arange(1, horizon + 1), scored, regret.cumsum()).thinned(most)
    names = game.plausible.names if game.plausible else ()
    breaches = tuple(
        Breach(name, int((p >= LIKELY).argmax()) + 1, int(p.argmax()) + 1, float(p.max()))
        for name, p in zip(names, scored.implausible.T, strict=True)
        if p.max() >= LIKELY
    )
    return {"trace": trace, "breaches": breaches}
