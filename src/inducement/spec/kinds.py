"""The settings of each built-in rule and strategy, and finding the class behind a `kind`.

Settings stand apart from the code that plays them, so a file is checked before JAX is imported.
"""

import importlib
import math
from collections.abc import Mapping
from typing import Annotated, Any, NamedTuple, Self

from pydantic import model_validator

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


class EquilibriumSettings(Settings):
    discount: Fraction


class SavedSettings(Settings):
    path: FilePath


class MimicSettings(Settings):
    pose_as: dict[str, Number] = {}  # noqa: RUF012 (pydantic copies defaults)
    until: RoundsOrNone | None = None


class ForwardLookingSettings(Settings):
    discount: Fraction = 1.0


class Kind(NamedTuple):
    """How to check a kind's settings, and where the class that plays it lives."""

    settings: type[Settings]
    player: str | None = None
    """`module:Class` within this package, or None if `settings` is that class."""


RULES = {
    "fixed": Kind(Settings, "rules.filtered:Fixed"),
    "etc": Kind(ExploreSettings, "rules.explore:ExploreThenCommit"),
    "bayes": Kind(Settings, "rules.filtered:Bayes"),
    "periodic": Kind(EverySettings, "rules.filtered:Periodic"),
    "doubling": Kind(Settings, "rules.filtered:Doubling"),
    "lagged": Kind(EverySettings, "rules.filtered:Lagged"),
    "random-etc": Kind(HazardSettings, "rules.randomised:RandomCommit"),
    "thompson": Kind(Settings, "rules.randomised:Thompson"),
    "smoothing": Kind(SmoothingSettings, "rules.averaging:Smoothing"),
    "window": Kind(WindowSettings, "rules.averaging:Window"),
    "high-x-of-y": Kind(HighestSettings, "rules.highest:HighXOfY"),
    "ucb": Kind(BanditSettings, "rules.bandits:UCB"),
    "exp3": Kind(Exp3Settings, "rules.bandits:Exp3"),
    "cost-feedback": Kind(CostFeedbackSettings, "rules.cost_feedback:CostFeedback"),
    "equilibrium": Kind(EquilibriumSettings, "rules.equilibrium:Equilibrium"),
    "saved": Kind(SavedSettings, "files.saved_rules:SavedRule"),
}

STRATEGIES = {
    "myopic": Kind(Settings, "strategies.simple:Myopic"),
    "mimic": Kind(MimicSettings, "strategies.simple:Mimic"),
    "forward-looking": Kind(ForwardLookingSettings, "strategies.forward_looking:ForwardLooking"),
}


class Choice(NamedTuple):
    """One checked entry of a line-up."""

    kind: Kind
    settings: Settings

    def player(self) -> Any:
        """The rule or strategy itself. Getting a built-in one imports JAX."""
        if self.kind.player is None:
            return self.settings
        module, _, name = self.kind.player.partition(":")
        player_class = getattr(importlib.import_module(f"inducement.{module}"), name)
        return player_class.model_construct(**self.settings.given())


def spelled(kind: Any) -> str:
    """A kind's name as the catalogues hold it."""
    return str(kind).strip().casefold().replace("_", "-").replace(" ", "-")


def register(kinds: dict[str, Kind], kind: str, player_class: type[Settings]) -> None:
    """Add a user's class. Defining it again, as in a notebook, replaces it."""
    name = spelled(kind)
    if name in kinds and kinds[name].player is not None:
        raise InputError(f"the kind '{name}' is built in. Give {player_class.__name__} another.")
    kinds[name] = Kind(player_class)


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


def choose(entry: Any, kinds: dict[str, Kind]) -> Choice:
    """Check one `{ kind = ..., ... }` entry, or accept a rule or strategy made in Python."""
    if isinstance(entry, Settings):
        return Choice(Kind(type(entry)), entry)
    if not isinstance(entry, Mapping):
        raise InputError(f'expected a table such as {{ kind = "{next(iter(kinds))}" }}.')
    if "kind" not in entry:
        raise KeyedError("kind", f"this is required. Choose from: {', '.join(kinds)}.")
    name = spelled(entry["kind"])
    if name not in kinds:
        _load_installed(kinds, name)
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
    player_class = type(player)
    place = f"{player_class.__module__.removeprefix('inducement.')}:{player_class.__name__}"
    for name, kind in {**RULES, **STRATEGIES}.items():
        if kind.player == place or (kind.player is None and kind.settings is player_class):
            return name
    return player_class.__name__
