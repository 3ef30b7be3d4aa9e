"""What a fit computes."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from inducement.files.scenario import Scenario
from inducement.fitting.contracts import ContractSources
from inducement.fitting.estimates import NOT_IDENTIFIED, Fitted, Unidentified, estimates_at
from inducement.fitting.gaming import Gaming, discount_estimate, gaming_test, why_untestable
from inducement.fitting.misfit import FailedCheck, Residuals, failed_checks
from inducement.fitting.myopic_fit import MyopicFit
from inducement.fitting.unknowns import DISCOUNT
from inducement.fitting.whitening import Whitener

FITTED_STRATEGY = "fitted"
_SAVED_DIGITS = 10


@dataclass(frozen=True, eq=False)
class FitData:
    """The maximum of a log's likelihood, with its checks and any test for gaming."""

    stated: Scenario
    """The scenario as it was given."""
    rule: str | None
    found: dict[str, Fitted]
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
    failed_checks: list[FailedCheck]
    sources: ContractSources
    types_move: bool
    """Whether a type could change from round to round, at any value of the unknowns."""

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


def run_fit(myopic: MyopicFit) -> FitData:
    """Test for gaming if that was asked for, then find the intervals and check the residuals."""
    likelihood, best, panel, tested = myopic.likelihood, myopic.best, myopic.panel, myopic.tested
    gaming, obstacle = None, None
    if tested is not None and not (obstacle := why_untestable(likelihood, best, tested)):
        gaming, best = gaming_test(likelihood, best, tested)
    found, unidentified = estimates_at(likelihood, best)
    if gaming is not None:
        found[DISCOUNT] = discount_estimate(gaming)
        unidentified.pop(DISCOUNT, None)
    elif obstacle is not None:
        found[DISCOUNT], unidentified[DISCOUNT] = NOT_IDENTIFIED, obstacle

    is_whole = likelihood.whitener.panel is panel
    whole = likelihood if is_whole else replace(likelihood, whitener=Whitener(panel))
    here = whole.at(best.point)
    assert here is not None
    residuals = Residuals(myopic.records, panel, myopic.rows, here.whitened)
    return FitData(
        myopic.stated,
        myopic.rule,
        found,
        unidentified,
        best.log_likelihood,
        best.converged,
        gaming,
        likelihood.settings(best.point),
        best.point.effects if likelihood.free_effects.any() else None,
        residuals,
        failed_checks(residuals, whole, here),
        myopic.sources,
        myopic.types_move,
    )
