"""Auditing many points of one shape with one compiled program.

The scenario is read once, with tracers for the varied numbers, so no Python runs for each point.
"""

import dataclasses
import functools
import json
import threading
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import numpy as np
import pyarrow as pa

from inducement.cases.case import Case
from inducement.cases.rows import (
    QUIT_SHARE,
    ROUNDS_WORKED,
    SHARE_OF,
    Row,
    as_share,
    own_column,
    row_columns,
)
from inducement.files.tables import arrow_table
from inducement.model.game import Game
from inducement.numerics.arrays import Array, pytree, static
from inducement.numerics.internals.scalar_loops import ScalarClock
from inducement.numerics.internals.switch import internals_are_on
from inducement.numerics.programs import compiled, forget_old_programs
from inducement.rules.menu import Menu
from inducement.solvers.costs import MEASURES
from inducement.solvers.exact.pairings import pass_bytes
from inducement.solvers.joining.partition import quit_share
from inducement.solvers.traces import LIKELY, Breach
from inducement.spec import limits
from inducement.spec.errors import InputError
from inducement.sweeping.grid import Points, effort_of, point_at
from inducement.sweeping.job import SweepJob, own_classes, stacked
from inducement.sweeping.traced_audit import Audited, RuleRows, traced_audit

FEWEST_POINTS = 16
_LEAST_EFFORT = 250
"""Single audits of less than this are done before a batch would be compiled."""
_OPERATIONS_BY_WORK = {3_000_000: 10_000, 700_000: 3000, 100_000: 800}
"""How much arithmetic a round may hold to be run entry by entry, for this many rounds in all.
That is ten times as fast as matrices, but slow to compile."""
_LONGEST_AS_MATRICES = 300
"""Rounds. In a longer game, single audits outrun a batch of matrices."""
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
    each = max(
        pass_bytes(case.game, rule.memory_size(case.game), curves) for rule in case.rules.values()
    )
    each *= len(case.strategies) * rounds / case.game.clock.capacity
    lanes = int(min(_CHUNK_BYTES / each, np.clip(2**18 / rounds, *_LANES), 2 * points - 1))
    if points * effort_of(rounds) < _LEAST_EFFORT or lanes < FEWEST_POINTS:
        return None
    for operations in _ways_to_run(points, rounds):
        shape = Shape(json.dumps(fixed), tuple(batched), 2 ** (lanes.bit_length() - 1), operations)
        if _program(job, shape).exists:
            return shape
    return None


def _ways_to_run(points: int, rounds: int) -> list[int | None]:
    """The values of `Shape.operations` to try, the best first."""
    if not internals_are_on():
        return [None]
    budgets = [most for work, most in _OPERATIONS_BY_WORK.items() if points * rounds >= work]
    return [*budgets[:1], *[None] * (rounds <= _LONGEST_AS_MATRICES)]


def batch_rows(job: SweepJob, shape: Shape, points: Points) -> pa.Table:
    """The rows of up to `shape.lanes` points. Any that is in doubt is audited singly."""
    count = len(points[shape.batched[0]])
    values = [np.pad(points[name], (0, shape.lanes - count), "edge") for name in shape.batched]
    program = _program(job, shape)
    audited = jax.tree.map(lambda leaf: leaf[:count], program.run(values))
    sound = _are_sound(audited)
    table = _table(job, program.case, jax.tree.map(lambda leaf: leaf[sound], audited))
    if sound.all():
        return table
    redone = [job.rows_at(point_at(points, int(i)), 1) for i in np.flatnonzero(~sound)]
    row_is_redone = np.repeat(~sound, len(job.pairings))
    return stacked([table, *redone]).take(row_is_redone.argsort(stable=True).argsort())


@pytree
class _BatchKey:
    job: SweepJob = static()
    shape: Shape = static()


@compiled()
def _audit_batch(batch: _BatchKey, values: list[Array]) -> Audited:
    return _program(batch.job, batch.shape).traced(values)


@compiled()
def _try_tracing(batch: _BatchKey, values: list[Array]) -> Array:
    """Raises if the batch cannot be traced. Being a program, a success is kept between runs."""
    jax.eval_shape(_program(batch.job, batch.shape).traced, values)
    return np.True_


