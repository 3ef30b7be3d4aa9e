"""A sweep's first three sentences: which rule leads, by what figures, and the main risk."""

import numpy as np

from inducement.report.voice import Voice
from inducement.report.wording import counted, percent
from inducement.sweeping.data import SweepData


def sweep_opening(sweep: SweepData) -> list[str]:
    """For the strategy that gains most from its play, or else the last."""
    summary, voice = sweep.summary, Voice(sweep.manifest["wording"])
    gains = np.nan_to_num(summary.most_gain).max(axis=0)
    column = len(gains) - 1 - int(gains[::-1].argmax())
    best = int(summary.cheapest[:, column].argmax())
    rule, agents = summary.rules[best], f"{summary.strategies[column]} agents"
    if not (wins := int(summary.cheapest[best, column])):
        return [f"No rule has a finite {voice.principal.noun} at any point, with {agents}."]
    audited = summary.points - summary.failed
    decision = f"With {agents}, {rule} does best for the principal at "
    decision += "every point." if wins == audited else f"{percent(wins / audited)} of the points."
    if len(summary.rules) == 1:
        decision = f"The only rule here is {rule}, shown with {agents}."
    ends = summary.least_cost[best, column], summary.most_cost[best, column]
    first, last = voice.apart(*sorted(ends, key=voice.principal.shown))
    reach = f"is {first} throughout" if first == last else f"runs from {first} to {last}"
    size = f"Its {voice.principal.noun} per agent and round {reach}."
    return [decision, size, f"The main risk is {_risk(sweep, best, column)}."]


def _risk(sweep: SweepData, rule: int, strategy: int) -> str:
    summary = sweep.summary
    others = summary.points - summary.failed - int(summary.cheapest[rule, strategy])
    if count := int(summary.unbounded[rule].max()):
        return f"that it can be gamed without limit, at {counted(count, 'point')}"
    if count := int(summary.losing_agents[rule, strategy]):
        return f"losing agents: at {counted(count, 'point')}, it counts many who would rather quit"
    if "searched" in summary.methods_by_strategy[strategy]:
        return "that agents find a better way to game it than the search here did"
    if others and len(summary.rules) > 1:
        return f"not knowing which point is yours, as another rule leads at {others:,} of them"
    if summary.failed:
        return f"in the {counted(summary.failed, 'point')} that could not be audited"
    return "a wrong number in the scenario that this sweep did not vary"
