"""Which of a scenario's numbers a log settled, and which are still guesses."""

from typing import NamedTuple

from inducement.cases.guesses import Guess, discounts_of, guesses_in
from inducement.files.scenario import Scenario
from inducement.fitting.engine import EngineFit
from inducement.fitting.estimates import Fitted
from inducement.fitting.unknowns import DISCOUNT, RISK_AVERSION, effort_costs, parameter_keys
from inducement.spec.uses import parameters_in

_WIDE_DISCOUNTS = 0.5
_WIDE = 1.0
"""An interval wider than this many times its estimate leaves the number open."""
_FARTHEST = 4.0


class Knowledge(NamedTuple):
    """Every number that describes the agents or the principal's costs is in one of these lists."""

    from_log: list[str]
    loose: list[Guess]
    """Estimated, but with too wide an interval to act on. That interval is their range."""
    guesses: list[Guess]
    """Not estimated, or not identified. The agents' own numbers come first."""
    following: list[str]
    """Means that are not identified, but that the log fixes once the guesses are given."""
    discount: float
    """The agents': the fitted one, or else that of the scenario's most patient strategy."""


def knowledge_from(fit: EngineFit, fitted: Scenario) -> Knowledge:
    """Sort the numbers of the fitted scenario by where they came from."""
    found = {name: each for name, each in fit.found.items() if each.value is not None}
    responses = [*effort_costs(fitted), RISK_AVERSION]
    loose = [
        guess
        for name in (DISCOUNT, *responses)
        if name in found and (guess := _if_loose(name, found[name]))
    ]
    keys = parameter_keys(fitted)
    stated = (x._replace(name=keys.get(x.name, x.name)) for x in guesses_in(fitted.document))
    following = [
        name
        for name, why in fit.unidentified.items()
        if name.endswith(".mean")
        and why.others
        and not any(x.endswith(".mean") for x in why.others)
    ]
    guesses = [each for each in stated if each.name not in (*found, *following)]
    guesses.sort(key=lambda each: each.name not in responses)
    discount = max(discounts_of(fitted.strategies.values()))
    if fit.gaming is not None:
        discount = fit.maximum[DISCOUNT]
    if DISCOUNT not in found:
        guesses.insert(0, Guess(DISCOUNT, discount, 0.0, 1.0))
    from_log = [name for name in found if name not in {each.name for each in loose}]
    return Knowledge(from_log, loose, guesses, following, discount)


def _if_loose(name: str, fitted: Fitted) -> Guess | None:
    if fitted.value is None or fitted.interval is None:
        return None
    value, (low, high) = fitted.value, fitted.interval
    if name == DISCOUNT:
        return Guess(name, value, low, high) if high - low > _WIDE_DISCOUNTS else None
    return Guess(name, value, *same_sign(fitted)) if high - low > _WIDE * abs(value) > 0 else None


def same_sign(fitted: Fitted) -> tuple[float, float]:
    """The interval, cut short of zero, where a cost would have no meaning."""
    assert fitted.value is not None and fitted.interval is not None
    (low, high), nearest = fitted.interval, fitted.value / _FARTHEST
    return (max(low, nearest), high) if nearest > 0 else (low, min(high, nearest))


def shapes_play(scenario: Scenario, name: str) -> bool:
    """Whether some log could show a number. One that is only in the principal's cost cannot."""
    parameter = next((x for x, key in parameter_keys(scenario).items() if key == name), None)
    if parameter is None:
        return not name.startswith(("principal.", "conditions."))
    sides = ("agent", "types", "signals", "correlations", "stocks")
    return parameter in parameters_in(scenario.document, *sides)
