"""The contracts as columns: each has a name for files, and perhaps a header for people."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from inducement.announcing.contracts import ComingContracts, PayCurves
from inducement.announcing.data import ContractBatch, NextData
from inducement.announcing.pay_curves import CAP
from inducement.replay.pay import owed
from inducement.report.records import row_names


class ContractColumn(NamedTuple):
    name: str
    header: str
    """Empty if the report leaves it out."""
    values: np.ndarray


def contract_columns(data: NextData, batch: ContractBatch) -> Iterator[ContractColumn]:
    """Each has a value for every agent of the batch."""
    contracts, names = batch.contracts, data.case.game.names
    for i, name in enumerate(names.types):
        estimates = contracts.contract.estimate[:, i]
        yield ContractColumn(f"{name}_estimate", f"Estimate of {name}", estimates)
        if contracts.sd is not None:
            header = f"Its sd ({name})" if len(names.types) > 1 else "Its sd"
            yield ContractColumn(f"{name}_sd", header, contracts.sd[:, i])
    yield from _formula_columns(contracts) if contracts.formulas else _affine_columns(contracts)
    if data.results is not None:
        amounts = data.owed_in(batch)
        for action, column in zip(names.principal_actions, amounts.T, strict=True):
            yield ContractColumn(f"{action}_owed", f"Owed {action}", column)


def _affine_columns(contracts: ComingContracts) -> Iterator[ContractColumn]:
    names, (offsets, slopes, _) = contracts.game.names, contracts.contract
    for i, action in enumerate(names.principal_actions):
        header = f"Offset of {action}" if slopes[:, i].any() else f"Next {action}"
        yield ContractColumn(f"{action}_offset", header, offsets[:, i])
        differ = bool((slopes[:, i] != slopes[:1, i]).any())
        for j, signal in enumerate(names.signals):
            header = f"Slope of {action} on {signal}" * differ
            yield ContractColumn(f"{action}_slope_{signal}", header, slopes[:, i, j] + 0.0)


def _formula_columns(contracts: ComingContracts) -> Iterator[ContractColumn]:
    for name, values in (contracts.circumstances | contracts.terms).items():
        is_shown = name not in contracts.game.names.conditions or bool((values != values[:1]).any())
        yield ContractColumn(name, name * is_shown, values)
    for curves in contracts.curves:
        yield from _threshold_columns(curves, is_alone=len(contracts.curves) == 1)
    for action, written in contracts.formulas.items():
        texts = np.array(written.texts(np.arange(len(contracts))), object)
        yield ContractColumn(f"{action}_formula", "", texts)


def case_words(when: dict[str, int]) -> str:
    """Such as `if called and not holiday`."""
    return "if " * bool(when) + " and ".join("not " * (not x) + name for name, x in when.items())


def _threshold_columns(curves: PayCurves, is_alone: bool) -> Iterator[ContractColumn]:
    """The pay at a jump is that of its higher side."""
    action, signal, when, corners = curves
    case = f" {case_words(when)}" * bool(when)
    suffix, aside = signal + case.replace(" ", "_"), "" if is_alone else f" ({action}{case})"
    is_cap = corners.kind == CAP
    for word, own in (
        ("threshold", corners.only(~is_cap & (corners.kind > 0))),
        ("cap", corners.only(is_cap)),
    ):
        pays = np.maximum(own.pay_below, own.pay_above)
        for rank, (levels, pay) in enumerate(zip(own.level, pays, strict=True), 1):
            stem = f"{word}_{rank}" if word == "threshold" or rank > 1 else word
            title = f"{word} {rank}" if len(pays) > 1 else word
            yield ContractColumn(f"{action}_{stem}_{suffix}", f"{signal} at {title}{aside}", levels)
            header = f"{action} at {title}{aside}" * bool((abs(pay) > 0).any())
            yield ContractColumn(f"{action}_at_{stem}_{suffix}", header, pay)


def merged(
    parts: Sequence[tuple[np.ndarray, Sequence[ContractColumn]]], count: int, taken: Sequence[str]
) -> list[ContractColumn]:
    """Each batch's columns, at its places among `count` rows. A name that is taken gains `_`."""
    found: dict[str, ContractColumn] = {}
    for places, columns in parts:
        used = {*taken}
        for name, header, values in columns:
            while name in used:
                name += "_"
            used.add(name)
            if name not in found:
                blank = np.full(count, "", object) if values.dtype == object else np.nan
                found[name] = ContractColumn(name, header, np.full(count, blank))
            found[name].values[places] = values
            found[name] = found[name]._replace(header=found[name].header or header)
    return list(found.values())


def amounts_owed(data: NextData) -> np.ndarray:
    """`[rows, actions]`, under each row's own rule. NaN where another slope applied, or a hold."""
    log = data.records.log
    amounts = np.full((len(log), len(data.case.game.names.principal_actions)), np.nan)
    for each in data.arms:
        own, past = owed(each.arm.game, each.records, each.played), each.records.past_slopes
        if past is not None:
            own[~np.isnan(past).all(axis=(1, 2))[each.records.log.rounds]] = np.nan
        own[~np.isin(log.agents[each.arm.rows], each.served)] = np.nan
        amounts[each.arm.rows] = own
    return amounts


def payment_columns(data: NextData, amounts: np.ndarray) -> dict[str, np.ndarray]:
    """A line for each of the log's rows that has a signal."""
    log, rows = data.records.log, np.flatnonzero(data.records.has_signal)
    columns = row_names(data.records, rows)
    if log.weights is not None:
        columns["weight"] = log.weights[rows]
    for i, action in enumerate(data.case.game.names.principal_actions):
        columns[f"{action}_owed"] = amounts[rows, i]
        if log.actions is not None:
            columns[f"{action}_logged"] = log.actions[rows, i]
    if data.pay is not None:
        columns["differs"] = np.isin(rows, data.pay.rows).astype(int)
    return columns
