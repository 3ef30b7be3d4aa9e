"""The numbers that a plan may change, and how far."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from inducement.cases.case import Case
from inducement.model.functions import Formulas
from inducement.model.protocol import Rule, principal_formulas
from inducement.numerics.arrays import Array
from inducement.spec import kinds
from inducement.spec.documents import number_at, path_of, value_at
from inducement.spec.errors import InputError, located, suggest
from inducement.spec.formulas import Scope, peers_of
from inducement.spec.settings import using
from inducement.spec.spans import span_from
from inducement.spec.syntax import Expression
from inducement.spec.uses import CIRCUMSTANCES, parameters_in

_RATES = {(kinds.SmoothingSettings, "rate"), (kinds.HazardSettings, "hazard")}
_BELIEFS = {"discount", "cost_noise_sd", "arms"}
"""Settings that say what a rule assumes, or how finely it works, and not what it offers."""
_MOST_WEIGHTS = 12


class Knob(NamedTuple):
    """One number, or a window's weights, by the name that `--set` takes."""

    name: str
    today: Any
    low: float = 0.0
    high: float = 1.0
    is_count: bool = False
    is_rate: bool = False
    """Whether its range is all that it can take."""

    @property
    def is_weights(self) -> bool:
        return isinstance(self.today, tuple)

    @property
    def label(self) -> str:
        """Its name without the way to its rule."""
        return (
            self.name.removeprefix("principal.rules.")
            .replace(".offers.", ".")
            .replace(".set.", ".")
        )

    def place_of(self, value: Any) -> Array:
        """Its coordinates, each from 0 to 1. Those of weights are each one's share of the rest."""
        if not self.is_weights:
            return np.clip([(value - self.low) / (self.high - self.low)], 0, 1)
        rest = np.cumsum(value[::-1])[::-1]
        return (np.array(value) / np.where(rest > 0, rest, 1))[:-1]

    def value_at(self, place: Array, digits: int | None = None) -> Any:
        """The inverse of `place_of`, to some significant digits. Weights keep their sum."""
        if not self.is_weights:
            value = self.low + float(place[0]) * (self.high - self.low)
            nearness = (1e-12 if digits is None else 0.1 ** (digits + 1)) * (self.high - self.low)
            for special in (self.today, self.low, self.high):
                if abs(value - special) <= nearness:
                    return special
            return min(max(_rounded(value, digits), self.low), self.high)
        shares = np.append(place, 1) * np.cumprod(np.append(1, 1 - place))
        if digits is not None:
            shares = np.diff(np.cumsum(shares).round(digits - 1), prepend=0)
        return tuple(_rounded(each * sum(self.today), 12) for each in shares.tolist())

    def allows_today(self) -> bool:
        return self.is_weights or self.low <= self.today <= self.high

    def is_at_edge(self, value: Any) -> bool:
        return not self.is_weights and not self.low < value < self.high


def _rounded(value: float, digits: int | None) -> float:
    return value if digits is None else float(f"{value:.{digits}g}")


def knobs_for(case: Case, vary: Any = None) -> dict[str, list[Knob]]:
    """For each rule, those named in `vary`, or else the contract's parameters and its settings.

    `vary` is a list of names, or a mapping from names to ranges, where None is the usual range.
    """
    usual = {name: list(_usual_knobs(case, name)) for name in case.rules}
    if vary is None:
        return usual
    wanted = [vary] if isinstance(vary, str) else vary
    wanted = wanted if isinstance(wanted, Mapping) else dict.fromkeys(wanted)
    knobs: dict[str, list[Knob]] = {name: [] for name in case.rules}
    for name, given in wanted.items():
        with located(f"vary {name}"):
            for rule, knob in _named(case, name, usual).items():
                knobs[rule].append(_within(case, knob, given))
    return knobs


def _usual_knobs(case: Case, name: str) -> Iterator[Knob]:
    scenario, rule = case.scenario, case.rules[name]
    if scenario is None or rule != scenario.rules.get(name):
        yield from _parameters(case, [])
        yield from _settings(name, rule.resolved(case.game), {})
        return
    entries, offers = scenario.document["principal"]["rules"], {}
    if isinstance(rule, kinds.MenuSettings):
        offers = scenario.checked.spec.principal.rules[name].settings.offers  # type: ignore[attr-defined]
    used = [name, *dict.fromkeys(each.rule for each in offers.values() if each.rule in entries)]
    for knob in _parameters(case, used):
        if not offers or any(knob.name not in each.set for each in offers.values()):
            yield knob
    for offer, each in offers.items():
        for parameter, value in each.set.items():
            key = f"principal.rules.{name}.offers.{offer}.set.{parameter}"
            if value and not isinstance(value_at(scenario.document, key), str):
                yield _around(case, key, value)
    for each in used:
        entry = entries[each] if isinstance(entries[each], Mapping) else {}
        yield from _settings(each, scenario.rules[each].resolved(case.game), entry)


