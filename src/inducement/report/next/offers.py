"""What `next` says of the contracts themselves."""

from typing import Any

import numpy as np

from inducement.announcing.coming import last_values
from inducement.announcing.contracts import ComingContracts, PayCurves
from inducement.announcing.data import ContractBatch, NextData
from inducement.announcing.pay_curves import CAP, JUMP
from inducement.model.conditions import Chance
from inducement.report.formulas import formula
from inducement.report.next.columns import case_words
from inducement.report.numbers import format_number
from inducement.report.wording import counted, listed

_DIGITS = 6


def offer_findings(data: NextData) -> list[str]:
    """What to announce under each rule, from its agents of whom most is known."""
    firsts = {each.rule: each for each in reversed(data.batches) if len(each.served)}
    return [text for each in reversed(firsts.values()) for text in _batch_findings(data, each)]


def _batch_findings(data: NextData, batch: ContractBatch) -> list[str]:
    contracts, log = batch.contracts, data.records.log
    if not contracts.formulas:
        found = _affine_findings(contracts)
    else:
        agent, first = log.agent_ids[batch.served[0]], np.zeros(1, int)
        texts = (f"{x} = {y.texts(first, _DIGITS)[0]}" for x, y in contracts.formulas.items())
        differ = any(slot.ndim for each in contracts.formulas.values() for slot in each.slots)
        whom = (
            f"agent '{agent}'" if differ or len(contracts) < max(len(log.agent_ids), 2) else "all"
        )
        others = " The others have the same formula, with their own numbers." * differ
        found = [f"Announce to {whom}: {'; '.join(texts)}.{others}"]
        found += filter(None, (_shape(curves, agent) for curves in contracts.curves))
    places = [f"Under '{batch.rule}'"] * (log.arms is not None)
    if (peers := contracts.game.peers) and sum(x.arm.name == batch.rule for x in data.arms) > 1:
        places.append(f"{'in' if places else 'In'} groups of {int(peers.count):,}")
        found.append("The table has the contracts in groups of other sizes.")
    if places:
        under = f"{' '.join(places)}, a"
        found = [under + x[1:] if x.startswith("Announce") else x for x in found]
    return found


def _affine_findings(contracts: ComingContracts) -> list[str]:
    names, findings = contracts.game.names, []
    for i, action in enumerate(names.principal_actions):
        offsets, slopes = contracts.contract.offset[:, i], contracts.contract.slope[:, i]
        low, high = format_number(offsets.min()), format_number(offsets.max())
        if not slopes.any():
            posted = f"= {low}" if low == high else f"from {low} to {high}, by agent"
            findings.append(f"Announce {action} {posted}.")
            continue
        terms = "(offset) + (slope)*(signal)"
        if (slopes == slopes[0]).all():
            terms = formula({"(offset)": 1} | dict(zip(names.signals, slopes[0], strict=True)))
        reach = f"an offset of {low}" if low == high else f"offsets from {low} to {high}"
        findings.append(f"Announce {action} = {terms}, with {reach}.")
    return findings


def _shape(curves: PayCurves, agent: str) -> str:
    """The first agent's thresholds in words, in the direction in which pay rises."""
    action, signal, when, corners = curves
    rows = np.stack(corners, axis=2)[:, 0]
    if not len(rows := rows[~np.isnan(rows[:, 0])]):
        return ""
    falls = bool(rows[0, 2] > rows[-1, 3] or (rows[0, 4] < 0 and not rows[-1, 5] > 0))
    clauses = []
    for level, kind, *numbers in rows[::-1] if falls else rows:
        before, after = numbers[1::-1] if falls else numbers[:2]
        rate, at = -numbers[2] if falls else numbers[3], format_number(level, _DIGITS)
        if np.isnan(after):
            what = "jumps" if kind == JUMP else "reaches its cap" if kind == CAP else "bends"
            clauses.append(f"{what} at {at}")
            continue
        amount = format_number(after, _DIGITS)
        if kind == CAP:
            clauses.append(f"reaches its cap of {amount} at {at}")
            continue
        start = f"jumps from {format_number(before, _DIGITS)} to" if kind == JUMP else "is"
        moves = f" and then {'gains' if rate > 0 else 'loses'} {format_number(abs(rate))} a unit"
        clauses.append(f"{start} {amount} at {at}{moves * bool(abs(rate) > 0)}")
    case = f" {case_words(when)}" * bool(when)
    way = "falls" if falls else "rises"
    return f"For agent '{agent}'{case}, as {signal} {way}, {action} {'; it '.join(clauses)}."


