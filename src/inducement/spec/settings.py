"""The base of everything that users set: frozen, checked, and open to formulas."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    PlainValidator,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from inducement.spec import limits
from inducement.spec.errors import InputError, suggest
from inducement.spec.formulas import Scope
from inducement.spec.polynomials import Value, is_plain
from inducement.spec.syntax import excerpt

_scope: ContextVar[Scope | None] = ContextVar("scope", default=None)
_EXPECTED = {
    "dict_type": "a table",
    "model_type": "a table",
    "tuple_type": "a list",
    "bool_type": "true or false",
    "bool_parsing": "true or false",
    "string_type": "text in quotes",
}


@contextmanager
def using(scope: Scope) -> Iterator[None]:
    """Let the settings made inside this block refer to a scenario's parameters."""
    token = _scope.set(scope)
    try:
        yield
    finally:
        _scope.reset(token)


def current_scope() -> Scope:
    """The scope of the scenario being read, or an empty one."""
    return _scope.get() or Scope()


def between(low: float, high: float, *, whole: bool = False) -> PlainValidator:
    """Accept a number, or a formula of parameters, in a closed range."""

    def check(given: Any) -> Value:
        value = current_scope().number(given)
        inside = (value >= low) & (value <= high)
        if not is_plain(value):
            if whole:
                raise InputError("a count cannot be differentiated or batched. Give a number.")
            return value + 0.0 / inside  # Traced code cannot raise, so a bad value becomes NaN.
        if not inside:
            wanted = f"at least {low:,.10g}" if value < low else f"at most {high:,.10g}"
            raise InputError(f"must be {wanted}, but it is {value:,.10g}.")
        if whole and abs(value - round(value)) > 1e-9 * abs(value):
            raise InputError(f"must be a whole number, but it is {value:,.10g}.")
        return round(value) if whole else value

    return PlainValidator(check)


def means_no_end(horizon: Any) -> bool:
    """Whether a horizon is infinity, as a number or as the text that results record."""
    return isinstance(horizon, float | str) and horizon in (math.inf, "inf")


def _horizon(given: Any) -> float:
    # A user's own parameter of that name comes first.
    if means_no_end(given) and given not in current_scope().parameters:
        return math.inf
    return _ROUNDS.func(given)  # type: ignore[call-arg]


_ROUNDS = between(1, limits.ROUNDS, whole=True)
Number = Annotated[float, between(-limits.MAGNITUDE, limits.MAGNITUDE)]
NonNegative = Annotated[float, between(0, limits.MAGNITUDE)]
Fraction = Annotated[float, between(0, 1)]
Correlation = Annotated[float, between(-1, 1)]
Rounds = Annotated[int, _ROUNDS]
Horizon = Annotated[int | float, PlainValidator(_horizon)]
RoundsOrNone = Annotated[int, between(0, limits.ROUNDS, whole=True)]
WindowSize = Annotated[int, between(1, limits.WINDOW, whole=True)]
FilePath = Annotated[Path, AfterValidator(lambda path: current_scope().folder / path)]
"""In a scenario, a relative path starts from the scenario's folder."""


class KeyedError(InputError):
    """An error at a dotted key. Nested settings lengthen the key as the error passes up."""

    def __init__(self, key: str, cause: str) -> None:
        super().__init__(f"{key}: {cause}" if key else cause)
        self.key, self.cause = key, cause

    def __reduce__(self) -> tuple[Any, ...]:
        return InputError, self.args


class Settings(BaseModel):
    """Frozen, picklable settings. A bad value raises `InputError`."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    def __init__(self, /, **settings: Any) -> None:
        try:
            super().__init__(**settings)
        except ValidationError as error:
            raise _first_problem(error) from None

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, Mapping) else ():
            if key not in cls.model_fields:
                raise KeyedError(key, f"unknown key. {cls.advise_on(key)}")
        return given

    @field_validator("*", mode="before")
    @classmethod
    def _evaluate_plain_fields(cls, given: Any, info: ValidationInfo) -> Any:
        """Users' own rules declare plain `int` and `float` fields, which take formulas too."""
        field = cls.model_fields[info.field_name or ""]
        if isinstance(given, str) and field.annotation in (int, float):
            return current_scope().number(given)
        return given

    @classmethod
    def advise_on(cls, unknown_key: str) -> str:
        """What to tell someone who used a key that does not exist here."""
        return suggest(unknown_key, cls.model_fields) if cls.model_fields else "Remove it."

    def replace(self, **changes: Any) -> Self:
        """A checked copy with some settings changed."""
        return type(self)(**{**self.given(), **changes})

    def given(self) -> dict[str, Any]:
        """The settings that were stated, without the defaults."""
        return {name: value for name, value in self if name in self.model_fields_set}


def _first_problem(error: ValidationError) -> KeyedError:
    problem = error.errors()[0]
    path = [str(part + 1) if isinstance(part, int) else part for part in problem["loc"]]
    inner = problem.get("ctx", {}).get("error")
    if isinstance(inner, KeyedError):
        return KeyedError(".".join(filter(None, [*path, inner.key])), inner.cause)
    if inner is not None:
        cause = str(inner)
    elif problem["type"] == "missing":
        cause = "this is required. Add it."
    elif problem["type"] in _EXPECTED:
        cause = f"expected {_EXPECTED[problem['type']]}, not {excerpt(repr(problem['input']))}."
    else:
        cause = f"{problem['msg'][0].lower()}{problem['msg'][1:]}."
    return KeyedError(".".join(path), cause)
