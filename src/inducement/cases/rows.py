"""One row of results: a rule against a strategy."""

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from inducement.files.tables import Columns
from inducement.model.game import Game
from inducement.numerics.arrays import Array
from inducement.solvers.by_type import ByType
from inducement.solvers.costs import MEASURES
from inducement.solvers.joining.figures import Population
from inducement.solvers.traces import Breach, Trace

LEAST_EXACT_LAST = ("exact", "grid", "simulated", "searched")
SAMPLED_METHODS = frozenset({"simulated", "searched"})
PRESENCE = QUIT_SHARE, ROUNDS_WORKED = "quit_share", "rounds_worked"
NO_EQUILIBRIUM, EQUILIBRIA_FOUND = "no-equilibrium", "equilibria_found"
SHARES, SHARE_OF = "shares", "share_"
"""A menu's shares are one entry in JSON, and a column for each offer in tables."""


@dataclass(frozen=True, eq=False)
class Row:
    """`values`, `stderrs` and `errors` are by measure or outcome. All are empty if unbounded."""

    rule: str
    strategy: str
    method: str
    values: dict[str, float] = field(default_factory=dict)
    stderrs: dict[str, float] = field(default_factory=dict)
    """Of sampled figures."""
    errors: dict[str, float] = field(default_factory=dict)
    """Of figures from a grid, or of exact ones that are a limit."""
    meets_tolerance: bool = True
    quantiles: dict[str, float] = field(default_factory=dict)
    """Of the principal's cost per round, across runs."""
    extra_cost_stderr: float | None = None
    """Of the principal's cost less that under myopic play, on the same draws."""
    presence: dict[str, float] = field(default_factory=dict)
    """`quit_share` and `rounds_worked`, if the agent has an outside cost."""
    presence_errors: dict[str, float] = field(default_factory=dict)
    """Their standard errors, or a grid's errors."""
    shares: dict[str, float] = field(default_factory=dict)
    """For a menu, the share of all agents who take each offer and stay."""
    offers: dict[str, "Row"] = field(default_factory=dict)
    """Where agents choose, each offer's row if all of them took it."""
    population: Population | None = None
    """Where they choose, who takes each offer."""
    by_type: ByType | None = None
    breaches: tuple[Breach, ...] = ()
    trace: Trace | None = None
    paths: Array | None = None
    path_offers: Array | None = None
    """For a menu, the offer behind each path."""
    plays_as: str | None = None
    """In a searched row, the strategy whose play is shown because it beat the search's."""
    diverges: bool = False
    """Whether an unbounded row is so because play overflows, not for want of a best response."""
    is_too_risky: bool = False
    """Whether it is so because a certainty equivalent is infinite."""
    has_no_equilibrium: bool = False
    """Whether it is so because a group has no single equilibrium."""
    longest_played: int | None = None
    """With no last round: the horizon of the longest finite game behind the figures."""
    has_regret: bool = True
    """False with no last round and no discount, or with no contract. The regret is then NaN."""
    equilibria_found: int | None = None
    """For a rule that plays an equilibrium. A row with none has no figures."""

    @property
    def unsettled(self) -> tuple[str, ...]:
        """The figures that have no long-run value, and so are NaN."""
        missing = (name for name, value in self.values.items() if math.isnan(value))
        return tuple(name for name in missing if name != "regret" or self.has_regret)

    @property
    def is_ranked(self) -> bool:
        """Whether it has a cost for the principal, by which to compare it with others."""
        return self.is_bounded and not math.isnan(self.principal_cost)

    @property
    def quit_share(self) -> float | None:
        return self.presence.get(QUIT_SHARE)

    @property
    def rounds_worked(self) -> float | None:
        return self.presence.get(ROUNDS_WORKED)

    @property
    def status(self) -> str:
        if self.has_no_equilibrium:
            return NO_EQUILIBRIUM
        if not self.is_bounded:
            return "infinite-risk" if self.is_too_risky else "unbounded"
        return "unsettled" if self.unsettled else "ok"

    @property
    def is_bounded(self) -> bool:
        return bool(self.values)

    @property
    def is_sampled(self) -> bool:
        return self.method in SAMPLED_METHODS

    @property
    def principal_cost(self) -> float:
        return self.values["principal_cost"]

    @property
    def agent_gain(self) -> float:
        return self.values["agent_gain"]

    def shown_error(self, name: str) -> float | None:
        """What to print after a figure. An exact limit's error is too small to, as a rule."""
        error = (self.stderrs or self.errors).get(name)
        if error is None or math.isnan(error):
            return None
        is_exact = self.method == "exact"
        return None if is_exact and is_negligible(error, self.values.values()) else error

    def rounds_shown(self, game: Game) -> int:
        """The scored rounds to simulate. With no last round, the ending of play is left out."""
        return min(game.horizon, self.longest_played // 2) if self.longest_played else game.horizon

    def stderr(self, name: str) -> float:
        """A figure's standard error. Half of a grid's error counts as one; exact figures have 0."""
        return self.stderrs.get(name, 0.0) + self.errors.get(name, 0.0) / 2

    def record(self, game: Game) -> dict[str, Any]:
        """The row as it appears in JSON."""
        measures = (*MEASURES, *game.names.outcomes)
        record: dict[str, Any] = {"rule": self.rule, "strategy": self.strategy}
        record |= {name: self.values.get(name) for name in measures}
        record |= {"method": self.method, "status": self.status}
        record |= {f"{name}_stderr": value for name, value in self.stderrs.items()}
        record |= {error_column(name, measures): value for name, value in self.errors.items()}
        record |= {f"principal_cost_{name}": value for name, value in self.quantiles.items()}
        if self.errors and self.method != "exact":
            record["meets_tolerance"] = self.meets_tolerance
        if self.equilibria_found is not None:
            record[own_column(EQUILIBRIA_FOUND, measures)] = self.equilibria_found
        if self.method == "searched":
            record["plays_as"] = self.plays_as
        if game.outside_cost is not None:
            record |= {own_column(x, measures): self.presence.get(x) for x in PRESENCE}
        kind = "stderr" if self.is_sampled else "error"
        record |= {own_column(f"{x}_{kind}", measures): y for x, y in self.presence_errors.items()}
        if self.shares:
            record[own_column(SHARES, measures)] = self.shares
        if game.plausible is not None:
            record["implausible"] = [breach.record() for breach in self.breaches]
        return {key: None if _is_nan(value) else value for key, value in record.items()}


def as_share(number: Array) -> Array:
    """Rounding error must not take a share out of its range, or just off either end."""
    return np.clip(np.round(number, 14), 0.0, 1.0)


def is_negligible(error: float, figures: Iterable[float]) -> bool:
    """Whether an error is too small to show beside some figures."""
    return error <= 1e-5 * max((abs(x) for x in figures if math.isfinite(x)), default=0.0)


def _is_nan(value: Any) -> bool:
    return isinstance(value, float) and math.isnan(value)


def error_column(measure: str, outcomes: Collection[str]) -> str:
    """The name of a grid's error for a measure."""
    return own_column(f"{measure}_error", outcomes)


def own_column(name: str, outcomes: Collection[str]) -> str:
    """The name of a built-in column. It gains an underscore if an outcome has it."""
    while name in outcomes:
        name += "_"
    return name


def row_columns(game: Game, rows: Sequence[Row]) -> Columns:
    """A line for each row, with the columns of the JSON."""
    records = [row.record(game) for row in rows]
    any_searched = any(row.method == "searched" for row in rows)
    any_from_grid = any(row.errors and row.method != "exact" for row in rows)
    for record in records:
        if any_searched:
            record["plays_as"] = record.get("plays_as") or ""
        if any_from_grid:
            record.setdefault("meets_tolerance", True)
        shares = record.pop(own_column(SHARES, game.names.outcomes), {})
        record |= {own_column(SHARE_OF + x, game.names.outcomes): y for x, y in shares.items()}
        if "implausible" in record:
            breaches = [
                f"{b['variable']} from round {b['first_round']}" for b in record["implausible"]
            ]
            record["implausible"] = "; ".join(breaches)
    names = dict.fromkeys(name for record in records for name in record)
    return {
        name: [np.nan if record.get(name) is None else record[name] for record in records]
        for name in names
    }
