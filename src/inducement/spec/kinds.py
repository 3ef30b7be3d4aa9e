"""The settings of each built-in rule and strategy, and the `kind` that names each.

Settings stand apart from the code that plays them, so a file is checked before JAX is imported.
"""

import functools
import math
from collections.abc import Mapping
from typing import Annotated, Any, NamedTuple, Self

from pydantic import PlainValidator, model_validator

from inducement.spec import limits
from inducement.spec.errors import InputError, suggest
from inducement.spec.mistakes import users_code
from inducement.spec.settings import (
    FilePath,
    Fraction,
    KeyedError,
    NonNegative,
    Number,
    Rounds,
    RoundsOrNone,
    Settings,
    WindowSize,
    between,
)


class ExploreSettings(Settings):
    explore: Rounds | None = None


class EverySettings(Settings):
    every: Rounds


class HazardSettings(Settings):
    hazard: Fraction


class ReadingSettings(Settings):
    of: dict[str, str] = {}  # noqa: RUF012 (pydantic copies defaults)
    skip: str | None = None

    def formulas(self) -> dict[str, str]:
        """Each formula of what the principal sees, by its dotted key."""
        skip = {} if self.skip is None else {"skip": self.skip}
        return {f"of.{name}": formula for name, formula in self.of.items()} | skip


class MemorySettings(Settings):
    start: Number = 0.0
    next: str


class FormulaSettings(Settings):
    next: dict[str, str]
    memory: dict[str, MemorySettings] = {}  # noqa: RUF012 (pydantic copies defaults)

    def formulas(self) -> dict[str, str]:
        """Each formula of what the principal sees, by its dotted key."""
        own = {f"memory.{name}.next": each.next for name, each in self.memory.items()}
        return {f"next.{name}": formula for name, formula in self.next.items()} | own


class SmoothingSettings(ReadingSettings):
    rate: Fraction


class WindowSettings(ReadingSettings):
    size: WindowSize | None = None
    weights: tuple[Number, ...] | None = None
    every: Rounds = 1

    @model_validator(mode="after")
    def _one_length(self) -> Self:
        if (self.size is None) == (self.weights is None):
            raise InputError("a window needs `size` or `weights`. Give exactly one of them.")
        if self.weights is not None and not 1 <= len(self.weights) <= limits.WINDOW:
            raise KeyedError("weights", f"give between 1 and {limits.WINDOW:,} weights.")
        return self


class HighestSettings(ReadingSettings):
    x: WindowSize
    y: WindowSize

    @model_validator(mode="after")
    def _within_window(self) -> Self:
        if self.x > self.y:
            raise KeyedError("x", f"must be at most y, which is {self.y}, but it is {self.x}.")
        return self


class BanditSettings(Settings):
    arms: Annotated[int, between(2, limits.ARMS, whole=True)] | None = None
    grid: dict[str, tuple[Number, ...]] | None = None
    exploration: NonNegative = 1.0

    @model_validator(mode="after")
    def _one_grid(self) -> Self:
        if self.grid is None:
            return self
        if self.arms is not None:
            raise InputError("`grid` sets the number of arms. Remove `arms` or `grid`.")
        if not 2 <= (count := math.prod(map(len, self.grid.values()))) <= limits.ARMS:
            raise KeyedError("grid", f"give from 2 to {limits.ARMS:,} combinations, not {count:,}.")
        return self


class Exp3Settings(BanditSettings):
    rate: NonNegative = 1.0


class CostFeedbackSettings(Settings):
    cost_noise_sd: Annotated[float, between(1 / limits.MAGNITUDE, limits.MAGNITUDE)] | None = None


class WarySettings(Settings):
    discount: Fraction
    number: Annotated[int, between(1, limits.EQUILIBRIA, whole=True)] = 1


class EquilibriumSettings(WarySettings):
    responds: bool = False


class SavedSettings(Settings):
    path: FilePath
    offer: str | None = None


class OfferSettings(Settings):
    rule: Annotated[Any, PlainValidator(lambda given: _offered_rule(given))]
    """A rule, or the name of one in the scenario."""
    set: dict[str, Number] = {}  # noqa: RUF012 (pydantic copies defaults)


def _offered_rule(given: Any) -> Any:
    if not isinstance(given, str | Settings):
        raise InputError('give the name of one of the rules, in quotes, as in rule = "slow".')
    return given


class MenuSettings(Settings):
    offers: dict[str, OfferSettings]

    @model_validator(mode="after")
    def _some_offers(self) -> Self:
        if not 1 <= len(self.offers) <= limits.OFFERS:
            raise KeyedError("offers", f"give from 1 to {limits.OFFERS} offers.")
        return self


class MimicSettings(Settings):
    pose_as: dict[str, Number] = {}  # noqa: RUF012 (pydantic copies defaults)
    until: RoundsOrNone | None = None


class ForwardLookingSettings(Settings):
    discount: Fraction = 1.0


class Kind(NamedTuple):
    """A `kind` of rule or strategy, with the class that checks its settings."""

    name: str
    settings: type[Settings]
    is_built_in: bool = False
    """If so, `settings` only checks. Otherwise it is the user's own class, which also plays."""


