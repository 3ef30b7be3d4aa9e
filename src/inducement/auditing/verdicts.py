"""What an audit's rows show, as plain data. `findings` puts it into words."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from inducement.auditing.endgame import Ending
from inducement.cases.case import Case
from inducement.cases.ranking import may_be_best
from inducement.cases.rows import Row
from inducement.solvers.costs import cost_margin

_FLATTERING = 0.05
"""The ending is reported if it hides this share of a row's regret."""


class Ranking(NamedTuple):
    """The bounded rows of one strategy, cheapest first."""

    rows: list[Row]
    winners: list[Row]
    """Those that cannot be told from the cheapest, among those that may be called the best."""
    passed_over: list[Row]
    """Those that are cheaper still, but only if the agents who would quit are counted."""


class Effect(NamedTuple):
    """A row beside myopic play under the same rule, whose row the table may lack."""

    row: Row
    myopic: Row | None
    size: float
    """The rise in the principal's cost or, with no myopic row, the agent's gain."""
    margin: float
    """How much of that may be rounding or sampling error."""


class Effects(NamedTuple):
    """What some strategies change, next to myopic play."""

    largest: Effect | None
    """None if no effect is clearly above zero."""
    stands_out: bool
    """Whether it is clearly larger than under every other rule, of at least two."""
    under_best_rule: Effect | None
    """The same strategy's effect under its cheapest rule, if that is another and clear too."""
    harmless: list[Effect]
    """Under the rules at which every one of these rows is bounded and has no such effect."""


class Flattery(NamedTuple):
    """The row whose cost the game's ending lowers most."""

    row: Row
    unending_cost: float
    """Infinite if the agent's gain would be unbounded."""
    stands_out: bool
    best_rules: list[Row]
    """The cheapest with no end in sight. Empty unless several rules were checked."""
    all_checked: bool


@dataclass(frozen=True, eq=False)
class Verdicts:
    """Comparisons between rows, which allow for rounding and sampling error."""

    case: Case
    rows: list[Row]
    known_type_cost: float

    def looks_ahead(self, row: Row) -> bool:
        return self.case.strategies[row.strategy].plans_ahead

    def colludes(self, row: Row) -> bool:
        return self.case.strategies[row.strategy].colludes

    def is_myopic(self, row: Row) -> bool:
        return self.case.strategies[row.strategy].is_myopic

    def ranking(self, strategy: str) -> Ranking:
        rows = [row for row in self.rows if row.strategy == strategy and row.is_ranked]
        rows.sort(key=lambda row: (row.principal_cost, row.rule))
        fit = self._competing(rows)
        tied = [r for r in fit if _gap(r, fit[0]) <= self._margin(fit[0], r)]
        cheaper = rows[: rows.index(fit[0])] if fit else []
        return Ranking(rows, sorted(tied, key=lambda row: row.rule), cheaper)

    def _competing(self, rows: list[Row]) -> list[Row]:
        shares = np.array([row.quit_share or 0.0 for row in rows])
        return list(itertools.compress(rows, may_be_best(shares, self.case.game.prices_leaving)))

    def effects(self, chosen: Callable[[Row], bool]) -> Effects:
        """Of the rows that `chosen` accepts."""
        rows = sorted(filter(chosen, self.rows), key=lambda row: (row.rule, row.strategy))
        effects = [self._effect(row) for row in rows if _has_figures(row)]
        clear = [each for each in effects if each.size > each.margin]
        exposed = {each.row.rule for each in clear} | {r.rule for r in rows if not _has_figures(r)}
        harmless = [each for each in effects if each.row.rule not in exposed]
        if not clear:
            return Effects(None, False, None, harmless)
        largest = max(clear, key=lambda each: each.size)
        others = [each for each in effects if each.row.rule != largest.row.rule]
        stands_out = bool(others) and all(map(_has_figures, rows))
        stands_out &= all(
            largest.size - each.size > math.hypot(largest.margin, each.margin) for each in others
        )
        best = self._competing(self.ranking(largest.row.strategy).rows)[0]
        under_best = next((e for e in clear if e.row is best and e is not largest), None)
        return Effects(largest, stands_out, under_best, harmless)

    def fruitless_searches(self) -> list[Row]:
        """The searched rows whose gain cannot be told from zero."""
        searched = [row for row in self.rows if row.method == "searched" and row.is_bounded]
        return [row for row in searched if row.agent_gain <= _gain_margin(row)]

    def gains(self, row: Row) -> bool:
        """Whether the agent's gain is clearly above zero."""
        return row.agent_gain > _gain_margin(row)

    def is_dearer(self, row: Row, other: Row) -> bool:
        """Whether the principal's cost is clearly higher in the first."""
        return _gap(row, other) > self._margin(row, other)

    def is_flattered(self, row: Row, unending_cost: float) -> bool:
        """Whether the game's ending hides much of the row's cost."""
        regret = abs(row.principal_cost - self.known_type_cost)
        return unending_cost - row.principal_cost > _FLATTERING * regret + self._margin(row)

    def flattery(self, ending: Ending) -> Flattery | None:
        costs = {
            row: math.inf if other.principal_cost is None else other.principal_cost
            for row in self.rows
            if (other := ending.checked.get((row.rule, row.strategy)))
        }
        rises = {row: cost - row.principal_cost for row, cost in costs.items()}
        flattered = [row for row, cost in costs.items() if self.is_flattered(row, cost)]
        if not flattered:
            return None
        worst = max(flattered, key=lambda row: (rises[row], row.rule, row.strategy))
        others = [rise for row, rise in rises.items() if row.rule != worst.rule]
        stands_out = bool(others and rises[worst] > max(others) + self._margin(worst))
        ranked = self._competing(self.ranking(worst.strategy).rows)
        checked = {row: costs[row] for row in ranked if row in costs}
        least = min(checked.values(), default=math.inf)
        margin = cost_margin(least, self.known_type_cost)
        best = [row for row, cost in checked.items() if cost - least <= margin]
        return Flattery(
            worst,
            costs[worst],
            stands_out and not ending.unchecked,
            best if len(checked) > 1 else [],
            len(checked) == len(ranked),
        )

    def _effect(self, row: Row) -> Effect:
        baselines = (r for r in self.rows if r.rule == row.rule and self.is_myopic(r))
        myopic = next((r for r in baselines if r.is_ranked), None)
        if myopic is None:
            return Effect(row, None, row.agent_gain, _gain_margin(row))
        margin = self._margin(row, myopic)
        if myopic.stderrs and row.extra_cost_stderr is not None:
            margin = cost_margin(row.principal_cost, self.known_type_cost, row.extra_cost_stderr)
        return Effect(row, myopic, _gap(row, myopic), margin)

    def _margin(self, *rows: Row) -> float:
        errors = [row.stderr("principal_cost") for row in rows]
        return cost_margin(rows[0].principal_cost, self.known_type_cost, math.hypot(*errors))


def _has_figures(row: Row) -> bool:
    return row.is_ranked and not math.isnan(row.agent_gain)


def _gap(first: Row, second: Row) -> float:
    return first.principal_cost - second.principal_cost


def _gain_margin(row: Row) -> float:
    if row.method == "exact":  # Its rounding error is already removed.
        return 0.0
    return 2 * row.stderr("agent_gain") + 1e-12 * abs(np.nan_to_num(row.values["agent_cost"]))
