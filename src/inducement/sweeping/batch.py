"""Auditing many points of one shape with one compiled program.

The scenario is read once, with tracers for the varied numbers, so no Python runs for each point.
"""

import dataclasses
import functools
import json
import threading
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pyarrow as pa

from inducement.cases.case import Case
from inducement.cases.rows import Row, row_columns
from inducement.files.tables import arrow_table
from inducement.model.game import Game
from inducement.model.names import PRINCIPAL
from inducement.model.quadratic.game import QuadraticGame
from inducement.model.quadratic.linear import LinearRule
from inducement.model.quadratic.slopes import reaching_slope
from inducement.numerics.arrays import Array, Tree, is_traced
from inducement.numerics.internals.scalar_loops import ScalarClock
from inducement.numerics.internals.switch import internals_are_on
from inducement.numerics.programs import compiled, float64
from inducement.solvers.choice import solver_for
from inducement.solvers.costs import MEASURES, costs_from
from inducement.solvers.exact.by_type import burden_by_draw
from inducement.solvers.exact.pairings import expectation, gives_matrices, pass_bytes
from inducement.solvers.interface import Match
from inducement.solvers.joining.partition import quit_share
from inducement.solvers.traces import LIKELY, Breach
from inducement.spec import limits
from inducement.spec.errors import InputError
from inducement.sweeping.grid import Points, effort_of, point_at
from inducement.sweeping.job import SweepJob, own_classes, stacked

FEWEST_POINTS = 16
_OPERATIONS_BY_EFFORT = {10_000: 10_000, 2500: 3000, 500: 800}
"""How much arithmetic a round may hold, for a shape of this much effort. Compiling one operation
in each loop takes about as long as one short audit."""
_LANES = (256, 1024)
"""Points at once, for long horizons and for short ones, if `_CHUNK_BYTES` can hold them."""
_CHUNK_BYTES = 2**27


class Shape(NamedTuple):
    """What selects a program. It never depends on the machine, so neither do the results."""

    fixed: str
    """The overrides that all its points share, as JSON."""
    batched: tuple[str, ...]
    lanes: int
    """How many points it audits at once."""
    operations: int | None
    """The most in a round that is run entry by entry. None runs it as matrices."""


class _BatchRow(NamedTuple):
    values: Array
    """The measures, then the outcomes."""
    cost_by_draw: Array | None
    first_breaches: Array | None
    """The first round in which each plausible range is likely to be left; 0 if there is none."""


class _Audited(NamedTuple):
    game: QuadraticGame
    settings: list[Array]
    """Every varied number that the scenario's checks produced. An invalid one is NaN."""
    known_type_cost: Array
    myopic_costs: Array
    pairings: _BatchRow


def shape_for(
    job: SweepJob, fixed: Mapping[str, Any], batched: list[str], points: int
) -> Shape | None:
    """How to batch these points; None if that is impossible, or slower than single audits."""
    if job.method not in ("auto", "exact") or points < FEWEST_POINTS:
        return None
    try:
        case = job.case_at(fixed)
    except InputError:
        return None
    if case.game.is_endless:  # Each point needs games of its own lengths.
        return None
    if not set(own_classes(case)) <= set(own_classes(job.case)):  # A varied kind brought one in.
        return None
    rounds, curves = case.game.clock.rounds, case.game.plausible is not None
    effort = points * effort_of(rounds)
    operations = next((n for least, n in _OPERATIONS_BY_EFFORT.items() if effort >= least), 0)
    each = max(
        pass_bytes(case.game, rule.memory_size(case.game), curves) for rule in case.rules.values()
    )
    each *= len(case.strategies) * rounds / case.game.clock.capacity
    lanes = int(min(_CHUNK_BYTES / each, np.clip(2**18 / rounds, *_LANES), 2 * points - 1))
    if not operations or lanes < FEWEST_POINTS:
        return None
    shape = Shape(
        json.dumps(fixed),
        tuple(batched),
        2 ** (lanes.bit_length() - 1),
        operations if internals_are_on() else None,
    )
    return shape if _program(job, shape).exists else None


def batch_rows(job: SweepJob, shape: Shape, points: Points) -> pa.Table:
    """The rows of up to `shape.lanes` points. Any that is in doubt is audited singly."""
    count = len(points[shape.batched[0]])
    values = [np.pad(points[name], (0, shape.lanes - count), "edge") for name in shape.batched]
    audited = jax.tree.map(lambda leaf: leaf[:count], _program(job, shape).run(values))
    sound = _are_sound(audited)
    table = _table(job, jax.tree.map(lambda leaf: leaf[sound], audited))
    if sound.all():
        return table
    redone = [job.rows_at(point_at(points, int(i)), 1) for i in np.flatnonzero(~sound)]
    row_is_redone = np.repeat(~sound, len(job.pairings))
    return stacked([table, *redone]).take(row_is_redone.argsort(stable=True).argsort())


