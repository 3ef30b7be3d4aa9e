"""Evaluating matches with no last round, by asking any solver about longer and longer games."""

import dataclasses
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import cast

import numpy as np

from inducement.model.basics import LEAST_CAPACITY, SHOWN_ROUNDS
from inducement.model.game import Game
from inducement.solvers.by_type import Measure
from inducement.solvers.endless.by_type import LimitByType
from inducement.solvers.endless.lengths import Convergence, LengthBudget, exact_effort, finite_games
from inducement.solvers.endless.series import Series
from inducement.solvers.interface import NO_TIMING, Evaluation, Job, KnownTypeCost, Match
from inducement.spec.errors import NoEquilibriumError
from inducement.spec.limits import DEFAULT_TOLERANCE

Finite = Callable[[Job, Sequence[Match]], list[Evaluation]]

_QUICK = ("exact", "simulated")
"""Methods that can afford one more game, for curves and paths."""
_LENGTHS = {"simulated": (32, 1024), "grid": (8, 128), "searched": (8, 64)}
"""The first and the longest, at the default tolerance."""


def effort_for(job: Job, method: str) -> LengthBudget:
    """A tighter tolerance buys games up to four times as long."""
    if method == "exact":
        return exact_effort(job.game)
    (first, longest), tolerance = _LENGTHS[method], job.accuracy.tolerance
    stretch = int(np.clip(DEFAULT_TOLERANCE / tolerance, 1, 4))
    return LengthBudget(first, 3, longest * stretch, tolerance)


def evaluate_endless(
    job: Job, matches: Sequence[Match], methods: Sequence[str], evaluate: Finite
) -> list[Evaluation]:
    """`methods` gives the slowest that each match needs. `evaluate` takes a finite game."""
    groups = defaultdict(list)
    for place, (match, method) in enumerate(zip(matches, methods, strict=True)):
        groups[method, tuple(effort_for(job, method).lengths(job.game, match.timing))].append(place)
    results: dict[int, Evaluation] = {}
    for (method, lengths), places in groups.items():
        own = [matches[place] for place in places]
        results |= zip(places, _limits(job, own, method, list(lengths), evaluate), strict=True)
    if job.game.leaves_any_round and job.game.principal_discount < 1:
        planners = [i for i, match in enumerate(matches) if match.discount and results[i].costs]
        game = dataclasses.replace(job.game, principal_discount=np.ones(()), plausible=None)
        even = dataclasses.replace(job, game=game, accuracy=job.accuracy.keeping(curves=False))
        given = [matches[i] for i in planners], [methods[i] for i in planners]
        for place, play in zip(planners, evaluate_endless(even, *given, evaluate), strict=True):
            results[place] = _with_quit_share(results[place], play)
    return [results[place] for place in range(len(matches))]


def _with_quit_share(play: Evaluation, undiscounted: Evaluation) -> Evaluation:
    """Planners quit just before a false ending, and only an undiscounted sum cancels that."""
    own, other = play.presence, undiscounted.presence
    if own is None or other is None:
        return play
    presence = own._replace(
        quit_share=other.quit_share, quit_share_uncertainty=other.quit_share_uncertainty
    )
    first, second = (cast(LimitByType, each.by_type).blends for each in (play, undiscounted))
    by_type = LimitByType(first | {Measure("remains"): second[Measure("remains")]})
    return dataclasses.replace(play, presence=presence, by_type=by_type)


def _limits(
    job: Job, matches: Sequence[Match], method: str, lengths: list[int], evaluate: Finite
) -> list[Evaluation]:
    def play(job: Job, game: Game, chosen: Sequence[Match]) -> list[Evaluation]:
        built = {}
        for place, match in enumerate(chosen):
            with suppress(NoEquilibriumError):
                built[place] = match.played_in(game)
        plays = evaluate(dataclasses.replace(job, game=game), [*built.values()])
        found = dict(zip(built, plays, strict=True))
        missing = Evaluation(method, has_no_equilibrium=True)
        return [found.get(place, missing) for place in range(len(chosen))]

    is_apart, bare = method in _QUICK and (job.wants_curves or job.sampling.paths), job
    if is_apart:
        accuracy = job.accuracy.keeping(curves=False)
        if method == "simulated":  # It may have been simulated only to keep its paths.
            accuracy = dataclasses.replace(accuracy, method="simulate")
        game = dataclasses.replace(job.game, plausible=None)
        bare = dataclasses.replace(job, game=game, accuracy=accuracy)
    series = [Series(job, match, effort_for(job, method)) for match in matches]
    for game in finite_games(bare.game, lengths):
        going = [place for place, each in enumerate(series) if not each.is_over]
        for place, found in zip(going, play(bare, game, [matches[i] for i in going]), strict=True):
            series[place].add(game, found)
        if all(each.is_over for each in series):
            break
    results = [each.result() for each in series]
    by_length = defaultdict(list)
    for place, result in enumerate(results):
        if is_apart and result.longest_played:
            by_length[_shown_length(job, method, lengths, result.longest_played)].append(place)
    for length, places in by_length.items():
        (game,) = finite_games(job.game, [length])
        for place, shown in zip(places, play(job, game, [matches[i] for i in places]), strict=True):
            results[place] = dataclasses.replace(
                results[place], trace=shown.trace, breaches=shown.breaches, paths=shown.paths
            )
    return [_first_rounds(job.game, result) for result in results]


def _shown_length(job: Job, method: str, lengths: list[int], settled: int) -> int:
    """Long enough that its ending hardly sways the rounds that are shown."""
    room = LEAST_CAPACITY - job.game.clock.history if method == "exact" else 0
    affordable = max((length for length in lengths if length <= min(settled, room)), default=0)
    return max(affordable, 2 * SHOWN_ROUNDS)


def _first_rounds(game: Game, play: Evaluation) -> Evaluation:
    """Curves and paths stop half way through their game at the latest, well before its ending."""
    trace, paths, history = play.trace, play.paths, game.clock.history
    if paths is not None:
        paths = paths[:, : history + min(SHOWN_ROUNDS, (paths.shape[1] - history) // 2)]
    return dataclasses.replace(play, trace=trace and trace.through(SHOWN_ROUNDS), paths=paths)


def endless_known_cost(
    job: Job, method: str, known_cost: Callable[[Job], KnownTypeCost | None]
) -> KnownTypeCost | None:
    """NaN if it does not settle. None if `known_cost`, which takes a finite game, has no answer."""
    effort = effort_for(job, method)
    progress, known = Convergence(effort, np.array([job.game.principal_discount])), None
    for game in finite_games(job.game, effort.lengths(job.game, NO_TIMING)):
        if (known := known_cost(dataclasses.replace(job, game=game))) is None:
            break
        progress.add(game.horizon, [known.value], known.stderr or known.error or 0.0)
        if progress.is_final():
            break
    if (limit := progress.limit) is None:
        return None
    value, error = float(limit.of(progress.values)[0]), float(limit.error(progress.errors)[0])
    if np.isnan(value) or method == "exact":
        return KnownTypeCost(value)
    return KnownTypeCost(value, error=error) if method == "grid" else KnownTypeCost(value, error)
