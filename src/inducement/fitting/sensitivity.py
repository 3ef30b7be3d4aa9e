"""Which of the numbers that a log left open decide the choice among the scenario's rules."""

import dataclasses
import functools
import itertools
import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from inducement.cases.case import case_of
from inducement.cases.evaluator import Evaluator
from inducement.cases.guesses import ROUGH, Guess, crossing
from inducement.cases.ranking import FEW_QUIT, may_be_best
from inducement.cases.rows import Row
from inducement.files.scenario import Scenario
from inducement.fitting.comparable import comparable_rules
from inducement.fitting.unknowns import DISCOUNT
from inducement.solvers.costs import cost_margin
from inducement.spec.errors import InducementError
from inducement.spec.uses import parameters_in
from inducement.strategies.forward_looking import ForwardLooking

_MOST_GUESSES = {"exact": 12, "endless": 3, "grid": 2}
"""By what sets an audit's pace. Only the quickest also seek where the best rule changes."""
_HALVINGS = 3


class GuessEnd(NamedTuple):
    """The choice of rule at one end of a guess's range."""

    value: float
    best: str | None
    """The rule that is best at the guess, unless another is clearly cheaper. None with no costs."""
    saving: float
    """By how much that other is cheaper per round. Infinite if the first no longer competes."""
    switch: float | None
    """About where, on the way to this end, the first rule stops being the cheapest, if sought."""


class MovedGuess(NamedTuple):
    """One guess, moved each way while the other numbers stay."""

    guess: Guess
    ends: tuple[GuessEnd, GuessEnd]

    @property
    def matters(self) -> bool:
        return any(end.saving > 0 for end in self.ends)


class BestRule(NamedTuple):
    """The cheapest rule at the fitted numbers, and what that turns on."""

    name: str
    principal_cost: float
    loses_agents: bool
    """Whether that cost counts many agents who would quit, as no rule keeps them."""
    discount: float
    """The agents', at which the rules were compared."""
    compared: tuple[str, ...]
    tied: tuple[str, ...]
    """The others that cannot be told from it."""
    passed_over: tuple[str, ...]
    """Those that are cheaper only if the agents who would quit are counted."""
    method: str
    """`exact`, or `grid` if the comparisons rest on the coarsest grids."""
    moved: list[MovedGuess]
    """Some guesses are left out, where there are too many to try them all."""


class _Standings(NamedTuple):
    """The rows of the rules that may be called the best, cheapest first."""

    rows: list[Row]
    passed_over: tuple[str, ...] = ()

    def lead(self, rule: str) -> float:
        """How much cheaper a rule is than the best of the others, plus what may be error."""
        own = next((row for row in self.rows if row.rule == rule), None)
        rival = next((row for row in self.rows if row.rule != rule), None)
        if own is None or rival is None:
            return math.nan if own is rival else math.inf if own else -math.inf
        return rival.principal_cost - own.principal_cost + _margin(own, rival)

    def end(self, rule: str, value: float, switch: float | None) -> GuessEnd:
        if not self.lead(rule) < 0:
            return GuessEnd(value, rule if self.rows else None, 0.0, None)
        own = next((row.principal_cost for row in self.rows if row.rule == rule), math.inf)
        return GuessEnd(value, self.rows[0].rule, own - self.rows[0].principal_cost, switch)


def _margin(first: Row, second: Row) -> float:
    stderr = math.hypot(first.stderr("principal_cost"), second.stderr("principal_cost"))
    return cost_margin(first.principal_cost, second.principal_cost, stderr)


