"""The columns beside signals and actions: conditions, sizes, estimates, rules and groups."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from inducement.files.logs.cells import shown
from inducement.files.logs.log import Log
from inducement.spec.errors import InputError

RULE, GROUP, WEIGHT = "rule", "group", "weight"
START, ESTIMATE = "start", "estimate"


@dataclass(frozen=True)
class FurtherColumns:
    """The names that `--column` knows them by."""

    conditions: Sequence[str]
    optional: Sequence[str]  # The conditions that the log may leave out.
    types: Sequence[str]
    taken: Sequence[str]  # The user's own variables, whose names win over ours.
    grouped: bool  # Whether a log must have groups.

    def name_of(self, role: str) -> str:
        """`weight`, or `agent.weight` if the user has a variable called `weight`."""
        return f"agent.{role}" if role in (*self.taken, *self.conditions) else role

    def by_type(self, role: str) -> list[str]:
        return [f"{role}.{name}" for name in self.types]

    @property
    def labels(self) -> list[str]:
        """Those that hold text."""
        return [self.name_of(RULE), self.name_of(GROUP)]

    @property
    def on_request(self) -> list[str]:
        """Those that are read only if `--column` names them, since any log may have a `weight`."""
        roles = [RULE, WEIGHT, *[GROUP] * (not self.grouped)]
        return [*map(self.name_of, roles), *self.by_type(START), *self.by_type(ESTIMATE)]

    @property
    def unasked(self) -> list[str]:
        """Those that are looked for under their own names."""
        return [*self.conditions, *[self.name_of(GROUP)] * self.grouped]


def with_further_columns(
    log: Log,
    names: FurtherColumns,
    values: Mapping[str, np.ndarray],
    texts: Mapping[str, Sequence[str]],
) -> Log:
    """Check the columns and add them to the log.

    `values` has a number, or NaN, for each row. A label's number is an index into its `texts`.
    """
    has_signal, blank = ~np.isnan(log.signals).all(axis=1), np.full(len(log), np.nan)
    weight = names.name_of(WEIGHT)
    for name in (*names.conditions, weight):
        if name in values and name not in names.optional:
            _require_filled(log, name, np.isnan(values[name]) & has_signal, name != weight)
    if weight in values and (odd := (values[weight] <= 0) & has_signal).any():
        raise InputError(
            f"{_place(log, odd)} has a weight of {values[weight][odd.argmax()]:g}. A weight is a "
            f"size, above zero. Correct it, or leave the row out with --where."
        )

    def table(columns: Sequence[str], by_agent: bool = False) -> np.ndarray | None:
        if values.keys().isdisjoint(columns):
            return None
        each = {name: values.get(name, blank) for name in columns}
        return np.column_stack([_by_agent(log, *x) if by_agent else x[1] for x in each.items()])

    def labelled(role: str) -> tuple[np.ndarray | None, tuple[str, ...]]:
        if (name := names.name_of(role)) not in values:
            return None, ()
        codes = _by_agent(log, name, values[name], texts[name])
        _require_filled(log, name, np.isnan(codes)[log.agents])
        used, indices = np.unique(codes.astype(np.int64), return_inverse=True)
        return indices, tuple(texts[name][code] for code in used)

    (arms, arm_names), (groups, group_names) = labelled(RULE), labelled(GROUP)
    weights = np.where(values[weight] > 0, values[weight], np.nan) if weight in values else None
    return replace(
        log,
        conditions=table(names.conditions),
        starts=table(names.by_type(START), by_agent=True),
        estimates=table(names.by_type(ESTIMATE)),
        weights=weights,
        mean_weight=1.0 if weights is None else float(weights[has_signal].mean()),
        arms=arms,
        arm_names=arm_names,
        groups=groups,
        group_names=group_names,
    )


def _place(log: Log, marks: np.ndarray) -> str:
    """The marked row that comes first in the source."""
    rows = np.flatnonzero(marks)
    return log.where(rows[log.source_rows[rows].argmin()])


def _require_filled(log: Log, name: str, blank: np.ndarray, is_condition: bool = False) -> None:
    if blank.any():
        more = f", nor have {blank.sum() - 1:,} more" if blank.sum() > 1 else ""
        raise InputError(
            f"{_place(log, blank)} has no {shown(name)}{more}. Fill it in"
            f"{', with 0 for a no' * is_condition}, or leave such rows out with --where 'HEADER!='."
        )


def _by_agent(
    log: Log, name: str, values: np.ndarray, texts: Sequence[str] | None = None
) -> np.ndarray:
    """The one value of each agent, which any of the agent's rows may give."""
    filled = np.flatnonzero(~np.isnan(values))
    agents, firsts = np.unique(log.agents[filled], return_index=True)
    own = np.full(len(log.agent_ids), np.nan)
    own[agents] = values[filled[firsts]]
    if (differs := abs(values - own[log.agents]) > 0).any():
        row = int(differs.argmax())
        was, now = (
            f"{x:,.10g}" if texts is None else shown(texts[int(x)])
            for x in (own[log.agents[row]], values[row])
        )
        remedy = (
            f"If it is each round's estimate, give it as --column {ESTIMATE}{name[len(START) :]}."
            if texts is None
            else "To count an agent who moves as a new one, give its header as a second --column "
            "agent=HEADER."
        )
        raise InputError(
            f"{log.where(row)} has the {name} {now}, and the agent's earlier rows have {was}. "
            f"An agent has only one. {remedy}"
        )
    return own
