"""Totals and subtotals, which would otherwise pass for agents.

A label such as `Total` is enough. Any other agent is a total only if it equals a sum of others in
every round that is checked, and more closely than chance would explain.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from inducement.files.logs.agents import JOINER
from inducement.files.logs.cells import all_bytes, composed, from_texts, matches, option, shown
from inducement.files.logs.log import Log
from inducement.spec.errors import InputError

CHANCE = 1e-3  # How often an honest log may be expected to add up by accident.
_HINTED_CHANCE = 0.05  # The same, for an agent with a word such as "all" in the id.
_CHECKED_ROUNDS = 8
_LEAST_MEMBERS = 4  # Among fewer, one agent may well be as large as the rest.

_TOTAL = (
    "(grand |sub[- ]?)?totals?|totale|totaal|totalt|total g[eé]n[eé]ral|sous-total|gesamt"
    "|insgesamt|(gesamt|zwischen)?summe|gesamtergebnis|итого|всего|合计|合計|总计|總計|小计|小計|합계"
)
# A whole id, or one column's part of it, that is a total whatever its numbers.
_CERTAIN = (
    rf"(?i)(^| / )\W*({_TOTAL}|average|avg|mean|median|sum|overall|.*[ _-](sub-?)?totals?"
    r"|sub-?totals?\b.*|totals? *(for |of |all\b|[:(–-]).*)[ :.*)=\]-]*($| / )"
)
# A word that makes an id a total if the numbers agree.
_WORDS = f"{_TOTAL}|all|sum|mean|median|avg|average|overall|combined|world|national"
TOTAL_WORD = rf"(?i)(^|[^\pL])({_WORDS})($|[^\pL])"


@dataclass(frozen=True)
class _CandidateSums:
    """One round's values beside the sums that they might be."""

    agents: np.ndarray
    values: np.ndarray
    sums: np.ndarray
    counts: np.ndarray  # How many agents each sum covers.
    spacings: np.ndarray  # How far from its sum an honest value would typically lie.
    covers_all: bool = False  # Whether each sum is over all the other agents.


# From a round's values, in the file's order, and its agents, to the sums for some of its rows.
_Summing = Callable[[np.ndarray, np.ndarray, np.ndarray], _CandidateSums]


def refuse_totals(log: Log, ids: pa.Array, as_written: Collection[str]) -> None:
    doubted = np.ones(len(ids), bool)
    if as_written:
        doubted &= [composed(name) not in as_written for name in log.agent_ids]
    likely = np.zeros(len(ids), bool)
    if matches(from_texts([all_bytes(ids).decode(errors="replace")]), f"(?i){_WORDS}").any():
        if (labelled := matches(ids, _CERTAIN) & doubted).any():
            raise _refusal(log, labelled, "is labelled as a total")
        likely = matches(ids, TOTAL_WORD)
    kinds: list[_Summing] = [_all_others, _run_above, _run_below]
    if likely.any():
        kinds += [partial(_unlabelled_sum, likely), partial(_unlabelled_mean, likely)]
    present = log.rounds_present
    checked = present[np.unique(np.linspace(0, len(present) - 1, _CHECKED_ROUNDS).astype(int))]
    rounds = [np.flatnonzero(log.rounds == index) for index in checked]
    rounds = [rows[np.argsort(log.source_rows[rows])] for rows in rounds]
    for signal in log.signals.T:
        panel = []
        for rows in rounds:
            values = signal[rows]
            if (filled := abs(values) > 0).sum() > 2:
                panel.append((log.agents[rows[filled]], values[filled]))
        if not panel:
            continue
        unit = resolution(np.concatenate([values for _, values in panel]))
        for kind in kinds:
            comparisons, possible = _compared(kind, panel, unit, len(ids))
            if (found := _adds_up(comparisons, possible, unit, likely) & doubted).any():
                raise _refusal(log, found, "equals a total of other agents, round after round")
        if likely.any() and (found := _outweighs_the_rest(panel, likely) & doubted).any():
            raise _refusal(log, found, "is named like a total, and is as large as all the rest")