class _Program:
    def __init__(self, job: SweepJob, shape: Shape) -> None:
        forget_old_programs()
        self.case = job.case_at(json.loads(shape.fixed))
        self._lanes, self._width = shape.lanes, len(shape.batched)
        self.traced = jax.jit(jax.vmap(functools.partial(_audit, job, shape)))
        self._batch = _BatchKey(job, shape)
        self._compiled = functools.partial(_audit_batch, self._batch)
        self._compiling, self._is_compiled = threading.Lock(), False

    @functools.cached_property
    def exists(self) -> bool:
        try:
            _try_tracing(self._batch, [np.zeros(self._lanes)] * self._width)
        except Exception:  # Single audits will either manage, or record the reason.
            return False
        return True

    def run(self, values: list[Array]) -> Audited:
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


def _audit(job: SweepJob, shape: Shape, values: list[Array]) -> Audited:
    fixed = json.loads(shape.fixed)
    case = job.case_at(fixed | dict(zip(shape.batched, values, strict=True)))
    game = case.game
    if shape.operations is not None:
        clock = ScalarClock(**vars(game.clock), operations=shape.operations)
        game = dataclasses.replace(game, clock=clock)
    return traced_audit(case, game, job.case_at(fixed).game)


def _are_sound(audited: Audited) -> Array:
    """The points at which `audit` would raise no error. At those, NaN means an unbounded gain."""
    game, ranges = dataclasses.replace(audited.game, plausible=None), audited.game.plausible
    numbers = (game, audited.checks, audited.known_type_cost)
    tests = [abs(leaf) <= limits.MAGNITUDE for leaf in jax.tree.leaves(numbers)]
    if ranges is not None:
        tests.append(ranges.lower < ranges.upper)
    return np.all([test.reshape(len(test), -1).all(axis=1) for test in tests], axis=0)


def _table(job: SweepJob, case: Case, audited: Audited) -> pa.Table:
    tables, known = [], audited.known_type_cost
    for name, rows in zip(case.rules, audited.rules, strict=True):
        columns = _columns(case, name, rows, audited.game.outside_cost)
        columns[job.column("known_type_cost")] = np.repeat(known, len(case.strategies))
        tables.append(arrow_table(columns))
    places = np.arange(len(known) * len(job.pairings))
    by_rule = places.reshape(len(case.rules), len(known), len(case.strategies))
    return stacked(tables).take(by_rule.swapaxes(0, 1).ravel())


def _columns(case: Case, rule: str, found: RuleRows, outside_costs: Array) -> dict[str, Any]:
    """One rule's rows at every point, with the columns of `row_columns`."""
    outcomes, (points, each) = case.game.names.outcomes, found.values.shape[:2]
    rows = jax.tree.map(lambda leaf: leaf.reshape(points * each, *leaf.shape[2:]), found)
    bounded = np.isfinite(rows.values).all(axis=1)
    values = np.where(bounded, rows.values.T, np.nan)
    columns = {
        "rule": pa.repeat(rule, points * each),
        "strategy": pa.array(list(case.strategies)).take(np.tile(np.arange(each), points)),
        **dict(zip((*MEASURES, *outcomes), values, strict=True)),
        "method": pa.repeat("exact", points * each),
        "status": pa.array(["unbounded", "ok"]).take(bounded.astype(int)),
    }
    shares = {}
    if rows.burden is not None:
        lost = np.full(points * each, np.nan)
        for i in np.flatnonzero(bounded):
            lost[i] = quit_share(outside_costs[i // each], rows.burden[i])
        shares = {QUIT_SHARE: lost, ROUNDS_WORKED: 1 - lost}
    elif outside_costs is not None:
        kept = as_share(rows.shares.sum(axis=1))
        shares = {QUIT_SHARE: as_share(1 - kept), ROUNDS_WORKED: kept}
    if isinstance(menu := case.rules[rule], Menu):
        shares |= zip((SHARE_OF + x for x in menu.offers), as_share(rows.shares.T), strict=True)
    columns |= {own_column(name, outcomes): share for name, share in shares.items()}
    if rows.first_breaches is not None and points:
        columns["implausible"] = _breach_texts(case.game, rows.first_breaches * bounded[:, None])
    return columns


def _breach_texts(game: Game, first_rounds: Array) -> pa.Array:
    assert game.plausible is not None
    patterns, which = np.unique(first_rounds, axis=0, return_inverse=True)
    rows = []
    for pattern in patterns.tolist():
        named = zip(game.plausible.names, pattern, strict=True)
        breaches = tuple(Breach(name, first, first, LIKELY) for name, first in named if first)
        rows.append(Row("", "", "exact", breaches=breaches))
    return pa.array(row_columns(game, rows)["implausible"]).take(which.ravel())
