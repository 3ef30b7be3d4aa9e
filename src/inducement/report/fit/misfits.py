"""A fit's warnings: what each failed check found, and what to try."""

import re
from typing import NamedTuple

from inducement.fitting.data import FitData
from inducement.fitting.misfit import FailedCheck
from inducement.fitting.unknowns import DISCOUNT, parameter_keys
from inducement.report.numbers import format_number
from inducement.report.wording import listed, percent


class Misfit(NamedTuple):
    """One way in which the model does not fit a signal."""

    check: str
    signal: str
    message: str


def misfits(fit: FitData) -> list[Misfit]:
    """A warning for each failed check."""
    return [Misfit(each.check, each.signal, _message(fit, each)) for each in fit.failed_checks]


def _message(fit: FitData, failed: FailedCheck) -> str:
    check, signal, size, place, value = failed
    records, trend = fit.errors.records, _option_for(fit, "trend")
    add_trend = f"Add {f'{trend}, or ' if trend else ''}--round-effects."
    # Only thresholds, or arms, let the test tell gaming from a shift that all agents share.
    is_telling = len(fit.request.arms) > 1 or not fit.stated.game.contract_is_affine
    may_be_gaming = is_telling and DISCOUNT not in fit.found
    add_trend += (
        " Agents who look ahead would do this too: add --estimate discount." * may_be_gaming
    )
    match check:
        case "trend":
            return (
                f"There is a common time trend that the scenario lacks: {signal} "
                f"{'rises' if size > 0 else 'falls'} by about {format_number(abs(size), 3)} a "
                f"round more than predicted. {add_trend}"
            )
        case "round shifts":
            return (
                f"All agents' {signal} moves together over time, most of all in round "
                f"{records.label(place)}: a common trend or shock that the scenario lacks. "
                + add_trend
            )
        case "spread":
            return (
                f"The errors in {signal} are {format_number(size, 2)} times as wide as the model "
                f"expects in round {records.label(place)}. The noise or the types' spread may "
                "change over time."
            )
        case "autocorrelation" if size < 0 and not fit.scenario.game.types.drift_covariance.any():
            return (
                f"An agent's errors in {signal} swing up and down from one round to the next "
                f"(correlation {size:.2f}), as if results were moved between rounds."
                + " To test for gaming, add --estimate discount."
                * may_be_gaming
            )
        case "autocorrelation":
            options = [_option_for(fit, each) for each in ("drift_sd", "persistence")]
            advice = f" Try {listed(filter(None, options))}." if any(options) else ""
            return (
                f"An agent's errors in {signal} are correlated from one round to the next "
                f"({size:.2f}), so types do not move as the scenario says.{advice}"
            )
        case "response":
            term = list(fit.errors.terms)[place]
            what = "published estimate" if term in fit.stated.game.names.types else "offset"
            return (
                f"The errors in {signal} are correlated with the {what} of "
                f"{term} ({size:.2f}), so agents do not "
                f"respond to contracts as the scenario says. {_cost_advice(fit)}."
            )
        case "pay":
            return (
                f"On the log's own results the contract owes a mean {signal} of "
                f"{format_number(size, 3)}, and the model expects {format_number(value, 3)}. "
                f"So an audit or design of the fitted scenario would put {signal} too "
                f"{'high' if value > size else 'low'}."
            )
        case "heavy tails":
            return (
                f"The errors in {signal} have heavier tails than a normal distribution (kurtosis "
                f"{size:.1f}, against 3), so the intervals for sds are too narrow. The largest, "
                f"{value:.1f} sds, is in {records.log.where(place)}."
            )
        case _:
            return (
                f"{percent(size)} of {signal} sits at its {check.removeprefix('heaping at ')} "
                f"value, {format_number(value)}. The model has no such limit, so it will "
                "understate the spread and the agents' response."
            )


def _option_for(fit: FitData, setting: str) -> str | None:
    """The option that would free a setting of the types, unless it is free already."""
    paths = (f"types.{name}.{setting}" for name in fit.stated.game.names.types)
    missing = [path for path in paths if path not in fit.found]
    return f"--estimate {missing[0] if len(missing) == 1 else setting}" if missing else None


def _cost_advice(fit: FitData) -> str:
    words = set(re.findall(r"\w+", str(fit.stated.document["agent"]["cost"])))
    keys = parameter_keys(fit.stated)
    held = [key for name, key in keys.items() if name in words and key not in fit.found]
    advice = "Give their cost another term, with a parameter to estimate"
    if held:
        advice = "Try " + " or ".join(f"--estimate {key}" for key in held[:3])
    if DISCOUNT in fit.found:
        return advice
    return f"{advice}, or test for gaming with --estimate discount"
