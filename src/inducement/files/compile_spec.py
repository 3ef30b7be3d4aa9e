"""From a checked scenario to its game."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from inducement.model.basics import clock_for
from inducement.model.bounds import Bound
from inducement.model.conditions import Chance, Condition, Conditions, Cycle, Stationary
from inducement.model.functions import Formulas
from inducement.model.game import Game, is_affine
from inducement.model.matrices import is_covariance, plausible_ranges, unless_zero
from inducement.model.names import Names
from inducement.model.peers import Peers
from inducement.model.type_process import (
    Listed,
    Lognormal,
    TypeProcess,
    normal_quantile,
    normal_types,
)
from inducement.numerics.arrays import Array, filled, namespace, required
from inducement.numerics.steps import Moments
from inducement.spec.checking import Checked
from inducement.spec.errors import InputError
from inducement.spec.formulas import estimate_of, peers_of
from inducement.spec.schema import BoundSpec, ConditionSpec, ScenarioSpec, TypeSpec
from inducement.spec.syntax import Expression


def game_from(checked: Checked) -> Game:
    """The game. Variables that are keys of a table are sorted, so a file's order is lost."""
    spec, principal, agent = checked.spec, checked.spec.principal, checked.spec.agent
    names = Names(
        tuple(sorted(spec.types)),
        principal.actions,
        agent.actions,
        tuple(sorted(spec.signals)),
        tuple(sorted(spec.conditions)),
        tuple(sorted(spec.stocks)),
        tuple(spec.outcomes),
    )

    def function(trees: Mapping[str, Expression]) -> Formulas:
        return Formulas.of(trees, names, checked.parameters)

    contract, absent = None, principal.outside_cost
    if (stated := principal.contract) is not None:
        contract = function(
            {
                f"principal.contract.{u}": _with_bare_types(stated[u], names)
                for u in principal.actions
            }
        )
    costs = {"principal.cost": principal.cost, "agent.cost": agent.cost}
    stocks = {f"stocks.{name}.next": spec.stocks[name].next for name in names.stocks}
    noise_sds = [spec.signals[name].noise_sd for name in names.signals]
    bounds = [_bound(agent.bounds.get(action)) for action in agent.actions] if agent.bounds else []
    slope_kind = principal.slope if isinstance(principal.slope, str) else "given"
    game = Game(
        names=names,
        clock=clock_for(names, spec.horizon, spec.history),
        types=_types(spec, names.types),
        noise_covariance=_covariance(names.signals, noise_sds, spec.correlations),
        slope_kind="stated" if contract else slope_kind,
        principal_discount=_array(principal.discount),
        outside_cost=None if agent.outside_cost is None else _array(agent.outside_cost),
        risk_aversion=unless_zero(_array(agent.risk_aversion)),
        leaves_any_round=agent.quits == "any-round",
        is_endless=spec.horizon == np.inf,
        principal_outside_cost=function({"principal.outside_cost": absent}) if absent else None,
        conditions=Conditions(tuple(_condition(spec.conditions[x]) for x in names.conditions)),
        bounds=tuple(bounds),
        signal=function({f"signals.{y}.value": spec.signals[y].value for y in names.signals}),
        contract=contract,
        contract_is_affine=is_affine(contract, names),
        given_slope=_slope(principal.slope, names),
        costs=function(costs | {f"outcomes.{name}": tree for name, tree in spec.outcomes.items()}),
        first_stocks=_array([spec.stocks[name].start for name in names.stocks]),
        next_stocks=function(stocks) if stocks else None,
        plausible=plausible_ranges({k: (v.min, v.max) for k, v in spec.plausible.items()}, names),
        parameters=checked.parameters,
        definitions=tuple((name, str(text)) for name, text in spec.definitions.items()),
        peers=_peers(spec, names),
    )
    _ = game.why_not_quadratic  # Reading the formulas finds any that divide by zero.
    return game


def _array(numbers: Any) -> Array:
    return namespace(numbers).asarray(numbers, dtype=float)


