"""What a fit computes."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from inducement.files.scenario import Scenario
from inducement.fitting.choice import ENGINES, method_for
from inducement.fitting.engine import EngineFit
from inducement.fitting.misfit import FailedCheck, failed_checks
from inducement.fitting.request import FitRequest
from inducement.fitting.unknowns import DISCOUNT

FITTED_STRATEGY = "fitted"
_SAVED_DIGITS = 10


@dataclass(frozen=True, eq=False)
class FitData(EngineFit):
    """An engine's fit, with what was asked and the checks of its residuals."""

    request: FitRequest
    method: str
    """The engine: `exact` or `grid`."""
    failed_checks: list[FailedCheck]

    @property
    def stated(self) -> Scenario:
        """The scenario as it was given."""
        return self.request.stated

    @property
    def rule(self) -> str | None:
        """The rule that set the contracts, if there was one for all agents."""
        rules = self.request.rules
        return next(iter(rules)) if len(rules) == 1 else None

    @cached_property
    def scenario(self) -> Scenario:
        """The fitted scenario, with each estimate's interval under [uncertain].

        Agents found to game the rule join it as the strategy `fitted`.
        """
        settings: dict[str, Any] = {
            name: float(f"{value:.{_SAVED_DIGITS}g}") for name, value in self.maximum.items()
        }
        discount = settings.pop(DISCOUNT, None)
        if self.gaming is not None and self.gaming.detected:
            strategy = {"kind": "forward-looking", "discount": discount}
            settings[f"agent.strategies.{FITTED_STRATEGY}"] = strategy
        spans = {name: list(span) for name, span in self.stated.checked.spec.uncertain.items()}
        for name, each in self.found.items():
            if name != DISCOUNT and each.interval and all(map(math.isfinite, each.interval)):
                low, high = (float(f"{end:.{_SAVED_DIGITS}g}") for end in each.interval)
                spans |= {name: [low, high]} if low < high else {}
        return self.stated.set(settings | ({"uncertain": spans} if spans else {}))


def run_fit(request: FitRequest, method: str = "auto") -> FitData:
    """Fit with the engine that suits the request, then check the residuals."""
    method = method_for(request, method)
    found = ENGINES[method].fit(request)
    failed = failed_checks(found.errors, request.game.names.signals)
    return FitData(**vars(found), request=request, method=method, failed_checks=failed)
