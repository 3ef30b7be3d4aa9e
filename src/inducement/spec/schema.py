"""The shape of a scenario: its tables and keys, and what each may hold."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, PlainValidator, model_validator

from inducement.spec import kinds, limits
from inducement.spec.errors import InputError, suggest
from inducement.spec.payoffs import COST_OF
from inducement.spec.polynomials import is_plain
from inducement.spec.settings import (
    Correlation,
    Fraction,
    Horizon,
    KeyedError,
    NonNegative,
    Number,
    RoundsOrNone,
    Settings,
    between,
    current_scope,
)
from inducement.spec.spans import spans_from
from inducement.spec.syntax import Expression

FORMAT = 1
SLOPE_KINDS = ("ideal", "tuned")

DEFAULT_RULES = {
    "fixed": {"kind": "fixed"},
    "etc": {"kind": "etc"},
    "bayes": {"kind": "bayes"},
    "doubling": {"kind": "doubling"},
    "smoothing": {"kind": "smoothing", "rate": 0.2},
}
DEFAULT_STRATEGIES = {
    "myopic": {"kind": "myopic"},
    "impatient": {"kind": "forward-looking", "discount": 0.9},
    "patient": {"kind": "forward-looking", "discount": 1},
}


def default_rules(has_types: bool, has_peers: bool = False) -> dict[str, Any]:
    """The rules of a scenario that lists none.

    With no type, there is nothing to learn. With peers, `etc` has no default length.
    """
    if not has_types:
        return {"fixed": DEFAULT_RULES["fixed"]}
    return {name: rule for name, rule in DEFAULT_RULES.items() if not (has_peers and name == "etc")}


def default_strategies(has_peers: bool) -> dict[str, Any]:
    """The strategies of a scenario that lists none."""
    colluding = {"colluding": {"kind": "colluding", "discount": 1}} if has_peers else {}
    return DEFAULT_STRATEGIES | colluding


def _slope(given: Any) -> Any:
    scope = current_scope()
    if isinstance(given, Mapping):
        if not all(isinstance(row, Mapping) for row in given.values()):
            raise InputError("write a table of slopes as { action = { signal = number } }.")
        return {
            action: {signal: scope.number(entry) for signal, entry in row.items()}
            for action, row in given.items()
        }
    if isinstance(given, str) and given.isidentifier() and given not in scope.parameters:
        if given.casefold() not in SLOPE_KINDS:
            choices = [*SLOPE_KINDS, *scope.parameters]
            raise InputError(f"unknown slope '{given}'. {suggest(given, choices)}")
        return given.casefold()
    return scope.number(given)


def _label(given: Any) -> str:
    if not isinstance(given, str) or not 0 < len(text := " ".join(given.split())) <= limits.LABEL:
        raise InputError(f"give from 1 to {limits.LABEL} characters, in quotes.")
    return text


Label = Annotated[str, PlainValidator(_label)]
Formula = Annotated[Expression, PlainValidator(lambda given: current_scope().formula(given))]
NameList = Annotated[tuple[str, ...], BeforeValidator(lambda x: [x] if isinstance(x, str) else x)]
RuleChoice = Annotated[kinds.Choice, PlainValidator(lambda x: kinds.choose(x, kinds.RULES))]
StrategyChoice = Annotated[
    kinds.Choice, PlainValidator(lambda x: kinds.choose(x, kinds.STRATEGIES))
]


class _Section(Settings):
    @classmethod
    def advise_on(cls, unknown_key: str) -> str:
        key = COST_OF.get(unknown_key, unknown_key)
        homes = [place for place, section in SECTIONS.items() if key in section.model_fields]
        if homes:
            return f"It belongs {' or '.join(homes)}."
        payoffs = [payoff for payoff, cost in COST_OF.items() if cost in cls.model_fields]
        return suggest(unknown_key, [*cls.model_fields, *payoffs])


def _require_listed(key: str, values: tuple[float, ...], distinct: bool = True) -> None:
    if not 1 <= len(values) <= limits.LISTED_VALUES:
        raise KeyedError(key, f"give from 1 to {limits.LISTED_VALUES:,} values.")
    if distinct and all(map(is_plain, values)) and len(set(values)) < len(values):
        raise KeyedError(key, "a value is listed twice. Give each one once.")


def _require_only(section: Settings, allowed: set[str], what: str) -> None:
    for key in sorted(section.model_fields_set - allowed):
        raise KeyedError(key, f"{what} does not take this. Remove it.")


def _require_given(section: Settings, *keys: str) -> None:
    for key in keys:
        if key not in section.model_fields_set:
            raise KeyedError(key, "this is required. Add it.")


class TypeSpec(_Section):
    mean: Number = 0.0
    sd: NonNegative = 0.0
    distribution: Literal["normal", "lognormal"] = "normal"
    persistence: Correlation = 1.0
    drift_sd: NonNegative = 0.0
    common_drift_sd: NonNegative = 0.0
    trend: Number = 0.0
    values: tuple[Number, ...] | None = None
    chances: tuple[Fraction, ...] | None = None
    """Equal, if left out."""

    @model_validator(mode="after")
    def _one_distribution(self) -> Self:
        if self.values is None:
            _require_given(self, *(["mean", "sd"] if self.chances is None else ["values"]))
            if self.distribution == "lognormal" and is_plain(self.mean) and self.mean <= 0:
                raise KeyedError("mean", "a lognormal type's mean must be above 0.")
            return self
        _require_only(self, {"values", "chances"}, "a type with listed `values` is constant, and")
        _require_listed("values", self.values)
        if self.chances is not None:
            if len(self.chances) != len(self.values):
                raise KeyedError("chances", f"give one for each of the {len(self.values)} values.")
            if is_plain(total := sum(self.chances)) and abs(total - 1) > 1e-6:
                raise KeyedError("chances", f"these must sum to 1, but they sum to {total:.7g}.")
        return self


class ConditionSpec(_Section):
    chance: Fraction | None = None
    cycle: tuple[Number, ...] | None = None
    mean: Number = 0.0
    sd: NonNegative = 0.0
    persistence: Correlation = 0.0
    notice: Annotated[int, between(0, limits.NOTICE, whole=True)] = 0

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if self.chance is not None:
            _require_only(self, {"chance", "notice"}, "a condition with a `chance`")
        elif self.cycle is not None:
            _require_only(self, {"cycle", "notice"}, "a condition with a `cycle`")
            _require_listed("cycle", self.cycle, distinct=False)
        elif not {"mean", "sd"} <= self.model_fields_set:
            raise InputError("give a `chance`, a `cycle`, or a `mean` and an `sd`.")
        return self


class StockSpec(_Section):
    start: Number = 0.0
    next: Formula


class SignalSpec(_Section):
    value: Formula
    noise_sd: NonNegative
    common_sd: NonNegative = 0.0


class PeersSpec(_Section):
    count: Annotated[int, between(2, limits.GROUP, whole=True)]


class RangeSpec(_Section):
    min: Number = -float("inf")
    max: Number = float("inf")

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if is_plain(self.min) and is_plain(self.max) and self.min >= self.max:
            raise InputError("`min` must be below `max`.")
        return self


class BoundSpec(RangeSpec):
    values: tuple[Number, ...] | None = None

    @model_validator(mode="after")
    def _range_or_list(self) -> Self:
        if self.values is not None:
            _require_only(self, {"values"}, "an action with listed `values`")
            _require_listed("values", self.values)
        elif not self.model_fields_set:
            raise InputError("give a `min`, a `max`, or a list of `values`.")
        return self


class PrincipalSpec(_Section):
    actions: NameList
    cost: Formula
    slope: Annotated[Any, PlainValidator(_slope)] = "ideal"
    contract: dict[str, Formula] | None = None
    discount: Fraction = 1.0
    outside_cost: Formula | None = None
    rules: dict[str, RuleChoice]


class AgentSpec(_Section):
    actions: NameList
    cost: Formula
    bounds: dict[str, BoundSpec] = {}  # noqa: RUF012 (pydantic copies defaults)
    outside_cost: Number | None = None
    risk_aversion: NonNegative = 0.0
    quits: Annotated[Literal["at-start", "any-round"], BeforeValidator(kinds.spelled)] = "at-start"
    strategies: dict[str, StrategyChoice]


class LabelsSpec(_Section):
    principal: Label | None = None
    agent: Label | None = None
    agents: Label | None = None
    round: Label | None = None
    rounds: Label | None = None
    unit: Label | None = None
    payoff: Label | None = None


class ScenarioSpec(_Section):
    """A scenario with every number evaluated and every formula parsed."""

    format: int = FORMAT
    horizon: Horizon
    history: RoundsOrNone = 0
    labels: LabelsSpec | None = None
    parameters: dict[str, Any] = {}  # noqa: RUF012 (pydantic copies defaults)
    definitions: dict[str, Any] = {}  # noqa: RUF012
    types: dict[str, TypeSpec] = {}  # noqa: RUF012
    conditions: dict[str, ConditionSpec] = {}  # noqa: RUF012
    stocks: dict[str, StockSpec] = {}  # noqa: RUF012
    signals: dict[str, SignalSpec]
    correlations: tuple[tuple[str, str, Correlation], ...] = ()
    peers: PeersSpec | None = None
    principal: PrincipalSpec
    agent: AgentSpec
    outcomes: dict[str, Formula] = {}  # noqa: RUF012
    plausible: dict[str, RangeSpec] = {}  # noqa: RUF012
    uncertain: Annotated[Any, PlainValidator(spans_from)] = {}  # noqa: RUF012
    """A `Interval` for each name that `--set` would take."""


SECTIONS: dict[str, type[Settings]] = {
    "at the top of the file, above the first [table]": ScenarioSpec,
    "under [principal]": PrincipalSpec,
    "under [agent]": AgentSpec,
    "on a type": TypeSpec,
    "on a signal": SignalSpec,
}
