"""What `fit` finds in pilots and called days: how often it accuses, and its intervals cover.

Run `python -m benchmarks.pilots RESULTS.csv`. Each fit is appended as it comes, and a second run
carries on from there. The logs are made here with NumPy alone, from closed forms.
"""

import argparse
import csv
import zlib
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import inducement

HISTORY, HORIZON, EASE, COMMISSION, STRETCH = 3, 10, 600.0, 0.2, 1.05
LAGS = np.arange(HISTORY + HORIZON)
WEIGHTS = {
    "last_year": 1.0 * (LAGS == 0),
    "three_years": (LAGS < 3) / 3,
    "slow": 0.1 * 0.9**LAGS,
    "one_for_all": 0.0 * LAGS,
}
"""For each rule of `sales-quota`, the weight in the next quota of sales so many rounds old."""
FAR_START = {
    "ease": 150,
    "types.territory.mean": 1500,
    "types.territory.sd": 60,
    "signals.sales.noise_sd": 150,
}


class Pilot(NamedTuple):
    """The truth behind a log of `sales-quota`. A gap or a trend is the second arm's."""

    discount: float = 0.85
    rules: tuple[str, str] = ("last_year", "slow")
    gap: float = 0.0
    trend: float = 0.0
    has_mistakes: bool = False
    """Uneven and heavy-tailed noise, more drift, effort costs that vary, and a common trend."""
    rounds: tuple[int, int] = (0, HISTORY + HORIZON)
    """Those on record, from zero and without the last."""


def pilot_log(pilot: Pilot, agents: int, seed: int) -> pd.DataFrame:
    """A dollar of sales earns the commission, less what it adds to later quotas."""
    rng = np.random.default_rng([seed, agents, zlib.crc32(repr(pilot).encode())])
    arm, shape, odd = rng.permutation(agents) % 2, (agents, len(LAGS)), pilot.has_mistakes
    weights = np.stack([WEIGHTS[name] for name in pilot.rules])
    later = np.c_[np.zeros(2), np.cumsum(weights * pilot.discount ** (LAGS + 1), axis=1)[:, :-1]]
    worth = COMMISSION * (1 - STRETCH * later[:, ::-1] * (LAGS >= HISTORY))
    ease = EASE * rng.lognormal(-(0.3**2) / 2 * odd, 0.3 * odd, (agents, 1))
    drift = rng.normal(0, 45 if odd else 30, shape) * (LAGS > 0)
    territory = rng.normal(1000, 200, (agents, 1)) + drift.cumsum(axis=1)
    territory += np.outer(arm, pilot.gap + pilot.trend * LAGS) + odd * 2 * LAGS**2
    noise = rng.standard_t(4, shape) / 2**0.5 if odd else rng.normal(size=shape)
    noise *= rng.lognormal(0, 0.4 * odd, (agents, 1)) * (1 + odd * 0.03 * LAGS)
    agent, round_ = np.indices(shape).reshape(2, -1)
    sales = (territory + ease * worth[arm] + 60 * noise).ravel()
    plan = np.array(pilot.rules)[arm][agent]
    log = pd.DataFrame({"agent": agent, "round": round_ + 1, "plan": plan, "sales": sales})
    return log[(pilot.rounds[0] <= round_) & (round_ < pilot.rounds[1])]


def fit_pilot(log: pd.DataFrame) -> inducement.Fit:
    scenario = inducement.load("sales-quota", FAR_START)
    return inducement.fit(scenario, log, estimate=["ease", "discount"], columns={"rule": "plan"})


STIFF, CHANCE, RATE, DAYS = 0.5, 0.15, 0.5, 23
EVENTS = {
    "horizon": DAYS - HISTORY,
    "history": HISTORY,
    "parameters": {"stiff": 2.0},
    "types": {"habit": {"mean": 14, "sd": 1}},
    "conditions": {"called": {"chance": CHANCE, "notice": 1}},
    "signals": {"use": {"value": "habit + shift", "noise_sd": 2}},
    "principal": {
        "actions": ["rebate"],
        "cost": "rebate + 1.5*called*(use - 10)",
        "contract": {"rebate": "called*(habit - use)"},
        "rules": {
            "fast": {"kind": "smoothing", "rate": RATE, "of": {"habit": "use"}, "skip": "called"}
        },
    },
    "agent": {"actions": ["shift"], "cost": "stiff*shift^2/2 - rebate"},
}
"""A rebate for use below a baseline on called days. Its numbers are far from the truth."""


class CalledDays(NamedTuple):
    """The truth behind a log of `EVENTS`. Each household has called days of its own."""

    discount: float = 0.9
    heat: float = 0.0
    """What a called day adds to use, which the scenario leaves out."""


