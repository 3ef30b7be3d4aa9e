"""Phrases that several analyses use."""

from collections.abc import Iterable

from inducement.report.numbers import format_number


def listed(words: Iterable[str]) -> str:
    """`a`, `a and b`, or `a, b and c`."""
    *others, last = words
    return f"{', '.join(others)} and {last}" if others else last


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def percent(share: float) -> str:
    """A share, never rounded to all or none unless it is so."""
    if 1e-9 < share < 0.005:
        return "under 1%"
    return "over 99%" if 0.995 < share < 1 - 1e-9 else f"{share:.0%}"


def apart(first: float, second: float) -> tuple[str, str]:
    """Two numbers, with enough digits to show how they differ."""
    digits = 4
    while digits < 10 and 0 < abs(first - second) < 10.0 ** (2 - digits) * abs(first):
        digits += 1
    return format_number(first, digits), format_number(second, digits)
