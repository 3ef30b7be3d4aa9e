"""Several rows for one agent and round, which are summed on request and otherwise refused."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from inducement.files.logs.cells import Cells, composed, distinct, matches, option, shown
from inducement.files.logs.log import Log
from inducement.files.logs.totals import CHANCE, TOTAL_WORD, resolution
from inducement.spec.errors import InputError


def _repeats_previous(log: Log) -> np.ndarray:
    return np.r_[False, (log.agents[1:] == log.agents[:-1]) & (log.rounds[1:] == log.rounds[:-1])]


def refuse_repeats(log: Log, labels: Callable[[], np.ndarray], signal: str) -> None:
    """`labels` tells which way each row's round was written, and is called only for the error."""
    repeats = np.flatnonzero(_repeats_previous(log))
    if repeats.size:
        at = repeats[log.source_rows[repeats].argmin()]
        first, second = sorted([at - 1, at], key=log.source_rows.item)
        respelt = np.ptp(labels()[[first, second]]) > 0 and log.calendar.unit != "number"
        raise InputError(
            f"{log.where(second)} repeats the agent and round of row {log.source_rows[first]}. "
            "Delete one, or add them up with "
            f"{option('sum_rows', signal)}. If another column tells them apart, add it with a "
            "second --column agent=HEADER or round=HEADER, or choose rows with --where."
            + (
                " If rounds are shorter, give --round-step hour, 30min or rank. If the times are "
                "not local, give --timezone."
                if respelt
                else ""
            )
        )


def summed(
    log: Log,
    names: Sequence[str],
    further: Mapping[str, np.ndarray],
    to_sum: Sequence[str],
    as_written: Collection[str],
    every_column: Callable[[], Cells | None],
) -> tuple[Log, dict[str, np.ndarray]]:
    """One row per agent and round, of the log and the `further` columns.

    Measures that are not summed must agree within it. `every_column` reads the source again,
    and is called only if some rows look like totals.
    """
    for index in log.calendar.partial:
        if (label := log.round_label(index)) not in as_written:
            raise InputError(
                f"the dates cover only part of round {label}, so its sums would be too small. "
                "Leave its dates out with --where, or if it is complete, give "
                f"{option('as_written', label)}."
            )
    repeats = _repeats_previous(log)
    starts, group_of = np.flatnonzero(~repeats), np.cumsum(~repeats) - 1
    measures = [*log.signals.T, *(() if log.actions is None else log.actions.T)]
    merged = []
    for name, values in (*zip(names, measures, strict=False), *further.items()):
        highest = np.fmax.reduceat(values, starts)
        if name in to_sum:
            if (gaps := np.isnan(values) & ~np.isnan(highest)[group_of]).any():
                raise InputError(
                    f"{log.where(int(gaps.argmax()))} has no {shown(name)}, so the round's sum is "
                    f"unknown. Fill it in, or leave such rows out with --where '{name}!='."
                )
            merged.append(np.add.reduceat(values, starts))
            if composed(log.agent_ids[0]) not in as_written:
                _refuse_summed_totals(log, values, merged[-1], starts, group_of, every_column)
        elif (differs := values < highest[group_of]).any():
            raise InputError(
                f"{log.where(int(differs.argmax()))} has another {shown(name)} than other rows of "
                f"that agent and round. Make them agree, or add them up with --sum-rows {name}."
            )
        else:
            merged.append(highest)
    table, count = np.column_stack(merged[: len(measures)]), log.signals.shape[1]
    whole = replace(
        log,
        agents=log.agents[starts],
        rounds=log.rounds[starts],
        signals=table[:, :count],
        actions=None if log.actions is None else table[:, count:],
        source_rows=np.minimum.reduceat(log.source_rows, starts),
        reading=(*log.reading, f"summed from {len(log):,} records"),
    )
    return whole, dict(zip(further, merged[len(measures) :], strict=True))


def _refuse_summed_totals(
    log: Log,
    values: np.ndarray,
    sums: np.ndarray,
    starts: np.ndarray,
    group_of: np.ndarray,
    every_column: Callable[[], Cells | None],
) -> None:
    """A total among an agent's own rows, such as that over products, would double every sum."""
    counts = np.add.reduceat((abs(values) > 0).astype(int), starts)
    unit = resolution(values)
    is_half = abs(2 * values - sums[group_of]) <= unit * np.sqrt(counts[group_of])
    has_total, several = np.logical_or.reduceat(is_half, starts), counts > 1
    if 2 * np.sum(has_total & several) >= several.sum() > 0 and (cells := every_column()):
        _refuse_labelled_totals(log, np.flatnonzero(is_half & several[group_of]), cells)
    telling = (counts > 2) & (abs(sums) > 0)
    if not telling.any() or not has_total[telling].all():
        return
    _, firsts = np.unique(sums[telling], return_index=True)
    chances = (8 * unit * np.sqrt(counts[telling]) / abs(sums[telling]))[firsts]
    if np.prod(np.minimum(chances, 1)) < CHANCE:
        raise InputError(
            f"{log.where(int(np.argmax(is_half & telling[group_of])))} is the total of that "
            "agent's other rows in the round, and other rounds have such a row too. Summing would "
            "count everything twice. Leave the totals out with --where, or if they are not totals, "
            f"give {option('as_written', log.agent_ids[0])}."
        )


def _refuse_labelled_totals(log: Log, suspects: np.ndarray, cells: Cells) -> None:
    """A row that equals the sum of the others is a total, if one of its cells says so."""
    rows = np.searchsorted(cells.rows, log.source_rows[suspects])
    for position in sorted(cells.columns.keys() - {*cells.header.agent}):
        values, value_of = distinct(cells.columns[position])
        labelled = np.append(matches(values, TOTAL_WORD), False)[value_of]
        if labelled[rows].any() and not labelled.all():
            at = int(labelled[rows].argmax())
            clause = f"{cells.header.titles[position]}!={values[value_of[rows[at]]].as_py()}"
            raise InputError(
                f"{log.where(suspects[at])} is a total, so summing would count the other rows "
                f"twice. Leave the totals out with {option('where', clause)}, or if they are not "
                f"totals, give {option('as_written', log.agent_ids[0])}."
            )
