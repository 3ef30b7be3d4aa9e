"""Python objects as the text of cells, for columns in which numbers and text may be mixed."""

from collections.abc import Iterable
from decimal import Decimal

import numpy as np
import pyarrow as pa


def as_text(values: Iterable[object], is_measure: bool) -> pa.ChunkedArray:
    return pa.chunked_array([[spelt(value, is_measure) for value in values]], pa.string())


def spelt(value: object, is_measure: bool = False) -> str | None:
    if isinstance(value, float | np.floating | Decimal) and np.isfinite(float(value)):
        # A float this long has lost digits. Its exponent shows that, where it is an id.
        inexact = not isinstance(value, Decimal) and abs(float(value)) >= 2**53
        if value == int(value) and (is_measure or not inexact):
            return str(int(value))
        if is_measure:
            # 1234e-3 has no decimal mark, so it reads the same however the text cells do.
            sign, digits, exponent = Decimal(str(value)).as_tuple()
            return f"{'-' * sign}{''.join(map(str, digits))}e{exponent}"
        if inexact:
            return f"{value:.15e}"
    return None if value is None else str(int(value) if isinstance(value, bool) else value)
