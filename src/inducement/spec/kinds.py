"""The settings of each built-in rule and strategy, and finding the class behind a `kind`.

Settings stand apart from the code that plays them, so a file is checked before JAX is imported.
"""

import importlib
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

from pydantic import model_validator

from inducement.spec import limits
from inducement.spec.errors import InputError, suggest
from inducement.spec.settings import (
    FilePath,
    Fraction,
    KeyedError,
    Number,
    Rounds,
    RoundsOrNone,
    Settings,
    WindowSize,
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


def choose(entry: Any, kinds: Mapping[str, Kind]) -> Choice:
    """Check one `{ kind = ..., ... }` entry, or accept a rule or strategy made in Python."""
    if isinstance(entry, Settings):
        return Choice(Kind(type(entry)), entry)
    if not isinstance(entry, Mapping):
        raise InputError(f'expected a table such as {{ kind = "{next(iter(kinds))}" }}.')
    if "kind" not in entry:
        raise KeyedError("kind", f"this is required. Choose from: {', '.join(kinds)}.")
    name = str(entry["kind"]).strip().casefold().replace("_", "-").replace(" ", "-")
    if name not in kinds:
        raise KeyedError("kind", f"unknown kind '{entry['kind']}'. {suggest(name, kinds)}")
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
