"""What the rows of a rule that plays an equilibrium say besides their costs."""

import dataclasses
import math

from inducement.cases.rows import Row
from inducement.model.players import Principal
from inducement.model.protocol import Rule
from inducement.solvers.traces import Trace


def with_equilibria(row: Row, principal: Principal | None) -> Row:
    """The row, with the number of equilibria that its rule found, if it sought any."""
    count = principal.equilibria_found() if principal else None
    if count is None:
        return row
    return dataclasses.replace(row, equilibria_found=0 if row.has_no_equilibrium else int(count))


def with_regret_of(row: Row, rule: Rule) -> Row:
    """Regret compares contracts, so a rule that announces none has no regret."""
    if rule.announces:
        return row

    def blanked(figures: dict[str, float]) -> dict[str, float]:
        return {name: math.nan if name == "regret" else x for name, x in figures.items()}

    if trace := row.trace:
        blank = trace.cumulative_regret * math.nan
        trace = Trace(trace.rounds, trace.curves._replace(regret=blank), blank)
    values, stderrs, errors = map(blanked, (row.values, row.stderrs, row.errors))
    return dataclasses.replace(
        row, values=values, stderrs=stderrs, errors=errors, trace=trace, has_regret=False
    )
