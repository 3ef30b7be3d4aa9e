"""Checks of a fit. Under the model, its whitened errors are independent standard normal draws."""

import math
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from inducement.announcing.records import Records
from inducement.files.scenario import Scenario
from inducement.fitting.likelihood import Evaluation, Likelihood
from inducement.fitting.panel import Panel
from inducement.fitting.unknowns import parameter_keys
from inducement.fitting.whitening import Whitened
from inducement.model.names import Names
from inducement.report.numbers import format_number
from inducement.report.wording import listed, percent

_CLEAR = 3.7
"""Standard errors. Each check raises a false alarm about once in 5,000 logs."""
_SMALL = 0.05
"""A correlation, or a shift in sds, below this is not worth a warning however large the log."""


class Misfit(NamedTuple):
    check: str
    signal: str
    message: str


@dataclass(frozen=True, eq=False)
class Residuals:
    """The error of predicting each signal from the agent's earlier ones, in sds."""

    records: Records
    panel: Panel
    rows: np.ndarray
    """Where the panel's rows are in the log."""
    whitened: Whitened

    @cached_property
    def by_round(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each distinct round and signal: the count, mean error and mean squared error."""
        panel, errors = self.panel, self.whitened.errors
        counts = panel.by_round(panel.seen)
        some = np.where(counts > 0, counts, np.nan)
        return counts, panel.by_round(errors) / some, panel.by_round(errors**2) / some

    def of(self, signal: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """One signal's values, predictions and errors, with NaN for a blank."""
        values = self.panel.signals[:, signal]
        errors = np.where(np.isnan(values), np.nan, self.whitened.errors[:, signal])
        return values, values - errors * np.exp(self.whitened.log_sds[:, signal]), errors


def chi_square_distance(statistic: float, degrees: int) -> float:
    """How many normal sds a χ² statistic lies above its centre, by Wilson and Hilferty's rule."""
    variance = 2 / (9 * max(degrees, 1))
    return (math.cbrt(statistic / max(degrees, 1)) - 1 + variance) / math.sqrt(variance)


def misfits(
    residuals: Residuals, likelihood: Likelihood, here: Evaluation, estimated: Collection[str]
) -> list[Misfit]:
    scenario, names, found = likelihood.scenario, likelihood.scenario.game.names, []
    for index, signal in enumerate(names.signals):
        if residuals.panel.seen[:, index].sum() <= 2:
            continue
        across_rounds = dict(_across_rounds(residuals, index, names, estimated))
        if rise := _missing_trend(likelihood, here, index):
            trend = _advice("trend", names, estimated)
            across_rounds.pop("round shifts", None)
            across_rounds["trend"] = (
                f"There is a common time trend that the scenario lacks: {signal} "
                f"{'rises' if rise > 0 else 'falls'} by about {format_number(abs(rise), 3)} a "
                f"round more than predicted. Add {f'{trend}, or ' if trend else ''}--round-effects."
            )
        checks = across_rounds | dict(_across_rows(residuals, index, scenario, estimated))
        found += [Misfit(check, signal, message) for check, message in checks.items()]
    return found


def _missing_trend(likelihood: Likelihood, here: Evaluation, index: int) -> float:
    """The least-squares trend left in one signal, if it is clear and matters; else zero."""
    panel = likelihood.whitener.panel
    rounds, unit = panel.periods[0], np.eye(panel.signal_count)[index]
    level, rise = (
        likelihood.whitener.shift(here.model, np.outer(shape, unit))
        for shape in (np.ones(len(rounds)), rounds - rounds.mean())
    )
    whole = np.vdot(rise, rise)
    rise -= level * np.vdot(level, rise) / np.vdot(level, level)
    if (size := np.vdot(rise, rise)) <= 1e-12 * whole:
        return 0.0
    errors = here.whitened.errors
    slope = -float(np.vdot(rise, errors) / size)
    # A likelihood ratio, since a missing trend also inflates the noise that it is judged against.
    left = 1 - slope**2 * size / np.vdot(errors, errors)
    ratio = -panel.observations * math.log(max(left, 1e-300))
    least = max(_CLEAR**2, _SMALL**2 * panel.observations / panel.signal_count)
    return slope if ratio > least else 0.0


def _advice(setting: str, names: Names, estimated: Collection[str]) -> str | None:
    """The option that would free a setting of the types, unless it is free already."""
    missing = [path for name in names.types if (path := f"types.{name}.{setting}") not in estimated]
    return f"--estimate {missing[0] if len(missing) == 1 else setting}" if missing else None


def _cost_advice(scenario: Scenario, estimated: Collection[str]) -> str:
    words = set(re.findall(r"\w+", str(scenario.document["agent"]["cost"])))
    held = [
        key for x, key in parameter_keys(scenario).items() if x in words and key not in estimated
    ]
    if not held:
        return "Give their cost another term, with a parameter to estimate"
    return "Try " + " or ".join(f"--estimate {key}" for key in held[:3])


def _across_rounds(
    residuals: Residuals, index: int, names: Names, estimated: Collection[str]
) -> Iterator[tuple[str, str]]:
    signal, present = names.signals[index], residuals.by_round[0][:, index] > 0
    counts, means, squares = (each[present, index] for each in residuals.by_round)
    rounds, total = residuals.panel.periods[0][present], counts.sum()
    shifts, trend = counts @ means**2, _advice("trend", names, estimated)
    if chi_square_distance(shifts, len(counts)) > _CLEAR and (
        shifts - len(counts) > _SMALL**2 * total
    ):
        worst = residuals.records.label(rounds[(counts * means**2).argmax()])
        yield (
            "round shifts",
            f"All agents' {signal} moves together over time, most of all in round {worst}: a "
            "common trend or shock that the scenario lacks. Add "
            f"{f'{trend}, or ' if trend else ''}--round-effects.",
        )
    errors = residuals.whitened.errors[:, index]
    scatter = max((errors**2) @ (errors**2) / total / (errors @ errors / total) ** 2 - 1, 2.0)
    uneven = counts @ (squares - 1) ** 2 / scatter
    if counts.min() >= 30 and chi_square_distance(uneven, len(counts)) > 1.5 * _CLEAR:
        worst = abs(np.log(np.maximum(squares, 1e-300))).argmax()
        if not 0.8 < (ratio := math.sqrt(squares[worst])) < 1.25:
            yield (
                "spread",
                f"The errors in {signal} are {format_number(ratio, 2)} times as wide as the model "
                f"expects in round {residuals.records.label(rounds[worst])}. The noise or the "
                "types' spread may change over time.",
            )


def _correlation(first: np.ndarray, second: np.ndarray) -> float:
    """The correlation if it is both clear and large enough to matter, and else zero."""
    if len(first) < 20 or not (np.ptp(first) and np.ptp(second)):
        return 0.0
    found = float(np.corrcoef(first, second)[0, 1])
    return found if abs(found) > max(_CLEAR / math.sqrt(len(first)), _SMALL) else 0.0


def _across_rows(
    residuals: Residuals, index: int, scenario: Scenario, estimated: Collection[str]
) -> Iterator[tuple[str, str]]:
    names = scenario.game.names
    panel, signal = residuals.panel, names.signals[index]
    seen, everywhere = panel.seen[:, index], residuals.whitened.errors[:, index]
    pairs = seen[1:] & seen[:-1] & ~panel.firsts[1:]
    if memory := _correlation(everywhere[1:][pairs], everywhere[:-1][pairs]):
        options = [_advice(each, names, estimated) for each in ("drift_sd", "persistence")]
        advice = f" Try {listed(filter(None, options))}." if any(options) else ""
        yield (
            "autocorrelation",
            f"An agent's errors in {signal} are correlated from one round to the next "
            f"({memory:.2f}), so types do not move as the scenario says.{advice}",
        )
    errors = everywhere[seen]
    for action, offsets in zip(names.principal_actions, panel.offsets.T, strict=True):
        if response := _correlation(errors, offsets[seen]):
            yield (
                "response",
                f"The errors in {signal} are correlated with the offset of {action} "
                f"({response:.2f}), so agents do not respond to contracts as the scenario says. "
                f"{_cost_advice(scenario, estimated)}, or test for gaming with "
                "--estimate discount.",
            )
    values = panel.signals[seen, index]
    for end, word in ((values.max(), "highest"), (values.min(), "lowest")):
        if (heaped := int((values == end).sum())) >= max(0.05 * len(values), 10):
            yield (
                f"heaping at {word}",
                f"{percent(heaped / len(values))} of {signal} sits at its {word} value, "
                f"{format_number(end)}. The model has no such limit, so it will understate the "
                "spread and the agents' response.",
            )
    kurtosis = (errors**2) @ (errors**2) / len(errors) / (errors @ errors / len(errors)) ** 2
    if kurtosis - 3 > max(1.0, 2 * _CLEAR * math.sqrt(24 / len(errors))):
        worst = int(abs(everywhere).argmax())
        yield (
            "heavy tails",
            f"The errors in {signal} have heavier tails than a normal distribution (kurtosis "
            f"{kurtosis:.1f}, against 3), so the intervals for sds are too narrow. The largest, "
            f"{abs(everywhere[worst]):.1f} sds, is in "
            f"{residuals.records.log.where(residuals.rows[worst])}.",
        )
