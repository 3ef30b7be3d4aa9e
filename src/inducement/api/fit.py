"""The fit's entry point."""

from collections.abc import Sequence
from typing import Any

from inducement.cases.case import Source
from inducement.fitting.choice import METHODS
from inducement.fitting.data import run_fit
from inducement.fitting.request import fit_request
from inducement.model.protocol import Rule
from inducement.numerics.machine import one_blas_thread
from inducement.replay.records import LogSource
from inducement.report.fit.result import Fit
from inducement.spec.checking import require_known


@one_blas_thread()
def fit(
    scenario: Source,
    log: LogSource,
    *,
    estimate: str | Sequence[str] = (),
    fix: str | Sequence[str] = (),
    rule: str | Rule | None = None,
    round_effects: bool = False,
    method: str = "auto",
    advice: bool | None = None,
    **log_options: Any,
) -> Fit:
    """Estimate a scenario's numbers from a log, by maximum likelihood.

    It estimates each type's mean and sd and each signal's noise. Under a kinked contract it also
    estimates the effort costs, and any drift and risk aversion that the scenario has.

    Args:
        scenario: A scenario, a file, or the name of a built-in example.
        log: A file or DataFrame with a row for each agent and round.
        estimate: More to estimate: parameters, and dotted paths such as `types.theta.drift_sd`.
            `discount` tests whether the agents game the rule, and `all` adds the effort costs.
        fix: Numbers to keep as the scenario has them.
        rule: The rule that set the contracts, or its name. It keeps the scenario's numbers.
        round_effects: Let each round shift all agents' signals. The test for gaming always does.
        method: `exact` or `grid` forces that engine. `auto` takes the exact one where it can.
        advice: Whether the report compares the rules and plans pilots, which takes some audits.
            By default it does, except after a grid's test for gaming.
        **log_options: `clock`, `first_round`, and the options for reading a log.

    Returns:
        The estimates with their intervals, checks of the fit, and the fitted scenario.

    Example:
        >>> import pandas as pd
        >>> log = pd.DataFrame(
        ...     {"agent": [*"aabbcc"], "round": [1, 2] * 3, "output": [1, 3, 4, 6, 7, 9]}
        ... )
        >>> result = inducement.fit("career-concerns", log)
        >>> round(result.estimates["types.talent.mean"].value, 3)
        5.0
    """
    require_known("method", [method], METHODS, "a method of fitting")
    names = _as_list(estimate), _as_list(fix)
    request = fit_request(scenario, log, *names, rule, round_effects, **log_options)
    return Fit.of(run_fit(request, method, advice))


def _as_list(names: str | Sequence[str]) -> list[str]:
    return [
        name for each in ([names] if isinstance(names, str) else names) for name in each.split(",")
    ]