class _Program:
    def __init__(self, job: SweepJob, shape: Shape) -> None:
        self._lanes, self._width = shape.lanes, len(shape.batched)
        self._traced = jax.jit(jax.vmap(functools.partial(_audit, job, shape)))
        self._compiled = compiled()(lambda values: self._traced(values))
        self._compiling, self._is_compiled = threading.Lock(), False

    @functools.cached_property
    def exists(self) -> bool:
        try:
            with float64():
                jax.eval_shape(self._traced, [np.zeros(self._lanes)] * self._width)
        except Exception:  # Single audits will either manage, or record the reason.
            return False
        return True

    def run(self, values: list[Array]) -> _Audited:
        with self._compiling:
            if not self._is_compiled:
                audited, self._is_compiled = self._compiled(values), True
                return audited
        return self._compiled(values)


_programs = functools.lru_cache(maxsize=16)(_Program)
_finding = threading.Lock()


def _program(job: SweepJob, shape: Shape) -> _Program:
    with _finding:
        return _programs(job, shape)


def _audit(job: SweepJob, shape: Shape, values: list[Array]) -> _Audited:
    fixed = json.loads(shape.fixed)
    case = job.case_at(fixed | dict(zip(shape.batched, values, strict=True)))
    game = case.game
    if shape.operations is not None:
        clock = ScalarClock(**vars(game.clock), operations=shape.operations)
        game = dataclasses.replace(game, clock=clock)
    form = game.require_quadratic("a batch", "Audit its points singly.")
    if game.risk_aversion is not None or game.prices_leaving:
        raise NotImplementedError("risk and priced leaving are audited singly")
    if form.stated_slope is None and is_traced(form.costs, form.signal, form.noise_covariance):
        game = _with_closed_form_slope(game, job.case_at(fixed).game)
    rules = [rule.resolved(game).build(game) for rule in case.rules.values()]
    if not all(gives_matrices(rule, game) for rule in rules):
        raise NotImplementedError("only a rule that gives its own matrices is batched")
    known = game.quadratic.known_type_costs[PRINCIPAL]  # Cached now, outside the loop over rules.
    myopic_costs, pairings = _map_alike(functools.partial(_against, case, game), rules)
    pairings = jax.tree.map(lambda leaf: jnp.concatenate(list(leaf)), pairings)
    return _Audited(game.quadratic, _varied_settings(case), known, myopic_costs, pairings)


def _with_closed_form_slope(game: Game, typical: Game) -> Game:
    """A point whose slope must be searched for gets NaN, and so is audited singly.

    A search inside the program would be no faster, and would keep it out of the disk cache.
    """
    if not reaching_slope(typical.quadratic)[1]:
        raise NotImplementedError("most points would need a search")
    reaching, settled = reaching_slope(game.quadratic)
    slope = jnp.where(settled, reaching.value, jnp.nan)
    return dataclasses.replace(game, slope_kind="given", given_slope=slope)


def _against(case: Case, game: Game, rule: LinearRule) -> tuple[Array, _BatchRow]:
    """Myopic play's sums under a rule, and each strategy's row."""
    form, discounts = game.quadratic, [each.patience() for each in case.strategies.values()]

    def play(agent: Any, patience: Array = 1.0) -> tuple[Any, ...]:
        solver_for(game, Match(rule, agent), "exact")  # Only exact rows are batched.
        excess, curves = expectation(form, rule, agent, discounts, curves=bool(form.plausible))
        first = None
        if curves is not None:
            likely = curves.implausible[game.clock.history : game.clock.rounds] >= LIKELY
            first = jnp.where(likely.any(axis=0), likely.argmax(axis=0) + 1, 0)
        return (
            excess,
            None if game.outside_cost is None else burden_by_draw(form, rule, agent, patience),
            first,
        )

    myopic, rows = play(None), []
    for slot, strategy in enumerate(case.strategies.values(), 1):
        own = (
            myopic if strategy.is_myopic else play(strategy.build(game, rule), strategy.patience())
        )
        costs = costs_from(form.known_type_costs, own[0], myopic[0])[slot]
        rows.append(_BatchRow(jnp.array(jax.tree.leaves(costs)), *own[1:]))
    return myopic[0].sums, _stack(rows)


