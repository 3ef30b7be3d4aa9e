"""The shape of a scenario: its tables and keys, and what each may hold."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, PlainValidator, model_validator

from inducement.spec import kinds
from inducement.spec.errors import InputError, suggest
from inducement.spec.formulas import Polynomial, is_plain
from inducement.spec.settings import (
    Correlation,
    Fraction,
    NonNegative,
    Number,
    Rounds,
    RoundsOrNone,
    Settings,
    current_scope,
)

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


Formula = Annotated[Polynomial, PlainValidator(lambda given: current_scope().polynomial(given))]
Names = Annotated[tuple[str, ...], BeforeValidator(lambda x: [x] if isinstance(x, str) else x)]
RuleChoice = Annotated[kinds.Choice, PlainValidator(lambda x: kinds.choose(x, kinds.RULES))]
StrategyChoice = Annotated[
    kinds.Choice, PlainValidator(lambda x: kinds.choose(x, kinds.STRATEGIES))
]


class _Section(Settings):
    @classmethod
    def advise_on(cls, unknown_key: str) -> str:
        homes = [
            place for place, section in SECTIONS.items() if unknown_key in section.model_fields
        ]
        return f"It belongs {' or '.join(homes)}." if homes else super().advise_on(unknown_key)


class TypeSpec(_Section):
    mean: Number
    sd: NonNegative
    persistence: Correlation = 1.0
    drift_sd: NonNegative = 0.0
    trend: Number = 0.0


class SignalSpec(_Section):
    value: Formula
    noise_sd: NonNegative


class RangeSpec(_Section):
    min: Number = -float("inf")
    max: Number = float("inf")

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if is_plain(self.min) and is_plain(self.max) and self.min >= self.max:
            raise InputError("`min` must be below `max`.")
        return self


class PrincipalSpec(_Section):
    actions: Names
    cost: Formula
    slope: Annotated[Any, PlainValidator(_slope)] = "ideal"
    contract: dict[str, Formula] | None = None
    discount: Fraction = 1.0
    rules: dict[str, RuleChoice]


class AgentSpec(_Section):
    actions: Names
    cost: Formula
    outside_cost: Number | None = None
    strategies: dict[str, StrategyChoice]


class ScenarioSpec(_Section):
    """A scenario with every formula evaluated."""

    format: int = FORMAT
    horizon: Rounds
    history: RoundsOrNone = 0
    parameters: dict[str, Any] = {}  # noqa: RUF012 (pydantic copies defaults)
    types: dict[str, TypeSpec]
    signals: dict[str, SignalSpec]
    correlations: tuple[tuple[str, str, Correlation], ...] = ()
    principal: PrincipalSpec
    agent: AgentSpec
    outcomes: dict[str, Formula] = {}  # noqa: RUF012
    plausible: dict[str, RangeSpec] = {}  # noqa: RUF012


SECTIONS: dict[str, type[Settings]] = {
    "at the top of the file, above the first [table]": ScenarioSpec,
    "under [principal]": PrincipalSpec,
    "under [agent]": AgentSpec,
    "on a type": TypeSpec,
    "on a signal": SignalSpec,
}
