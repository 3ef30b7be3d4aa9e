"""Which of a scenario's numbers are estimated."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from inducement.files.scenario import Scenario
from inducement.spec.errors import InputError, suggest
from inducement.spec.uses import parameters_in

DISCOUNT = "discount"
RISK_AVERSION, OUTSIDE_COST = "agent.risk_aversion", "agent.outside_cost"

_SETTINGS = {
    "types": ("mean", "sd", "persistence", "drift_sd", "common_drift_sd", "trend"),
    "signals": ("noise_sd", "common_sd"),
}
_BY_DEFAULT = ("mean", "sd", "noise_sd", "common_sd")
_ALL = "all"
_LEAST_POSITIVE = 1e-12
_RANGES = {"persistence": (-1.0, 1.0)}


class Unknown(NamedTuple):
    """A number to estimate. An sd is searched as a variance, in which zero is no dead end."""

    name: str
    start: float
    """In the search's own terms, as are the bounds."""
    lower: float = -math.inf
    upper: float = math.inf
    is_sd: bool = False
    is_optional: bool = False
    """Whether it is an effort cost or the like, which the user did not name."""

    @property
    def is_setting(self) -> bool:
        """Whether it belongs to a type or signal. If so, every value within its bounds is valid."""
        return self.name.partition(".")[0] in _SETTINGS

    def value(self, searched: float) -> float:
        return math.sqrt(searched) if self.is_sd else float(searched)

    def searched(self, value: float) -> float:
        return value**2 if self.is_sd else value

    def stderr(self, searched: float, stderr: float) -> float:
        """A standard error in the search's terms, in the user's. Near zero, an sd's is a root."""
        return stderr / (2 * math.sqrt(max(searched, stderr / 4))) if self.is_sd else stderr


def settings_of(scenario: Scenario) -> dict[str, Unknown]:
    """Every setting of a type or signal, by its dotted path."""
    found = {}
    for table, settings in _SETTINGS.items():
        for name, entry in sorted(getattr(scenario.checked.spec, table).items()):
            if getattr(entry, "values", None) is not None:
                continue  # A type with listed values is estimated through its parameters.
            for setting in settings:
                if setting.startswith("common_") and scenario.checked.spec.peers is None:
                    continue
                path, value = f"{table}.{name}.{setting}", float(getattr(entry, setting))
                if setting.endswith("sd"):
                    found[path] = Unknown(path, value**2, 0.0, is_sd=True)
                elif setting == "mean" and entry.distribution == "lognormal":
                    found[path] = Unknown(path, value, _LEAST_POSITIVE)
                else:
                    found[path] = Unknown(path, value, *_RANGES.get(setting, (-math.inf, math.inf)))
    return found


def parameter_keys(scenario: Scenario) -> dict[str, str]:
    """What `--estimate` calls each parameter."""
    return {x: f"parameters.{x}" if x == DISCOUNT else x for x in scenario.parameters}


def effort_costs(scenario: Scenario) -> list[str]:
    """The plain numbers in the agent's cost, but for those that the principal is known to set."""
    document, keys = scenario.document, parameter_keys(scenario)
    facts = ("principal.contract", "principal.slope", "principal.rules", "horizon", "history")
    own = parameters_in(document, "agent.cost") - parameters_in(document, *facts)
    given = document.get("parameters", {})
    return [key for name, key in keys.items() if name in own and not isinstance(given[name], str)]


def nameable(scenario: Scenario) -> dict[str, Unknown]:
    """All that `--estimate` may name."""
    known, agent = settings_of(scenario), scenario.checked.spec.agent
    for name, key in parameter_keys(scenario).items():
        known[key] = Unknown(key, float(scenario.parameters[name]))
    known[RISK_AVERSION] = Unknown(RISK_AVERSION, float(agent.risk_aversion), 0.0)
    if agent.outside_cost is not None and agent.quits == "any-round":
        known[OUTSIDE_COST] = Unknown(OUTSIDE_COST, float(agent.outside_cost))
    return known | {DISCOUNT: Unknown(DISCOUNT, 0.0, 0.0, 1.0)}


def _about_agents(scenario: Scenario, known: dict[str, Unknown]) -> list[str]:
    """The effort costs, and any drift, risk aversion and outside cost that the scenario has."""
    drifts = [name for name in known if name.endswith((".drift_sd", ".common_drift_sd"))]
    stated = [name for name in (*drifts, RISK_AVERSION) if known[name].start]
    return [*effort_costs(scenario), *stated, *[OUTSIDE_COST] * (OUTSIDE_COST in known)]


def unknowns_of(scenario: Scenario, estimate: Sequence[str], fix: Sequence[str]) -> list[Unknown]:
    """The defaults less `fix`, then `estimate`, with the discount last.

    The defaults are the means, sds and noise. Under a linear contract all agents respond alike, so
    a log seldom shows more. Under a kinked one they are also all that `_about_agents` lists.
    """
    known = nameable(scenario)
    defaults = [x for x in settings_of(scenario) if x.rpartition(".")[2] in _BY_DEFAULT]
    wants_all = _ALL in estimate and _ALL not in known
    optional = _about_agents(scenario, known)
    is_kinked = not (scenario.game.contract_is_affine or scenario.game.peers)
    defaults += optional if wants_all or is_kinked else []
    defaults += [DISCOUNT] * wants_all
    estimate = [name for name in estimate if not (wants_all and name == _ALL)]
    added, fixed = _matching("estimate", estimate, known), _matching("fix", fix, known)
    if both := [name for name in added if name in fixed]:
        raise InputError(f"'{both[0]}' cannot be both estimated and fixed. Choose one.")
    freed = [*added, *(name for name in defaults if name not in fixed)]
    # A setting that is a formula of an estimated parameter is estimated through that parameter.
    parameters = {name.removeprefix("parameters.") for name in freed if name != DISCOUNT}
    names = [
        path
        for path in defaults
        if path not in fixed and not parameters & _parameters_in(scenario, path)
    ]
    chosen = sorted(dict.fromkeys([*names, *added]), key=lambda name: name == DISCOUNT)
    return [known[x]._replace(is_optional=x in optional and x not in added) for x in chosen]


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
                f"signals, the agents' risk aversion and discount, and their outside cost if they "
                f"may leave in any round. {suggest(name, [*known, *endings])}"
            )
        names += found
    return names


def _parameters_in(scenario: Scenario, path: str) -> set[str]:
    """Those that a setting's formula reads. None for a parameter or the discount."""
    is_setting = "." in path and not path.startswith("parameters.")
    return parameters_in(scenario.document, path) if is_setting else set()


def restarted(unknowns: Sequence[Unknown], values: Mapping[str, float]) -> list[Unknown]:
    """The same unknowns, for a scenario that has these values. A discount still starts at zero."""
    return [
        each if each.name == DISCOUNT else each._replace(start=each.searched(values[each.name]))
        for each in unknowns
    ]
