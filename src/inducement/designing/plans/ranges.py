"""Searching over uncertain numbers with one audit for each point, where that loses next to nothing.

Each corner of the ranges is taken to stay as far from the centre, in cost and in every demand, as
it is at one anchor. A plan that is found in this way is still checked at every corner.
"""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from inducement.designing.plans.knobs import Knob
from inducement.designing.plans.landscape import Scorer, ScoreSketch
from inducement.designing.plans.search import KnobSearch, Tuning
from inducement.designing.scoring import Score

_SAME_SAVING, _CHEAP_ROOM = 0.03, 0.15
"""Of the gain at the centre: how far that over the ranges may differ, and what meeting the demands
at every corner may cost. What the short cut loses is of the order of their squares."""


def over_narrow_ranges(
    knobs: Sequence[Knob], whole: Scorer, centre: Scorer, start: Mapping[str, Any], today: Score
) -> Tuning | None:
    """From the best values at the centre. None if the ranges are too wide for this short cut."""
    anchor = whole(start)
    if anchor is None or not (anchor.is_bounded and today.is_bounded):
        return None
    gain = _at_centre(today).principal_cost - _at_centre(anchor).principal_cost
    errors = sum(each.error + each.stderr for each in (anchor, today))
    if abs(today.principal_cost - anchor.principal_cost - gain) > _SAME_SAVING * abs(gain) + errors:
        return None
    search = KnobSearch(knobs, lambda values: _widened(centre(values), anchor), is_smooth=False)
    tuning = search.from_start(start)
    missed, cost = tuning.rank
    is_cheap = cost - anchor.principal_cost <= _CHEAP_ROOM * abs(gain) + errors
    return tuning if is_cheap and not missed else None


def _at_centre(score: Score) -> Score:
    return Score(score.brief.at_centre(), score.plays[:1])


def _widened(central: Score | None, anchor: Score) -> ScoreSketch | None:
    """The anchor's figures at each corner, moved by as much as those at the centre have."""
    if central is None or not central.is_bounded:
        return None
    before = _at_centre(anchor)
    moves = [x.excess - y.excess for x, y in zip(central.demands, before.demands, strict=True)]
    demands = [
        each._replace(excess=each.excess + move)
        for each, move in zip(anchor.demands, itertools.cycle(moves))
    ]
    terms = anchor.terms + np.resize(central.terms - before.terms, len(anchor.terms))
    return ScoreSketch(terms, demands, central.error, central.stderr)