def _built_in(settings: dict[str, type[Settings]]) -> dict[str, Kind]:
    return {name: Kind(name, each, is_built_in=True) for name, each in settings.items()}


RULES = _built_in(
    {
        "fixed": Settings,
        "etc": ExploreSettings,
        "bayes": Settings,
        "periodic": EverySettings,
        "doubling": Settings,
        "lagged": EverySettings,
        "random-etc": HazardSettings,
        "thompson": Settings,
        "smoothing": SmoothingSettings,
        "window": WindowSettings,
        "high-x-of-y": HighestSettings,
        "formula": FormulaSettings,
        "ucb": BanditSettings,
        "exp3": Exp3Settings,
        "cost-feedback": CostFeedbackSettings,
        "wary": WarySettings,
        "equilibrium": EquilibriumSettings,
        "saved": SavedSettings,
        "menu": MenuSettings,
    }
)
STRATEGIES = _built_in(
    {
        "myopic": Settings,
        "mimic": MimicSettings,
        "forward-looking": ForwardLookingSettings,
        "colluding": ForwardLookingSettings,
    }
)

_YIELDING = {"colluding", "formula", "menu", "wary"}
"""Built-in kinds that a user's own may replace, since format 1 leaves these names to users."""
_built_in_classes: dict[str, type[Settings]] = {}
"""The class that plays each built-in kind, once its module has been imported."""


class Choice(NamedTuple):
    """One checked entry of a line-up."""

    kind: Kind
    settings: Settings

    def player(self) -> Any:
        """The rule or strategy itself. A built-in one's module must have been imported."""
        if not self.kind.is_built_in:
            return self.settings
        return _built_in_classes[self.kind.name].model_construct(**self.settings.given())


def spelled(kind: Any) -> str:
    """A kind's name as the catalogues hold it."""
    return str(kind).strip().casefold().replace("_", "-").replace(" ", "-")


def register(kinds: dict[str, Kind], kind: str, player_class: type[Settings]) -> None:
    """Name the class that plays a kind. Defining a user's again, as in a notebook, replaces it."""
    name = spelled(kind)
    if not is_users_own(player_class):
        _built_in_classes[name] = player_class
    elif name in kinds and kinds[name].is_built_in and name not in _YIELDING:
        raise InputError(f"the kind '{name}' is built in. Give {player_class.__name__} another.")
    else:
        kinds[name] = Kind(name, player_class)


def is_users_own(player_class: type) -> bool:
    """Whether a rule's or strategy's class was written outside this package."""
    return not player_class.__module__.startswith("inducement.")


def _load_installed(kinds: dict[str, Kind], name: str) -> None:
    """Register the entry point of this name, if an installed package has one."""
    from importlib.metadata import entry_points

    group = "inducement.rules" if kinds is RULES else "inducement.strategies"
    for entry in entry_points(group=group):
        if spelled(entry.name) == name:
            with users_code(f"loading the entry point {entry.value}"):
                loaded = entry.load()
            if not (isinstance(loaded, type) and issubclass(loaded, Settings)):
                raise InputError(f"the entry point {entry.value} must be a Rule or Strategy class.")
            register(kinds, name, loaded)


@functools.cache
def _yield_to_installed(name: str) -> None:
    _load_installed(RULES if name in RULES and RULES[name].is_built_in else STRATEGIES, name)


def choose(entry: Any, kinds: dict[str, Kind]) -> Choice:
    """Check one `{ kind = ..., ... }` entry, or accept a rule or strategy made in Python."""
    if isinstance(entry, Settings):
        return Choice(Kind(kind_of(entry), type(entry)), entry)
    if not isinstance(entry, Mapping):
        raise InputError(f'expected a table such as {{ kind = "{next(iter(kinds))}" }}.')
    if "kind" not in entry:
        raise KeyedError("kind", f"this is required. Choose from: {', '.join(kinds)}.")
    name = spelled(entry["kind"])
    if name not in kinds:
        _load_installed(kinds, name)
    elif name in _YIELDING and kinds[name].is_built_in:
        _yield_to_installed(name)
    if name not in kinds:
        raise KeyedError(
            "kind",
            f"unknown kind '{entry['kind']}'. {suggest(name, kinds)} For a kind of your own, "
            "name its module with --import.",
        )
    settings = {key: value for key, value in entry.items() if key != "kind"}
    return Choice(kinds[name], kinds[name].settings(**settings))


def kind_of(player: Settings) -> str:
    """The `kind` that names a rule or strategy in a file, or else its class's name."""
    own = [(name, kind.settings) for name, kind in {**RULES, **STRATEGIES}.items()]
    for name, player_class in [*_built_in_classes.items(), *own]:
        if player_class is type(player):
            return name
    return type(player).__name__


def described(player: Settings) -> dict[str, Any]:
    """A rule's or strategy's kind and settings, as nested dictionaries."""

    def plain(value: Any) -> Any:
        if isinstance(value, OfferSettings):
            rule = value.rule if isinstance(value.rule, str) else described(value.rule)
            return {"rule": rule, "set": value.set}
        if isinstance(value, Settings | Mapping):
            return {key: plain(each) for key, each in dict(value).items()}
        return value

    return {"kind": kind_of(player), **plain(player)}