def resolution(values: np.ndarray) -> float:
    """The largest amount of which all the values are multiples, or else their rounding error."""
    sample = abs(values[:: max(len(values) // 10_000, 1)])
    sample = sample[sample > 0]
    largest = sample.max(initial=1e-300)
    for decimals in range(10):
        scaled = sample * 10.0**decimals
        if 0 < scaled.max(initial=0) < 1e12 and np.all(
            abs(scaled - scaled.round()) < 1e-3 * np.minimum(scaled, 1)
        ):
            return float(np.gcd.reduce(scaled.round().astype(np.int64))) / 10.0**decimals
    return 1e-9 * largest


def _all_others(agents: np.ndarray, values: np.ndarray, rows: np.ndarray) -> _CandidateSums:
    own, others = values[rows], np.full(len(rows), len(values) - 1)
    return _CandidateSums(agents[rows], own, values.sum() - own, others, abs(own), covers_all=True)


def _run_above(agents: np.ndarray, values: np.ndarray, rows: np.ndarray) -> _CandidateSums:
    """For each row, the run of rows just above it whose sum is nearest to its value."""
    before, own = np.r_[0, np.cumsum(abs(values))], values[rows]
    target = before[rows] - abs(own)
    after = np.searchsorted(before, target)
    earlier = np.maximum(after - 1, 0)
    start = np.where(target - before[earlier] < before[after] - target, earlier, after)
    signed = np.r_[0, np.cumsum(values)] if values.min() < 0 else before
    counts = rows - start
    members = abs(own) / np.maximum(counts, 1)
    return _CandidateSums(agents[rows], own, signed[rows] - signed[start], counts, members)


def _run_below(agents: np.ndarray, values: np.ndarray, rows: np.ndarray) -> _CandidateSums:
    return _run_above(agents[::-1], values[::-1], len(values) - 1 - rows[::-1])


def _unlabelled_sum(
    likely: np.ndarray, agents: np.ndarray, values: np.ndarray, rows: np.ndarray
) -> _CandidateSums:
    """Subtotals that are listed apart from their members still add up to the rest, together."""
    marked, own = likely[agents], values[rows]
    sums = own + values[~marked].sum() - values[marked].sum()
    return _CandidateSums(agents[rows], own, sums, marked[rows] * np.sum(~marked), abs(own))


def _unlabelled_mean(
    likely: np.ndarray, agents: np.ndarray, values: np.ndarray, rows: np.ndarray
) -> _CandidateSums:
    marked, ones = likely[agents], np.ones(len(rows))
    mean, counts = values[~marked].sum() / max(np.sum(~marked), 1), marked[rows] * np.sum(~marked)
    return _CandidateSums(agents[rows], values[rows], mean * ones, counts, np.std(values) * ones)


def _compared(
    kind: _Summing, panel: Sequence[tuple[np.ndarray, np.ndarray]], unit: float, count: int
) -> tuple[list[_CandidateSums], np.ndarray]:
    """Each round's sums, and which agents are of about the size of theirs in every round."""
    seen, ruled_out, comparisons = np.zeros(count, bool), np.zeros(count, bool), []
    for agents, values in panel:
        rows = np.flatnonzero(~ruled_out[agents])
        if rows.size:
            each = kind(agents, values, rows)
            near = abs(each.values - each.sums) <= abs(each.values) / 2 + unit
            seen[each.agents], ruled_out[each.agents] = True, ~near | (each.counts < 2)
            comparisons.append(each)
    return comparisons, seen & ~ruled_out


def _adds_up(
    comparisons: Sequence[_CandidateSums], possible: np.ndarray, unit: float, likely: np.ndarray
) -> np.ndarray:
    """Which agents match their sums in all of their rounds, beyond what chance explains.

    An honest agent's first match has a chance of about the tolerance over the spacing.
    Later matches are evidence only so far as the agent's values move between rounds.
    """
    close = possible.copy()
    for each in comparisons if possible.any() else ():
        rows = np.flatnonzero(close[each.agents])
        misses = abs(each.values[rows] - each.sums[rows])
        close[each.agents[rows]] = misses <= unit * np.sqrt(each.counts[rows] + 1)
    candidates = np.flatnonzero(close)
    if not candidates.size:
        return close
    kept = [close[each.agents] for each in comparisons]
    agents, values, sums, spacings, counts = (
        np.concatenate(
            [getattr(each, name)[own] for each, own in zip(comparisons, kept, strict=True)]
        )
        for name in ("agents", "values", "sums", "spacings", "counts")
    )
    agents = np.searchsorted(candidates, agents)

    def total(weights: np.ndarray) -> np.ndarray:
        return np.bincount(agents, weights)

    rounds = np.bincount(agents)
    mean = total(values) / rounds
    movement = 3.5 * np.sqrt(total((values - mean[agents]) ** 2) / rounds)
    spacing = total(spacings) / rounds
    # A total is exact, or else it was rounded apart from its members.
    exact = total(abs(values - sums) > unit / 2) == 0
    width = np.where(exact, unit, 2 * unit * np.sqrt(total(counts) / rounds + 1))
    first = width / np.maximum(spacing, width)
    later = width / np.maximum(np.minimum(movement, spacing), width)
    chance = first * later ** (rounds - 1)
    if comparisons[0].covers_all:
        chance[exact & likely[candidates]] = 0
    found = np.zeros(len(likely), bool)
    found[candidates] = chance < np.where(
        likely[candidates], _HINTED_CHANCE, CHANCE / possible.sum()
    )
    return found


def _outweighs_the_rest(
    panel: Sequence[tuple[np.ndarray, np.ndarray]], likely: np.ndarray
) -> np.ndarray:
    """A total exceeds the sum of the rows where some of its members are withheld."""
    seen, ruled_out = np.zeros(len(likely), bool), ~likely
    for agents, values in panel:
        others = values[~likely[agents]]
        if len(others) >= _LEAST_MEMBERS and others.min() > 0:
            seen[agents] = True
            ruled_out[agents] |= values < 0.95 * others.sum()
    return seen & ~ruled_out


def _refusal(log: Log, totals: np.ndarray, reason: str) -> InputError:
    rows = np.flatnonzero(totals[log.agents])
    agent = log.agents[rows[log.source_rows[rows].argmin()]]
    numbers, name = np.unique(log.source_rows[log.agents == agent]), log.agent_ids[agent]
    listed = ", ".join(map(str, numbers[:10])) + (", ..." if len(numbers) > 10 else "")
    others = [shown(other) for other in log.agent_ids[totals][:6] if other != name]
    condition = "HEADER!=VALUE" if JOINER in name else f"agent!={name}"
    return InputError(
        f"row{'s' * (len(numbers) > 1)} {listed}: {shown(name)} {reason}"
        + (f" (see also {', '.join(others)})" if others else "")
        + f". Delete the rows of totals, or leave them out with --where {condition!r}. If it is "
        f"an agent, give {option('as_written', name)}."
    )