def _stack(trees: list[Tree]) -> Tree:
    return jax.tree.map(lambda *leaves: jnp.array(leaves), *trees)


def _map_alike(function: Callable[[Tree], Tree], trees: list[Tree]) -> Tree:
    """The function's results, stacked. Trees of one structure share one copy of its code."""
    groups: dict[Any, dict[int, list[Array]]] = {}
    for i, tree in enumerate(trees):
        leaves, structure = jax.tree.flatten(tree)
        groups.setdefault((structure, *map(np.shape, leaves)), {})[i] = leaves
    results: dict[int, Tree] = {}
    for (structure, *_), members in groups.items():
        results |= dict(zip(members, _map_group(function, structure, members), strict=True))
    return _stack([results[i] for i in range(len(trees))])


def _map_group(function: Callable, structure: Any, members: dict[int, list[Array]]) -> list[Tree]:
    def is_shared(first: Array, *others: Array) -> bool:
        if is_traced(first, others):
            return all(other is first for other in others)
        return all(np.array_equal(first, other) for other in others)

    columns = list(zip(*members.values(), strict=True))
    differing = {i: jnp.array(each) for i, each in enumerate(columns) if not is_shared(*each)}

    def on_member(own: dict[int, Array]) -> Tree:
        return function(structure.unflatten(own.get(i, each[0]) for i, each in enumerate(columns)))

    if not differing:
        return [on_member({})] * len(members)
    mapped = jax.lax.map(on_member, differing)
    return [jax.tree.map(lambda leaf, i=i: leaf[i], mapped) for i in range(len(members))]


def _varied_settings(case: Case) -> list[Array]:
    assert case.scenario is not None
    spec = case.scenario.checked.spec
    choices = [*spec.principal.rules.values(), *spec.agent.strategies.values()]
    numbers = [case.scenario.parameters, [dict(choice.settings) for choice in choices]]
    return [leaf for leaf in jax.tree.leaves(numbers) if is_traced(leaf)]


def _are_sound(audited: _Audited) -> Array:
    """The points at which `audit` would raise no error. At those, NaN means an unbounded gain."""
    game, ranges = dataclasses.replace(audited.game, plausible=None), audited.game.plausible
    numbers = (game, audited.settings, audited.known_type_cost, audited.myopic_costs)
    tests = [abs(leaf) <= limits.MAGNITUDE for leaf in jax.tree.leaves(numbers)]
    if ranges is not None:
        tests.append(ranges.lower < ranges.upper)
    return np.all([test.reshape(len(test), -1).all(axis=1) for test in tests], axis=0)


def _table(job: SweepJob, audited: _Audited) -> pa.Table:
    game, (points, each) = audited.game, audited.pairings.values.shape[:2]
    rows = jax.tree.map(lambda leaf: leaf.reshape(points * each, *leaf.shape[2:]), audited.pairings)
    bounded, which = np.isfinite(rows.values).all(axis=1), np.tile(np.arange(each), points)
    rules, strategies = zip(*job.pairings, strict=True)
    values = np.where(bounded, rows.values.T, np.nan)
    columns = {
        "rule": pa.array(rules).take(which),
        "strategy": pa.array(strategies).take(which),
        **dict(zip((*MEASURES, *game.names.outcomes), values, strict=True)),
        "method": pa.repeat("exact", len(which)),
        "status": pa.array(["unbounded", "ok"]).take(bounded.astype(int)),
    }
    if rows.cost_by_draw is not None:
        assert game.outside_cost is not None
        columns["quit_share"] = [
            quit_share(game.outside_cost[i // each], form) if bounded[i] else None
            for i, form in enumerate(rows.cost_by_draw)
        ]
    if rows.first_breaches is not None and points:
        columns["implausible"] = _breach_texts(
            job.case.game, rows.first_breaches * bounded[:, None]
        )
    columns[job.column("known_type_cost")] = np.repeat(audited.known_type_cost, each)
    return arrow_table(columns)


def _breach_texts(game: Game, first_rounds: Array) -> pa.Array:
    assert game.plausible is not None
    patterns, which = np.unique(first_rounds, axis=0, return_inverse=True)
    rows = []
    for pattern in patterns.tolist():
        named = zip(game.plausible.names, pattern, strict=True)
        breaches = tuple(Breach(name, first, first, LIKELY) for name, first in named if first)
        rows.append(Row("", "", "exact", breaches=breaches))
    return pa.array(row_columns(game, rows)["implausible"]).take(which.ravel())