def _parameters(case: Case, rules: Sequence[str]) -> Iterator[Knob]:
    """Those that only the contract and the rules use. An outcome only measures, so it may too."""
    if case.scenario is None:
        return
    document = case.scenario.document
    terms = parameters_in(document, "principal.contract", "principal.slope")
    terms |= parameters_in(document, *(f"principal.rules.{name}" for name in rules))
    fixed = parameters_in(document, *CIRCUMSTANCES, "principal.cost", "agent.cost", "stocks")
    for name, given in document.get("parameters", {}).items():
        value = float(case.scenario.parameters[name])
        is_own_number = not parameters_in(document, f"parameters.{name}")
        if name not in terms - fixed or not (is_own_number or not isinstance(given, str)):
            continue
        if (knob := _around(case, name, value)).low < knob.high:
            yield knob


def _settings(name: str, rule: Rule, entry: Mapping[str, Any]) -> Iterator[Knob]:
    """A setting that is a formula moves with its parameters instead."""
    for setting, value in rule:
        key = f"principal.rules.{name}.{setting}"
        if setting in _BELIEFS or "." in name or isinstance(entry.get(setting), str):
            continue
        if any(isinstance(rule, kind) and setting == own for kind, own in _RATES):
            yield Knob(key, float(value), is_rate=True)
        elif setting == "weights" and isinstance(rule, kinds.WindowSettings) and value:
            if 1 < len(value) <= _MOST_WEIGHTS and min(value) >= 0 < sum(value):
                yield Knob(key, tuple(value), is_rate=True)
        elif isinstance(value, float) and value:
            yield _around(None, key, value)
        elif type(value) is int and value > (setting == "every"):
            yield Knob(key, value, -(-value // 2), 2 * value, is_count=True)


def _around(case: Case | None, name: str, today: float) -> Knob:
    """Half to twice today's value. What looks like a rate stays at or below 1.

    A weight on peers takes any value from 0 to 1.
    """
    if case and 0 <= today <= 1 and _weighs_peers(case, name):
        return Knob(name, today)
    low, high = sorted((today / 2, 2 * today))
    contract, parameter = case and case.game.contract, name.rpartition(".")[2]
    is_rate = 0 < today < 1
    if case and isinstance(contract, Formulas) and parameter in contract.parameters:
        variables = set(case.game.names.variables)
        is_rate &= any(_is_rate_in(tree, parameter, variables) for tree in contract.trees)
    return Knob(name, today, low, min(high, 1.0) if is_rate else high)


def _weighs_peers(case: Case, name: str) -> bool:
    if case.game.peers is None:
        return False
    trees = [tree for rule in case.rules.values() for tree in principal_formulas(case.game, rule)]
    peers = set(map(peers_of, case.game.names.variables))
    return any(_is_rate_in(tree, name, peers) for tree in trees)


def _is_rate_in(tree: Expression, name: str, variables: set[str]) -> bool:
    """Whether it multiplies an amount that varies, as a commission does and a lump sum does not."""
    if tree.kind == "product" and any(
        part.kind == "name" and part.word == name for part in tree.parts
    ):
        amounts = (part for part in tree.parts if part.kind != "comparison")
        if any(part.names() & variables for part in amounts):
            return True
    return any(_is_rate_in(part, name, variables) for part in tree.parts)


def _named(case: Case, name: str, usual: Mapping[str, list[Knob]]) -> dict[str, Knob]:
    """The knob of this name under each rule that it bears on. A setting may go by a short name."""
    scenario = case.scenario
    is_parameter = scenario is not None and name in scenario.parameters
    found = {
        rule: knob
        for rule, knobs in usual.items()
        for knob in knobs
        if name == knob.name or (not is_parameter and f".{knob.label}".endswith(f".{name}"))
    }
    if found and not is_parameter:
        return found
    labels = [knob.label for knobs in usual.values() for knob in knobs]
    if scenario is None:
        raise InputError(f"no rule has this setting. {suggest(name, labels)}")
    path = path_of(scenario.document, name)
    today = number_at(scenario.document, name, Scope(scenario.parameters))
    if today is None:
        raise InputError(f"the scenario has no number of this name. {suggest(name, labels)}")
    if path[0] in ("horizon", "history", "format"):
        raise InputError("a plan keeps this as it is. Compare its values with `sweep`.")
    owners = [rule for rule in usual if path[:2] != ("principal", "rules") or rule == path[2]]
    if not owners:
        raise InputError(f"the rule '{path[2]}' is not among those compared.")
    return dict.fromkeys(owners, _around(case, name, today))


def _within(case: Case, knob: Knob, given: Any) -> Knob:
    if given is None:
        if knob.low == knob.high:
            raise InputError(f"it is 0 today, so give a range, as in {knob.name}=0:10.")
        return knob
    if knob.is_weights:
        raise InputError("weights take no range: they stay at 0 or more, and keep their sum.")
    with using(Scope(case.game.parameters)):
        low, high = span_from(given)
    if knob.is_count and math.ceil(low) > high:
        raise InputError("this is a count, and the range has no whole number in it.")
    low, high = (math.ceil(low), math.floor(high)) if knob.is_count else (low, high)
    return knob._replace(low=low, high=high, is_rate=knob.is_rate and (low, high) == (0, 1))
