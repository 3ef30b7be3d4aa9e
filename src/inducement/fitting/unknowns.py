"""Which of a scenario's numbers are estimated."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from inducement.files.scenario import Scenario
from inducement.spec.errors import InputError, suggest
from inducement.spec.formulas import Scope

DISCOUNT = "discount"

_SETTINGS = {
    "types": ("mean", "sd", "persistence", "drift_sd", "trend"),
    "signals": ("noise_sd",),
}
_BY_DEFAULT = ("mean", "sd", "noise_sd")
_RANGES = {"persistence": (-1.0, 1.0)}


class Unknown(NamedTuple):
    """A number to estimate. An sd is searched as a variance, in which zero is no dead end."""

    name: str
    start: float
    """In the search's own terms, as are the bounds."""
    lower: float = -math.inf
    upper: float = math.inf
    is_sd: bool = False

    @property
    def is_setting(self) -> bool:
        """Whether it belongs to a type or signal. If so, every value within its bounds is valid."""
        return self.name.partition(".")[0] in _SETTINGS

    def value(self, searched: float) -> float:
        return math.sqrt(searched) if self.is_sd else float(searched)


def settings_of(scenario: Scenario) -> dict[str, Unknown]:
    """Every setting of a type or signal, by its dotted path."""
    found = {}
    for table, settings in _SETTINGS.items():
        for name, entry in sorted(getattr(scenario.checked.spec, table).items()):
            for setting in settings:
                path, value = f"{table}.{name}.{setting}", float(getattr(entry, setting))
                if setting.endswith("sd"):
                    found[path] = Unknown(path, value**2, 0.0, is_sd=True)
                else:
                    found[path] = Unknown(path, value, *_RANGES.get(setting, (-math.inf, math.inf)))
    return found


def parameter_keys(scenario: Scenario) -> dict[str, str]:
    """What `--estimate` calls each parameter."""
    return {x: f"parameters.{x}" if x == DISCOUNT else x for x in scenario.parameters}


def unknowns_of(scenario: Scenario, estimate: Sequence[str], fix: Sequence[str]) -> list[Unknown]:
    """The means, sds and noise less `fix`, then `estimate`, with the discount last."""
    known = settings_of(scenario)
    defaults = [path for path in known if path.rpartition(".")[2] in _BY_DEFAULT]
    for name, key in parameter_keys(scenario).items():
        known[key] = Unknown(key, float(scenario.parameters[name]))
    known[DISCOUNT] = Unknown(DISCOUNT, 0.0, 0.0, 1.0)
    added, fixed = _matching("estimate", estimate, known), _matching("fix", fix, known)
    if both := [name for name in added if name in fixed]:
        raise InputError(f"'{both[0]}' cannot be both estimated and fixed. Choose one.")
    # A setting that is a formula of an estimated parameter is estimated through that parameter.
    parameters = {name.removeprefix("parameters.") for name in added if name != DISCOUNT}
    names = [
        path
        for path in defaults
        if path not in fixed and not parameters & _parameters_in(scenario, path)
    ]
    chosen = sorted(dict.fromkeys([*names, *added]), key=lambda name: name == DISCOUNT)
    return [known[name] for name in chosen]


def _matching(option: str, given: Iterable[str], known: dict[str, Unknown]) -> list[str]:
    """The full names. A bare setting, such as `trend`, stands for that of every type."""
    names = []
    for name in map(str.strip, given):
        bare = name.removeprefix("parameters.")
        found = [each for each in (name, bare) if each in known][:1]
        found = found or [path for path in known if path.endswith(f".{name}")]
        if not found:
            endings = [setting for settings in _SETTINGS.values() for setting in settings]
            raise InputError(
                f"cannot {option} '{name}'. A fit covers the parameters, the settings of types and "
                f"signals, and the agents' discount. {suggest(name, [*known, *endings])}"
            )
        names += found
    return names


def _parameters_in(scenario: Scenario, path: str) -> set[str]:
    table, name, setting = path.split(".")
    scope = Scope(scenario.document.get("parameters"))
    scope.number(scenario.document[table][name][setting])
    return set(scope.values)