def events_log(truth: CalledDays, agents: int, seed: int) -> pd.DataFrame:
    """A kWh of baseline is worth 1 on each called day, and each other day wears it down."""
    rng = np.random.default_rng([seed, agents, zlib.crc32(repr(truth).encode())])
    called = 1 * (rng.random((agents, DAYS + 1)) < CHANCE)
    worth, shift = np.zeros(2), np.zeros((agents, DAYS))
    for day in reversed(range(DAYS)):  # `worth` is tomorrow's, by whether tomorrow is called.
        gain = truth.discount * RATE * worth[called[:, day + 1]] * (day >= HISTORY)
        shift[:, day] = np.where(called[:, day], -1, gain) / STIFF
        worth = np.array([0, 1]) + truth.discount * (worth @ [1 - CHANCE, CHANCE]) * np.array(
            [1 - RATE, 1]
        )
    use = rng.normal(10, 2, (agents, 1)) + shift + rng.normal(size=shift.shape)
    agent, round_ = np.indices(use.shape).reshape(2, -1)
    columns = {"called": called[:, :-1], "use": use + truth.heat * called[:, :-1]}
    named = {name: each.ravel() for name, each in columns.items()}
    return pd.DataFrame({"agent": agent, "round": round_ + 1, **named})


def fit_events(log: pd.DataFrame) -> inducement.Fit:
    scenario = inducement.from_formulas(**EVENTS)
    return inducement.fit(scenario, log, estimate=["stiff", "discount"])


CASES = {
    "Gamers, `last_year` and `slow`": Pilot(),
    "Honest, `last_year` and `slow`": Pilot(0.0),
    "Gamers at 0.6, `three_years` and `slow`": Pilot(0.6, ("three_years", "slow")),
    "Gamers, no history on record": Pilot(rounds=(HISTORY, HISTORY + HORIZON)),
    "Gamers, one arm 100 higher": Pilot(gap=100),
    "Gamers, with mistakes": Pilot(has_mistakes=True),
    "Honest, one arm 100 higher and rising": Pilot(0.0, gap=100, trend=5),
    "Honest, one arm 100 higher, no history": Pilot(
        0.0, gap=100, rounds=(HISTORY, HISTORY + HORIZON)
    ),
    "Honest, with mistakes": Pilot(0.0, has_mistakes=True),
    "Gamers, called days": CalledDays(),
    "Honest, called days that are hot": CalledDays(0.0, heat=1.0),
}


def outcome(truth: Pilot | CalledDays, agents: int, seed: int) -> tuple[bool, bool, bool]:
    """Whether gaming is detected; and whether intervals cover the effort cost and the discount."""
    if isinstance(truth, Pilot):
        fit, cost = fit_pilot(pilot_log(truth, agents, seed)), ("ease", EASE)
    else:
        fit, cost = fit_events(events_log(truth, agents, seed)), ("stiff", STIFF)

    def covers(name: str, value: float) -> bool:
        interval = fit.estimates[name].interval
        return bool(interval and interval[0] <= value <= interval[1])

    return (
        bool(fit.gaming and fit.gaming.detected),
        covers(*cost),
        covers("discount", truth.discount),
    )


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.pilots", description=__doc__)
    parser.add_argument("results", type=Path, help="The CSV file of outcomes.")
    parser.add_argument("--logs", type=int, default=100, help="For each case.")
    parser.add_argument("--agents", type=int, default=2000)
    parser.add_argument("--only", default="", help="Run the cases whose names hold this text.")
    given, found = parser.parse_args(), defaultdict(dict)
    with given.results.open("a+", newline="", buffering=1) as file:
        file.seek(0)
        for name, agents, seed, *marks in csv.reader(file):
            found[name, int(agents)][int(seed)] = [each == "True" for each in marks]
        for seed in range(given.logs):
            for name, truth in CASES.items():
                if given.only in name and seed not in found[name, given.agents]:
                    marks = found[name, given.agents][seed] = outcome(truth, given.agents, seed)
                    csv.writer(file).writerow([name, given.agents, seed, *marks])
    print("| Truth | Logs | Gaming detected | Effort cost covered | Discount covered |")
    print("|---|---|---|---|---|")
    for name, truth in CASES.items():
        if marks := list(found[name, given.agents].values()):
            detected, *covered = np.sum(marks, axis=0)
            cells = [name, len(marks), detected, *(covered if truth.discount else ["", ""])]
            print("|", " | ".join(map(str, cells)), "|")


if __name__ == "__main__":
    main()
