"""Where a fit's contracts came from, for its notes."""

from typing import NamedTuple

import numpy as np

from inducement.replay.records import MarkedRows


class OtherSlope(NamedTuple):
    """The first round whose actions show another slope than was expected."""

    round: str
    shown: np.ndarray
    expected: np.ndarray


class ContractSources(NamedTuple):
    """Where a fit's contracts came from."""

    other_slope: OtherSlope | None = None
    departing: MarkedRows | None = None
    """The rows whose logged action is not the rule's."""
    from_rule_alone: bool = False
    """Whether the rule stood in for action columns that the log lacks."""
    left_out: MarkedRows | None = None
    """The rows that have a signal, but a blank that hides their contract."""
    after_gap: MarkedRows | None = None
    """The rows that are left out because an earlier gap hides the agent's stocks."""
