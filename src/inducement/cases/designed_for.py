"""The numbers that a rule was designed for, and whether a case still has them."""

import dataclasses
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from inducement.cases.case import Case
from inducement.cases.expected_costs import expected_costs
from inducement.files.saved_rules import SavedRule, read_about
from inducement.model.functions import Formulas
from inducement.model.game import Game
from inducement.model.names import AGENT, PRINCIPAL
from inducement.model.protocol import Strategy
from inducement.model.quadratic.game import QuadraticGame
from inducement.numerics.arrays import Array
from inducement.spec.errors import InducementError

_SAME = 1e-9


class Change(NamedTuple):
    """A setting that differs. Its values are None where it is not set, or is not one number."""

    setting: str
    was: float | None = None
    now: float | None = None


class Mismatch(NamedTuple):
    """How a case differs from what a saved rule was designed for. Empty if its file cannot tell."""

    changes: tuple[Change, ...] = ()
    costs: tuple[float, float] | None = None
    """The cost that the file records and the same cost now, where only that shows a change."""

    @property
    def is_certain(self) -> bool:
        return bool(self.changes or self.costs)


def design_record(case: Case, against: Mapping[str, Strategy]) -> dict[str, Any]:
    """What a saved rule keeps under `about`, so that a later case can be compared with it."""
    return {
        "parameters": _parameters(case),
        "game": _game_numbers(case.game),
        "strategies": {name: _settings(name, each) for name, each in against.items()},
    }


def mismatches(case: Case) -> dict[str, Mismatch]:
    """The case's saved rules, less those that were designed for its own numbers."""
    saved = {name: rule for name, rule in case.rules.items() if isinstance(rule, SavedRule)}
    found = {name: _mismatch(case, rule) for name, rule in saved.items()}
    return {name: mismatch for name, mismatch in found.items() if mismatch is not None}


def _mismatch(case: Case, rule: SavedRule) -> Mismatch | None:
    table, about, game = rule.tables[0], read_about(rule.path), case.game
    horizon = table.horizon if game.is_endless else game.horizon  # The rule never changes.
    changes = _changes(
        {"horizon": table.horizon, "history": table.history},
        {
            "horizon": horizon,
            "history": game.clock.history,
        },
    )
    strategies = (case.scenario.strategies if case.scenario else {}) | case.strategies
    if game.why_not_quadratic:
        return Mismatch((*changes, Change("the game's form")))
    if not (recorded := _table_at(about, "game")):
        return Mismatch(changes) if changes else _by_cost(game, rule, about, strategies)
    in_game = _changes(recorded, _game_numbers(game))
    for name, settings in _table_at(about, "strategies").items():
        if name in strategies and isinstance(settings, dict):
            in_game += _changes(settings, _settings(name, strategies[name]))
    if in_game:  # Parameters are named first, as users know them. An idle one changes nothing.
        before, now = _table_at(about, "parameters"), _parameters(case)
        changes += tuple(c for c in _changes(before, now) if c.setting in before.keys() & now)
    return Mismatch(changes + in_game) if changes or in_game else None


def _by_cost(
    game: Game, rule: SavedRule, about: dict[str, Any], strategies: Mapping[str, Strategy]
) -> Mismatch | None:
    """For a file that records only its aim and its cost: does it still cost that?"""
    against, recorded = _table_at(about, "against"), _number(about.get("principal_cost"))
    if recorded is None or rule.offer or not against or not against.keys() <= strategies.keys():
        return Mismatch()
    # A design keeps a stated slope, and a saved rule plays its own, so the cost cannot show this.
    if (stated := game.quadratic.stated_slope) is not None:
        stages = [table.build(game.quadratic).constant_stage() for table in rule.tables]
        if not all(x and np.allclose(x.slope, stated, _SAME, 0) for x in stages):
            return Mismatch((Change(_slope_setting(game.quadratic)),))
    everyone = dataclasses.replace(game.types, population=game.types.gaussian_prior)
    game = dataclasses.replace(game, types=everyone)
    try:
        costs = [float(expected_costs(game, rule, strategies[n]).principal_cost) for n in against]
    except InducementError:
        return Mismatch()
    shares = [_number(share) or 0.0 for share in against.values()]
    cost = max(costs) if about.get("worst_case") else float(np.dot(shares, costs))
    return None if _same(recorded, cost) else Mismatch(costs=(recorded, cost))


