"""Phrases that several analyses use."""

from collections.abc import Iterable

from inducement.cases.designed_for import Change, Mismatch
from inducement.report.numbers import format_number
from inducement.spec.errors import listed as listed

_MOST_CHANGES = 3


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def percent(share: float) -> str:
    """A share, never rounded to all or none unless it is so."""
    if 1e-9 < share < 0.005:
        return "under 1%"
    return "over 99%" if 0.995 < share < 1 - 1e-9 else f"{share:.0%}"


def how_leaving_counts(is_priced: bool) -> str:
    """A sentence to follow a table of costs, in a game that agents may leave."""
    if is_priced:
        return " Rounds without the agent count at what both sides get outside."
    return (
        " Figures assume that all agents stay; principal.outside_cost would price those who quit."
    )


def apart(first: float, second: float) -> tuple[str, str]:
    """Two numbers, with enough digits to show how they differ."""
    digits = 4
    while digits < 10 and 0 < abs(first - second) < 10.0 ** (2 - digits) * abs(first):
        digits += 1
    return format_number(first, digits), format_number(second, digits)


def roughly(value: float, marks: Iterable[float]) -> str:
    """A number with few digits, but enough to tell it from each of the marks."""
    gap = min(abs(value - each) for each in marks) / max(abs(value), 1e-300)
    return format_number(float(f"{value:.{2 + (gap < 0.1) + (gap < 0.01)}g}"))


def other_numbers(rule: str, mismatch: Mismatch) -> str:
    """What a saved rule was designed for, where that is not the present case."""
    if not mismatch.is_certain:
        return f"{rule} is a saved rule whose file does not show what numbers it was designed for."
    if mismatch.costs:
        was, now = apart(*mismatch.costs)
        details = [f"its file records a cost of {was}, and the same agents now cost {now}"]
    else:
        details = [_changed(change) for change in mismatch.changes[:_MOST_CHANGES]]
        if more := mismatch.changes[_MOST_CHANGES:]:
            details.append(f"and {len(more)} more")
    return (
        f"{rule} was designed for other numbers: {'; '.join(details)}. Its figures are for the "
        "present ones, for which a new design may do better."
    )


def _changed(change: Change) -> str:
    if change.was is None or change.now is None:
        return f"{change.setting} differs"
    was, now = apart(change.was, change.now)
    return f"{change.setting} was {was} and is now {now}"
