"""Totals and subtotals, which would otherwise pass for agents.

A label such as `Total` is enough. Any other agent is a total only if it equals a sum of others in
every round that is checked, and more closely than chance would explain.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from inducement.files.logs.agents import JOINER
from inducement.files.logs.cells import composed, matches, option, shown
from inducement.files.logs.log import Log
from inducement.spec.errors import InputError

CHANCE = 1e-3  # How often an honest log may be expected to add up by accident.
_HINTED_CHANCE = 0.05  # The same, for an agent with a word such as "all" in the id.
_CHECKED_ROUNDS = 8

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
TOTAL_WORD = (
    rf"(?i)(^|[^\pL])({_TOTAL}|all|sum|mean|avg|average|overall|combined|world|national)($|[^\pL])"
)


@dataclass(frozen=True)
class _CandidateSums:
    """One round's values beside the sums that they might be."""

    agents: np.ndarray
    values: np.ndarray
    sums: np.ndarray
    counts: np.ndarray  # How many agents each sum covers.
    spacings: np.ndarray  # How far from its sum an honest value would typically lie.
    covers_all: bool = False  # Whether each sum is over all the other agents.


def refuse_totals(log: Log, ids: pa.Array, as_written: Collection[str]) -> None:
    doubted = np.ones(len(ids), bool)
    if as_written:
        doubted &= [composed(name) not in as_written for name in log.agent_ids]
    if (labelled := matches(ids, _CERTAIN) & doubted).any():
        raise _refusal(log, labelled, "is labelled as a total")
    likely = matches(ids, TOTAL_WORD)
    present = log.rounds_present
    checked = present[np.unique(np.linspace(0, len(present) - 1, _CHECKED_ROUNDS).astype(int))]
    rounds = [np.flatnonzero(log.rounds == index) for index in checked]
    rounds = [rows[np.argsort(log.source_rows[rows], kind="stable")] for rows in rounds]
    for signal in log.signals.T:
        filled = [rows[abs(signal[rows]) > 0] for rows in rounds]
        panel = [(log.agents[rows], signal[rows]) for rows in filled if len(rows) > 2]
        if not panel:
            continue
        unit = resolution(np.concatenate([values for _, values in panel]))
        for comparisons in zip(*(_compare(*each, likely) for each in panel), strict=True):
            if (found := _adds_up(comparisons, unit, likely) & doubted).any():
                raise _refusal(log, found, "equals a total of other agents, round after round")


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


def _compare(
    agents: np.ndarray, values: np.ndarray, likely: np.ndarray
) -> Iterator[_CandidateSums]:
    """Against the sum of all others, of the rows above or below, and the unlabelled agents'."""
    sizes, others = abs(values), np.full(len(values), len(values) - 1)
    yield _CandidateSums(agents, values, values.sum() - values, others, sizes, covers_all=True)
    yield _nearest_run(agents, values)
    yield _nearest_run(agents[::-1], values[::-1])
    # Subtotals that are listed apart from their members still add up to the rest, together.
    if not likely.any():
        return
    marked = likely[agents]
    rest, counts = values[~marked].sum(), np.where(marked, np.sum(~marked), 0)
    yield _CandidateSums(agents, values, values + rest - values[marked].sum(), counts, sizes)
    mean = rest / max(counts.max(), 1)
    spread = np.std(values) * np.ones(len(values))
    yield _CandidateSums(agents, values, np.full(len(values), mean), counts, spread)


def _nearest_run(agents: np.ndarray, values: np.ndarray) -> _CandidateSums:
    """For each row, the run of rows just above it whose sum is nearest to its value."""
    before = np.r_[0, np.cumsum(abs(values))][:-1]
    target = before - abs(values)
    after = np.searchsorted(before, target)
    earlier = np.maximum(after - 1, 0)
    start = np.where(target - before[earlier] < before[after] - target, earlier, after)
    signed = np.r_[0, np.cumsum(values)][:-1]
    counts = np.arange(len(values)) - start
    members = abs(values) / np.maximum(counts, 1)
    return _CandidateSums(agents, values, signed - signed[start], counts, members)


def _adds_up(
    comparisons: tuple[_CandidateSums, ...], unit: float, likely: np.ndarray
) -> np.ndarray:
    """Which agents match their sums in all of their rounds, beyond what chance explains.

    An honest agent's first match has a chance of about the tolerance over the spacing.
    Later matches are evidence only so far as the agent's values move between rounds.
    """
    possible, close = np.zeros(len(likely), bool), np.ones(len(likely), bool)
    for each in comparisons:
        possible[each.agents] = True
    for each in comparisons:
        misses = abs(each.values - each.sums)
        possible[each.agents] &= (each.counts > 1) & (misses <= abs(each.values) / 2 + unit)
        close[each.agents] &= misses <= unit * np.sqrt(each.counts + 1)
    candidates = np.flatnonzero(possible & close)
    if not candidates.size:
        return possible & close
    kept = [(possible & close)[each.agents] for each in comparisons]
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
