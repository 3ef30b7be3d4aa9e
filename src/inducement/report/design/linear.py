"""What a design says of its free linear rule, and of the floors."""

import math
from collections.abc import Iterator

import numpy as np

from inducement.designing.data import DesignData
from inducement.designing.linear.explanation import by_round, response_to_past
from inducement.designing.linear.floors import NoFloor
from inducement.designing.linear.run import LinearDesign
from inducement.report.design.words import tuned_name
from inducement.report.numbers import format_number
from inducement.report.voice import voice_of
from inducement.report.wording import counted, listed, percent

_MOST_DESCRIBED = 4
_NO_FLOOR = {
    NoFloor.CONDITION: "There are no floors here: they hold only for {detail}.",
    NoFloor.SOLVER: "{detail}",
    NoFloor.TOO_LARGE: "There are no floors here: the game has too many variables.",
    NoFloor.NO_FINE_GRID: "The floor over all rules is left out: it is accurate only in a small "
    "game with at most one uncertain type.",
    NoFloor.INACCURATE: "A floor is left out, because its programme has no minimum or could not be "
    "solved accurately.",
}


def linear_findings(design: DesignData) -> Iterator[str]:
    if (linear := design.linear) is None:
        return
    figure = voice_of(design.case).brings(design.candidates["linear"].score.principal_cost)
    sentences = [f"The linear rule {figure} a round.", *_mechanism(linear)]
    if linear.origin is not None:
        sentences.append(f"The search did not improve on {linear.origin}, so it is that rule.")
    else:
        last = linear.rule.table.horizon
        sentences.append(f"Its terms change with the round, and end with round {last:,}.")
    yield " ".join(sentences)
    if not linear.converged:
        yield (
            f"The search did not converge in {counted(linear.steps, 'step')}, so a better linear "
            "rule may exist. Its figures are still exact. If --max-steps cut it short, raise that."
        )
    yield from _gaps(design)


def _gaps(design: DesignData) -> Iterator[str]:
    linear, cheapest = design.candidates["linear"], design.designed
    kinds = [
        ("linear rule", design.floors.linear, linear),
        ("rule that sees only the signals", design.floors.any_rule, cheapest),
    ]
    is_limited = (
        linear.score.brief.keep == "average" or linear.score.brief.burden_limits is not None
    )
    keeping = " and keep the agents' mean burden within its limit" * is_limited
    voice = voice_of(design.case)
    beat, side = ("bring more", "below") if voice.principal.payoff else ("cost less", "above")
    for kind, floor, found in kinds:
        if floor is not None:
            gap = found.stated.principal_cost - floor.cost
            place = f"is {voice.amount(gap, 2)} {side} that"
            if gap < found.doubt + floor.error:
                place = "reaches that, to within the floor's accuracy"
            yield (
                f"Against a patient agent, no {kind} can {beat} than "
                f"{voice.figure(floor.cost)}{keeping}. The {found.name} {place}."
            )


def _mechanism(linear: LinearDesign) -> Iterator[str]:
    table = linear.rule.table
    shown = math.ceil((table.horizon + 1) / 2)
    t, names = table.history + shown - 1, table.names
    slope, past = by_round(table, "slope")[t, 0], response_to_past(table, t).sum(axis=0)
    if slope.size <= _MOST_DESCRIBED and t > 0 and len(table.mode_transition) == 1:
        for (i, j), now in np.ndenumerate(slope):
            yield (
                f"In round {shown:,}, {names.principal_actions[i]} moves by "
                f"{format_number(now, 3)} for each unit of that round's {names.signals[j]}, and by "
                f"{format_number(past[i, j], 3)} in all if each earlier round's was a unit higher."
            )


def linear_notes(design: DesignData) -> Iterator[str]:
    if (linear := design.linear) is None:
        return
    if linear.keeps_slope:
        yield "The linear rule keeps the scenario's slope. Only its offsets are designed."
    if linear.holds:
        who = (
            "on average" if linear.holds == "average" else f"for {percent(linear.holds)} of agents"
        )
        yield (
            "The linear rule cannot pay early and take it back later: from every round on, its "
            f"burden is within the limit {who}."
        )
    if linear.steady_actions:
        yield (
            f"Nothing prices swings in {listed(linear.steady_actions)}, so the linear rule is the "
            "steadiest found within 1% of the gain, and its targets never fall as a record rises."
        )
    idle = [each for each in linear.tuned if each.never_learns(design.case.game)]
    if idle:
        names = "; ".join(dict.fromkeys(map(tuned_name, idle)))
        yield f"Within the horizon, these tuned rules never update the estimate: {names}."
    for each in linear.tuned:
        if each.at_limit:
            yield f"Windows of over {each.value:,} rounds were not tried, and may do better."
    if linear.converged and design.linear_floor is None:
        yield "The search is local, and no floor shows how near the best linear rule it came."
    if linear.floors.missing:
        yield _NO_FLOOR[linear.floors.missing].format(detail=linear.floors.detail)