def best_rule(
    scenario: Scenario, discount: float, guesses: Sequence[Guess], method: str
) -> BestRule | None:
    """Audit the rules again with each guess at each end. None unless two can be compared."""
    methods = comparable_rules(scenario, method)
    if len(methods) < 2:
        return None
    method = "grid" if "grid" in methods.values() else "exact"
    pace = "endless" if method == "exact" and scenario.game.is_endless else method

    # A grid is slow, so one audit also prices each end of the numbers that no agent responds to.
    priced = [x for x in guesses if method == "grid" and _only_prices(scenario, x.name)]
    scenario, outcomes = _with_cost_changes(scenario, priced)

    @functools.cache
    def rows(name: str, value: float) -> list[Row]:
        moved, patience = ({}, value) if name == DISCOUNT else ({name: value}, discount)
        try:
            case = case_of(scenario.set(moved), list(methods), ForwardLooking(discount=patience))
            return [row for row in Evaluator(case, ROUGH).rows() if row.is_ranked]
        except InducementError:
            return []

    def compared(name: str, value: float) -> _Standings:
        if outcome := outcomes.get((name, value)):
            return _ranked(scenario, [_plus(row, outcome) for row in rows(DISCOUNT, discount)])
        return _ranked(scenario, rows(name, value))

    if not (centre := compared(DISCOUNT, discount)).rows:
        return None
    best = centre.rows[0].rule

    def end(guess: Guess, value: float) -> GuessEnd:
        def at(x: float) -> _Standings:
            return centre if x == guess.value else compared(guess.name, x)

        switch = None
        if pace == "exact" or guess in priced:
            steps = _HALVINGS * (guess not in priced)
            switch = crossing(lambda x: at(x).lead(best), guess.value, value, steps)
        return at(value).end(best, value, switch)

    audited = [each for each in guesses if each not in priced][: _MOST_GUESSES[pace]]
    tried = [each for each in guesses if each in (*priced, *audited)]
    moved = [MovedGuess(each, (end(each, each.low), end(each, each.high))) for each in tried]
    tied = tuple(row.rule for row in centre.rows[1:] if centre.lead(row.rule) >= 0)
    first = centre.rows[0]
    loses = (first.quit_share or 0) > FEW_QUIT and not scenario.game.prices_leaving
    return BestRule(
        best,
        first.principal_cost,
        loses,
        discount,
        tuple(methods),
        tied,
        centre.passed_over,
        method,
        moved,
    )


def _only_prices(scenario: Scenario, name: str) -> bool:
    """Whether a parameter is in the principal's cost, and in nothing that could change play."""
    document, game = scenario.document, scenario.game
    if game.principal_discount < 1 and not game.is_endless:
        return False  # Outcomes would weigh the rounds in another way.
    keys = [key for key in document if key not in ("principal", "outcomes", "uncertain")]
    keys += [f"principal.{key}" for key in document["principal"] if key != "cost"]
    is_stated = "contract" in document["principal"] and name in scenario.parameters
    return is_stated and name not in parameters_in(document, *keys)


def _with_cost_changes(
    scenario: Scenario, guesses: Sequence[Guess]
) -> tuple[Scenario, dict[tuple[str, float], str]]:
    """An outcome for what each end of each guess adds to the principal's cost, and their names."""
    cost, added = scenario.document["principal"]["cost"], {}
    names: dict[tuple[str, float], str] = {}
    for guess in guesses:
        for end in (guess.low, guess.high):
            names[guess.name, end] = name = f"change_in_principal_cost_{len(names)}"
            moved = re.sub(rf"\b{re.escape(guess.name)}\b", f"({end!r})", cost)
            added[f"outcomes.{name}"] = f"({moved}) - ({cost})"
    return scenario.set(added), names


def _plus(row: Row, outcome: str) -> Row:
    def added(figures: dict[str, float]) -> dict[str, float]:
        return figures and {"principal_cost": figures["principal_cost"] + figures[outcome]}

    parts = {key: added(getattr(row, key)) for key in ("values", "errors", "stderrs")}
    return dataclasses.replace(row, **parts)  # type: ignore[arg-type]


def _ranked(scenario: Scenario, rows: list[Row]) -> _Standings:
    rows = sorted(rows, key=lambda row: row.principal_cost)
    shares = np.array([row.quit_share or 0.0 for row in rows])
    kept = list(itertools.compress(rows, may_be_best(shares, scenario.game.prices_leaving)))
    cheaper = rows[: rows.index(kept[0])] if kept else []
    return _Standings(kept, tuple(row.rule for row in cheaper))
