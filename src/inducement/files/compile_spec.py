"""From a checked scenario to a game's matrices."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from inducement.model.game import Game
from inducement.model.matrices import from_matrices, is_covariance
from inducement.numerics.arrays import Array, namespace, required
from inducement.spec.errors import InputError
from inducement.spec.formulas import Polynomial, is_plain
from inducement.spec.schema import ScenarioSpec


def game_from(spec: ScenarioSpec) -> Game:
    """The game. Types and signals are sorted by name, so the order of a file's keys is lost."""
    principal, agent = spec.principal, spec.agent
    types, signals = sorted(spec.types), sorted(spec.signals)
    variables = [*types, *principal.actions, *agent.actions, *signals]

    def each_type(setting: str) -> list[Any]:
        return [getattr(spec.types[name], setting) for name in types]

    values = [spec.signals[name].value for name in signals]
    noise_sds = [spec.signals[name].noise_sd for name in signals]
    slope, offset = principal.slope, None
    if principal.contract is not None:
        formulas = [principal.contract[action] for action in principal.actions]
        slope, offset = _coefficients(formulas, signals), _coefficients(formulas, ["", *types])
    elif isinstance(slope, dict):
        slope = [[slope.get(u, {}).get(y, 0.0) for y in signals] for u in principal.actions]
    elif not isinstance(slope, str):
        slope = [[slope] * len(signals)] * len(principal.actions)
    return from_matrices(
        horizon=spec.horizon,
        history=spec.history,
        types=types,
        signals=signals,
        principal_actions=principal.actions,
        agent_actions=agent.actions,
        prior_mean=each_type("mean"),
        prior_covariance=_covariance(types, each_type("sd"), spec.correlations),
        persistence=each_type("persistence"),
        drift_covariance=_covariance(types, each_type("drift_sd"), ()),
        trend=each_type("trend"),
        signal_constant=_coefficients(values, [""]),
        signal_by_type=_coefficients(values, types),
        signal_by_action=_coefficients(values, agent.actions),
        noise_covariance=_covariance(signals, noise_sds, spec.correlations),
        principal_cost=_form(principal.cost, variables),
        agent_cost=_form(agent.cost, variables),
        outcomes={name: _form(terms, variables) for name, terms in spec.outcomes.items()},
        slope=slope,
        offset=offset,
        principal_discount=principal.discount,
        outside_cost=agent.outside_cost,
        plausible={name: (limit.min, limit.max) for name, limit in spec.plausible.items()},
    )


def _coefficients(formulas: Sequence[Polynomial], names: Sequence[str]) -> list[list[Any]]:
    """A row for each affine formula and a column for each name; "" is the constant."""
    return [[terms.get((name,) if name else (), 0.0) for name in names] for terms in formulas]


def _filled(base: Array, entries: Mapping[tuple[int, int], Any]) -> Array:
    """A matrix with some entries set, of which a few may be traced."""
    traced = {place: value for place, value in entries.items() if not is_plain(value)}
    for place in entries.keys() - traced.keys():
        base[place] = entries[place]
    for (row, column), value in traced.items():
        base = base + value * np.outer(np.eye(len(base))[row], np.eye(len(base))[column])
    return base


def _form(terms: Polynomial, variables: Sequence[str]) -> Array:
    index = {name: i + 1 for i, name in enumerate(variables)}
    entries = {}
    for monomial, value in terms.items():
        row, column = (*(index[name] for name in monomial), 0, 0)[:2]
        entries[row, column] = value
    return _filled(np.zeros((len(index) + 1,) * 2), entries)


def _covariance(
    names: Sequence[str], sds: Sequence[Any], correlations: Sequence[tuple[str, str, Any]]
) -> Array:
    entries = {}
    for first, second, value in correlations:
        if first in names:
            i, j = names.index(first), names.index(second)
            entries[i, j] = entries[j, i] = value
    correlation = _filled(np.eye(len(names)), entries)
    message = "correlations: no variables can have all of these at once. Move some towards zero."
    correlation = required(is_covariance(correlation), correlation, message, InputError)
    sd = namespace(sds).asarray(sds, dtype=float)
    return sd[:, None] * correlation * sd
