"""One agent's contract, by name."""

from collections.abc import Mapping
from typing import NamedTuple

from inducement.model.names import Names
from inducement.replay.rounds import Announced
from inducement.report.formulas import CONSTANT, by_names, formula


class Announcement(NamedTuple):
    """The contract `action = offset + slope·signals` for one agent and round."""

    agent: str
    round: int
    """The game's round, from 1, history included."""
    estimate: dict[str, float]
    sd: dict[str, float] | None
    """The estimate's root-mean-square error, if the rule has a belief about the type."""
    offset: dict[str, float]
    slope: dict[str, dict[str, float]]

    def actions(self, signals: Mapping[str, float]) -> dict[str, float]:
        """The principal's actions under this contract, once the signals are in."""
        return {
            action: self.offset[action] + sum(q * signals[name] for name, q in row.items() if q)
            for action, row in self.slope.items()
        }

    def __str__(self) -> str:
        return "; ".join(
            f"{action} = {formula({CONSTANT: self.offset[action], **row})}"
            for action, row in self.slope.items()
        )


def announcement_at(
    names: Names, announced: Announced, index: int, agent: str, t: int
) -> Announcement:
    """One of a batch of contracts for round t, which counts from zero."""
    (offset, slope, estimate), sd = announced
    return Announcement(
        agent,
        t + 1,
        dict(zip(names.types, estimate[index].tolist(), strict=True)),
        None if sd is None else dict(zip(names.types, sd[index].tolist(), strict=True)),
        dict(zip(names.principal_actions, offset[index].tolist(), strict=True)),
        by_names(slope[index], names.principal_actions, names.signals),
    )