def _table_at(about: dict[str, Any], key: str) -> dict[str, Any]:
    """`about` is free text, so a key may hold anything."""
    return about[key] if isinstance(about.get(key), dict) else {}


def _number(value: Any) -> float | None:
    return value if isinstance(value, int | float) and abs(value) < 1e300 else None


def _same(first: Any, second: Any) -> bool:
    if isinstance(first, dict) and isinstance(second, dict):
        return not _changes(first, second)
    if _number(first) is None or _number(second) is None:
        return bool(first == second)
    return math.isclose(first, second, rel_tol=_SAME)


def _changes(before: Mapping[str, Any], now: Mapping[str, Any]) -> tuple[Change, ...]:
    return tuple(
        Change(setting, _number(before.get(setting)), _number(now.get(setting)))
        for setting in {**before, **now}
        if not _same(before.get(setting), now.get(setting))
    )


def _parameters(case: Case) -> dict[str, float]:
    parameters = case.scenario.parameters if case.scenario else {}
    return {name: float(value) for name, value in parameters.items()}


def _settings(name: str, strategy: Strategy) -> dict[str, Any]:
    plain = {key: x for key, x in strategy if _number(x) is not None or key == "pose_as"}
    return {f"agent.strategies.{name}.{key}": value for key, value in plain.items()}


def _game_numbers(whole: Game) -> dict[str, Any]:
    """By scenario key, so that the order of the variables does not matter."""
    game = whole.quadratic
    names, x = game.names, ("1", *game.names.variables)
    known = ("1", *names.types)
    numbers: dict[str, Any] = {}
    for i, name in enumerate(names.types):
        numbers |= {
            f"types.{name}.mean": float(game.prior.mean[i]),
            f"types.{name}.sd": math.sqrt(game.prior.covariance[i, i]),
            f"types.{name}.persistence": float(game.persistence[i]),
            f"types.{name}.drift_sd": math.sqrt(game.drift_covariance[i, i]),
            f"types.{name}.trend": float(game.trend[i]),
        }
    for i, name in enumerate(names.signals):
        value = _terms(game.signal[i : i + 1], ["1"], known + names.agent_actions)
        numbers[f"signals.{name}.value"] = value
        numbers[f"signals.{name}.noise_sd"] = math.sqrt(game.noise_covariance[i, i])
    numbers["correlations"] = {
        **dict(_correlations(game.prior.covariance, names.types)),
        **dict(_correlations(game.noise_covariance, names.signals)),
    }
    numbers["principal.cost"] = _terms(game.costs[PRINCIPAL], x, x)
    numbers["agent.cost"] = _terms(game.costs[AGENT], x, x)
    numbers["principal.discount"] = float(game.principal_discount)
    if game.stated_slope is not None:
        terms = _terms(game.stated_slope, names.principal_actions, names.signals)
        if game.stated_offset is not None:
            terms |= _terms(game.stated_offset, names.principal_actions, known)
        numbers[_slope_setting(game)] = terms
    if game.risk_aversion is not None:
        numbers["agent.risk_aversion"] = float(game.risk_aversion)
    if game.outside_cost is not None:
        numbers["agent.outside_cost"] = float(game.outside_cost)
    if (outside := whole.principal_outside_cost) is not None:
        numbers["principal.outside_cost"] = _formula_numbers(outside)
    return numbers


def _formula_numbers(formula: Formulas) -> Any:
    """A number, or a polynomial's terms, or a word for any other formula."""
    try:
        terms = {"*".join(names) or "1": float(x) for names, x in formula.terms(0).items() if x}
    except InducementError:
        return "not a polynomial"
    return terms.get("1", 0.0) if terms.keys() <= {"1"} else terms


def _slope_setting(game: QuadraticGame) -> str:
    return "principal.slope" if game.stated_offset is None else "principal.contract"


def _terms(matrix: Array, rows: Sequence[str], columns: Sequence[str]) -> dict[str, float]:
    """The entries that are not zero. A symmetric pair is held once."""
    return {
        "*".join(sorted((rows[i], columns[j]))): float(matrix[i, j])
        for i, j in zip(*np.nonzero(matrix), strict=True)
    }


def _correlations(covariance: Array, names: Sequence[str]) -> Iterator[tuple[str, float]]:
    sds = np.sqrt(covariance.diagonal())
    scales = np.outer(sds, sds)
    above = np.triu(covariance / np.where(scales > 0, scales, 1.0), 1)
    yield from _terms(above, names, names).items()