def open_condition_findings(data: NextData) -> list[str]:
    """On conditions that the contracts need, and that nobody has given."""
    game = data.case.game
    kinds = dict(zip(game.names.conditions, game.conditions.each, strict=True))
    batches = [each.contracts for each in data.batches if each.contracts.open_conditions]
    names = [x for x in kinds if any(x in each.open_conditions for each in batches)]
    if not names:
        return []
    options = " ".join(
        f"--condition {x}={'1' if isinstance(kinds[x], Chance) else 'NUMBER'}" for x in names
    )
    repeat = (
        ""
        if all(isinstance(kinds[x], Chance) for x in names)
        else (" (or =last, for each agent's latest value)")
    )
    some = f" of {counted(sum(map(len, batches)), 'agent')}" * (len(batches) < len(data.batches))
    return [
        f"The formulas{some} leave {listed(names)} open, and any amount that varies with "
        f"{'it' if len(names) == 1 else 'them'} is left out. For the coming round, give "
        f"{options}{repeat}, or end the log with that round's rows, with blank signals."
    ]


def totals(data: NextData, amounts: np.ndarray) -> dict[str, Any]:
    """Sums over the agents with a contract and a row in the log's last round, each times its size.

    `amounts` is what is owed in each of the log's rows. A sum with a blank in it is NaN.
    """
    records, log, names = data.records, data.records.log, data.case.game.names
    weights = np.ones(len(log)) if log.weights is None else log.weights
    sizes = last_values(records, weights)
    is_active = log.rounds[records.edges[1:] - 1] == log.round_count - 1
    last = log.round_count - 1 - records.ends_in_coming
    rows = (log.rounds == last) & records.has_signal & np.isfinite(amounts).all(axis=1)

    def summed(keys: tuple[str, ...], values: list[np.ndarray]) -> dict[str, float]:
        pairs = zip(data.batches, values, strict=True)
        total = sum(sizes[x.served][is_active[x.served]] @ y[is_active[x.served]] for x, y in pairs)
        return dict(zip(keys, np.asarray(total).tolist(), strict=True))

    served = np.concatenate([each.served for each in data.arms])
    paid = (weights[rows] @ amounts[rows]).tolist()
    found = {
        "agents": int(is_active[served].sum()),
        "weight": float(sizes[served][is_active[served]].sum()),
        "estimate": summed(names.types, [x.contracts.contract.estimate for x in data.batches]),
        "last_round": {
            "round": log.round_label(last),
            "agents": int(rows.sum()),
            "owed": dict(zip(names.principal_actions, paid, strict=True)),
        },
    }
    if data.results is not None:
        owed = [data.owed_in(each) for each in data.batches]
        found["owed"] = summed(names.principal_actions, owed)
    return found


def _in_full(total: float) -> str:
    """Budgets run to billions, and are not read with an exponent."""
    return f"{total:,.0f}" if 1e5 <= abs(total) < 1e15 else format_number(total, 5)


def total_findings(found: dict[str, Any], is_weighted: bool) -> list[str]:
    """`totals` in words."""

    def amounts(values: dict[str, float]) -> str:
        known = [f"{_in_full(x)} in {name}" for name, x in values.items() if np.isfinite(x)]
        return listed(known) if known else ""

    last, findings, sized = found["last_round"], [], ", each times its size" * is_weighted
    if last["agents"]:
        findings.append(
            f"For round {last['round']}, the contracts owe {amounts(last['owed'])}, over "
            f"{counted(last['agents'], 'agent')}{sized}."
        )
    present = f"the {counted(found['agents'], 'agent')} of the log's last round"
    if is_weighted and found["agents"] and (estimates := amounts(found["estimate"])):
        findings.append(
            f"Weighted by size, the new estimates total {estimates}, over {present}, whose "
            f"sizes total {_in_full(found['weight'])}."
        )
    if found["agents"] and (owed := amounts(found.get("owed", {}))):
        findings.append(f"The given results would earn {owed}, over {present}{sized}.")
    return findings