def _with_bare_types(tree: Expression, names: Names) -> Expression:
    """In a contract, `estimate(x)` and `x` mean the same."""
    bare = {estimate_of(name): name for name in names.types}
    return tree.renamed(bare | {peers_of(full): peers_of(name) for full, name in bare.items()})


def _peers(spec: ScenarioSpec, names: Names) -> Peers | None:
    if spec.peers is None:
        return None
    return Peers(
        _array(spec.peers.count),
        _covariance(names.signals, [spec.signals[y].common_sd for y in names.signals], ()),
        _covariance(names.types, [spec.types[x].common_drift_sd for x in names.types], ()),
        np.ones(()),
    )


def _slope(given: Any, names: Names) -> Array | None:
    if isinstance(given, str):
        return None
    if isinstance(given, dict):
        rows = [given.get(action, {}) for action in names.principal_actions]
        return _array([[row.get(signal, 0.0) for signal in names.signals] for row in rows])
    return _array([[given] * len(names.signals)] * len(names.principal_actions))


def _bound(spec: BoundSpec | None) -> Bound:
    if spec is None:
        return Bound()
    if spec.values is not None:
        return Bound(values=namespace(spec.values).sort(_array(spec.values)))
    given = spec.given()
    return Bound(*(_array(given[end]) if end in given else None for end in ("min", "max")))


def _condition(spec: ConditionSpec) -> Condition:
    if spec.chance is not None:
        return Chance(spec.notice, _array(spec.chance), _array(normal_quantile(spec.chance)))
    if spec.cycle is not None:
        return Cycle(spec.notice, _array(spec.cycle))
    return Stationary(spec.notice, _array(spec.mean), _array(spec.sd), _array(spec.persistence))


def _types(spec: ScenarioSpec, names: Sequence[str]) -> TypeProcess:
    each = [spec.types[name] for name in names]
    shapes, own, gaussian = zip(*map(_distribution, each), strict=True) if each else ((), (), ())

    def moments(pairs: Sequence[tuple[Any, Any]]) -> Moments:
        means, sds = [mean for mean, _ in pairs], [sd for _, sd in pairs]
        return Moments(_array(means), _covariance(names, sds, spec.correlations))

    process = normal_types(
        moments(gaussian),
        _array([one.persistence for one in each]),
        _covariance(names, [one.drift_sd for one in each], ()),
        _array([one.trend for one in each]),
    )
    return (
        dataclasses.replace(process, prior=moments(own), shapes=shapes) if any(shapes) else process
    )


def _distribution(spec: TypeSpec) -> tuple[Lognormal | Listed | None, tuple, tuple]:
    """A type's shape, its own mean and sd, and those of the Gaussian behind it."""
    if spec.values is not None:
        values, xp = _array(spec.values), namespace(spec.values, spec.chances)
        chances = _array(spec.chances or [1.0] * len(values))
        order = xp.argsort(values)
        values, chances = xp.asarray(values)[order], xp.asarray(chances)[order] / chances.sum()
        mean = chances @ values
        thresholds = _array([normal_quantile(share) for share in chances.cumsum()[:-1]])
        sd = xp.sqrt(chances @ (values - mean) ** 2)
        return Listed(values, chances, thresholds), (mean, sd), (0.0, 1.0)
    own = spec.mean, spec.sd
    if spec.distribution == "normal":
        return None, own, own
    xp = namespace(own)
    variance = xp.log1p((spec.sd / spec.mean) ** 2)
    return Lognormal(), own, (xp.log(spec.mean) - variance / 2, xp.sqrt(variance))


def _covariance(
    names: Sequence[str], sds: Sequence[Any], correlations: Sequence[tuple[str, str, Any]]
) -> Array:
    entries = {}
    for first, second, value in correlations:
        if first in names:
            i, j = names.index(first), names.index(second)
            entries[i, j] = entries[j, i] = value
    correlation, sd = filled(np.eye(len(names)), entries), _array(sds)
    if entries:
        message = (
            "correlations: no variables can have all of these at once. Move some towards zero."
        )
        correlation = required(is_covariance(correlation), correlation, message, InputError)
    return sd[:, None] * correlation * sd
