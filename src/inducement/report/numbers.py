"""Numbers as people read them, at any scale."""

import math
from collections.abc import Sequence
from numbers import Integral, Real

from inducement.report.content import Estimate

MISSING = "–"
_PLAIN = range(-4, 9)  # The powers of ten that read well without an exponent.
_ROUNDING_ERROR = 1e-12  # Relative to a column's largest number.
_TINY_ERROR = 1e-7  # Likewise.
_MOST_DECIMALS = 7


def format_number(x: float, digits: int = 4) -> str:
    """`x` to `digits` significant digits, for a sentence. It has an exponent only if it must."""
    if isinstance(x, Integral):
        return f"{x:,}"
    power = _power(x)
    plain = power in _PLAIN
    text = _fixed(x, max(digits - 1 - power, 0)) if plain else _scientific(x, digits)
    mantissa, mark, exponent = text.partition("e")
    return (mantissa.rstrip("0").rstrip(".") if "." in mantissa else mantissa) + mark + exponent


def format_with_error(x: float, error: float | None, digits: int) -> str:
    """`x ± error` for a sentence, with `x` to `digits` digits, or to fewer if the error says so."""
    if not error:
        return format_number(x, digits)
    if _power(x) not in _PLAIN:
        return f"{format_number(x, digits)} ± {format_number(error, 1)}"
    decimals = max(min(digits - 1 - _power(x), 1 - _power(error)), 0)
    places = -_power(error)
    margin = _fixed(error, places) if 0 < places <= decimals else format_number(error, 1)
    return f"{_fixed(x, decimals)} ± {margin}"


def is_number(cell: object) -> bool:
    """Whether a table's cell holds a quantity."""
    return isinstance(cell, Real | Estimate) and not isinstance(cell, bool)


def format_column(cells: Sequence[object]) -> list[str]:
    """Cells as text. Right-aligned, the numbers among them line up on the decimal point."""
    estimates = {row: _estimate(cell) for row, cell in enumerate(cells) if is_number(cell)}
    sizes = [abs(each.value) for each in estimates.values() if math.isfinite(each.value)]
    negligible = _ROUNDING_ERROR * max(sizes, default=0)
    for row, each in estimates.items():  # A zero with a tiny error must not set the decimals.
        if each.stderr and abs(each.value) <= each.stderr < _TINY_ERROR * max(sizes):
            estimates[row] = Estimate(0.0, 0.0, each.at_least)
    decimals = _decimals(list(estimates.values()), negligible)

    def written(x: float, digits: int, stderr: float | None = None) -> str:
        if decimals is None:  # Beside a cost that has exploded, a far smaller one is still real.
            return _scientific(x, digits)
        if abs(x) < negligible and not isinstance(x, Integral):
            x = 0.0
        # A number that the column's decimals would blur must not pass for zero.
        exact = round(x, decimals) == x
        within_error = stderr and stderr >= 10**-decimals
        if exact or within_error or decimals + _power(x) >= min(digits - 2, 1):
            return _fixed(x, decimals)
        return _scientific(x, min(digits, 3))

    errors = {
        row: f" ± {written(each.stderr, 2)}"
        for row, each in estimates.items()
        if each.stderr is not None
    }
    width = max(map(len, errors.values()), default=0)
    texts = [MISSING if cell is None else str(cell) for cell in cells]
    for row, each in estimates.items():
        bound = "≥ " if each.at_least else ""
        texts[row] = bound + written(each.value, 5, each.stderr) + errors.get(row, "").ljust(width)
    return texts


def _estimate(cell: object) -> Estimate:
    return cell if isinstance(cell, Estimate) else Estimate(cell)  # type: ignore[arg-type]


def _decimals(estimates: Sequence[Estimate], negligible: float) -> int | None:
    """The decimal places that suit a column, or None if it needs exponents."""
    if all(isinstance(each.value, Integral) and each.stderr is None for each in estimates):
        return 0
    powers = [_power(each.value) for each in estimates if negligible < abs(each.value) < math.inf]
    largest, smallest = max(powers, default=0), min(powers, default=0)
    if largest not in _PLAIN:
        return None
    # Five digits of the largest and three of the smallest, with cents for sums of money.
    decimals = max(4 - max(largest, 0), 3 - largest, 2 if largest < 6 else 0)
    decimals = max(decimals, min(2 - smallest, 8 - largest, 6))
    if errors := [_power(each.stderr) for each in estimates if (each.stderr or 0) > negligible]:
        # Where all is sampled, digits far below every standard error are noise.
        if len(errors) == len(estimates):
            decimals = min(decimals, 1 - min(errors))
        decimals = max(decimals, min(-min(errors), 8 - largest), 0)
    return min(decimals, _MOST_DECIMALS)


def _power(x: float | None) -> int:
    return math.floor(math.log10(abs(x))) if x and math.isfinite(x) else 0


def _fixed(x: float, decimals: int) -> str:
    if math.isnan(x):
        return MISSING
    return f"{x:z,.{decimals}f}".replace("inf", "∞")


def _scientific(x: float, digits: int) -> str:
    return f"{x:.{digits - 1}e}" if x and math.isfinite(x) else _fixed(x, 0)
