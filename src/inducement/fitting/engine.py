"""What every engine of a fit can be asked, and what it answers."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from inducement.fitting.estimates import Fitted, Unidentified
from inducement.fitting.request import FitRequest
from inducement.fitting.residuals import Residuals
from inducement.fitting.sources import ContractSources
from inducement.fitting.verdict import Gaming


@dataclass(frozen=True, eq=False)
class EngineFit:
    """The maximum of a log's likelihood, and any test for gaming."""

    found: dict[str, Fitted]
    """Every unknown, in the request's order."""
    unidentified: dict[str, Unidentified]
    log_likelihood: float
    converged: bool
    gaming: Gaming | None
    """None unless the discount was asked for, and is identified."""
    maximum: dict[str, float]
    """One point that reaches the maximum. It has arbitrary numbers for what is not identified."""
    effects: np.ndarray | None
    """`[rounds with records, signals]`, if round effects were fitted."""
    errors: Residuals
    sources: ContractSources
    types_move: bool
    """Whether a type could change from round to round, at any value of the unknowns."""
    arms_differ: bool = field(default=False, kw_only=True)
    """Whether each arm was given its own mean type, because the log rejects a shared one."""
    share_out: float | None = field(default=None, kw_only=True)
    """The share of agents who stayed out at the start, if the types were corrected for them."""
    grid_error: float | None = field(default=None, kw_only=True)
    """For a fit on a grid: its estimates' largest numerical error, in standard errors."""


class Engine(ABC):
    """One way to integrate the agents' types out of a likelihood. `fitting.choice` picks one."""

    @abstractmethod
    def obstacle(self, request: FitRequest) -> str | None:
        """Why it cannot take this request, as a clause; None if it can."""

    @abstractmethod
    def fit(self, request: FitRequest) -> EngineFit:
        """The agents are myopic unless the discount is an unknown, and gaming is detected."""

    @abstractmethod
    def standard_errors(self, request: FitRequest, at: Mapping[str, float]) -> dict[str, float]:
        """Those that `fit` would report if the unknowns' true values were `at`, with no search.

        They come from the log's information at that point, and are infinite for what it does not
        identify.
        """
