"""Measures that are formulas of a log's columns, such as a total over a head count."""

from collections.abc import Callable, Mapping
from contextlib import suppress

import numpy as np

from inducement.files.logs.cells import shown
from inducement.files.logs.header import input_key
from inducement.spec.errors import InputError, located
from inducement.spec.formulas import Scope
from inducement.spec.syntax import Expression, parse


def as_formula(header: str) -> Expression | None:
    """The header's tree, if it can be read as more than one name."""
    with suppress(InputError):
        if (tree := parse(header)).kind != "name":
            return tree
    return None


def require_valid(name: str, formula: Expression) -> None:
    """Refuse a call of an unknown function, or with the wrong arguments."""
    with located(f"--column {name}"):
        Scope(dict.fromkeys(formula.names(), 0)).formula(formula.text)


def with_formulas_applied(
    measures: Mapping[str, np.ndarray],
    formulas: Mapping[str, Expression],
    row_of: Callable[[int], int],
) -> dict[str, np.ndarray]:
    """Each measure by record. A formula is blank where a column that it needs is."""
    found = {name: x for name, x in measures.items() if not name.startswith(input_key(""))}
    for name, formula in formulas.items():
        from inducement.model.functions import evaluate  # A plain log is read without JAX.

        inputs = {each: measures[input_key(each)] for each in sorted(formula.names())}
        with np.errstate(all="ignore"):
            values = evaluate(formula, inputs) + np.zeros(len(next(iter(measures.values()))))
        is_blank = np.isnan(sum(inputs.values(), np.zeros(len(values))))
        if (odd := np.isinf(values) | (np.isnan(values) & ~is_blank)).any():
            at = int(odd.argmax())
            cells = ", ".join(f"{each} is {x[at]:.10g}" for each, x in inputs.items())
            raise InputError(
                f"row {row_of(at)}: {shown(formula.text)} gives {shown(name)} no value"
                f"{', where ' * bool(cells)}{cells}. Correct the row, or leave it out with --where."
            )
        found[name] = values
    return found
