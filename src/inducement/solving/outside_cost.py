"""What the agent's outside cost changes in the one-round plays.

The best fixed contract must always respect it. The other plays are the audit's benchmarks, so they
ignore it wherever they exist without it. If pay enters the costs linearly they do not, and for a
certain type the best that the agent accepts takes their place.
"""

import dataclasses
from typing import NamedTuple

from inducement.model.game import Game
from inducement.model.quadratic.game import QuadraticGame
from inducement.solvers.one_round.absence import Absence, Cause
from inducement.solvers.one_round.accepted import Participation, best_accepted_contract
from inducement.solvers.one_round.plays import OneRoundPlay, mean_of
from inducement.solvers.one_round.team import Team, accepted_team_play
from inducement.spec.errors import InputError
from inducement.spec.keep import DEFAULT_KEEP, Keep
from inducement.spec.polynomials import NotQuadraticError

_SAME = 1e-9


class SolutionParts(NamedTuple):
    """The team optimum and the contracts, by their keys in JSON."""

    team: Team | Absence
    plays: dict[str, OneRoundPlay | Absence]
    tied: frozenset[str]
    constrained: frozenset[str] = frozenset()


def demand_for(game: Game, keep: Keep | None) -> Participation | None:
    """What the user asks of a contract, with the defaults; None if no agent could stay out."""
    if game.outside_cost is None:
        if keep is not None:
            raise InputError("keep: no agent can stay out. Set agent.outside_cost, or drop keep.")
        return None
    if keep == 1 and game.types.spread(game.clock.history + 1).any():
        raise InputError("keep: a normal type has no worst case. Give a share below 1, as 0.999.")
    if game.principal_outside_cost is None:
        return Participation(DEFAULT_KEEP if keep is None else keep)
    try:
        form, types = game.principal_outside_cost.form(0), game.positions.types.stop
    except NotQuadraticError as error:
        raise NotQuadraticError(f"solve needs a quadratic game, but {error.as_clause()}.") from None
    return Participation(keep or 0.0, form[:types, :types])


def with_outside_cost(
    game: QuadraticGame, free: SolutionParts, demand: Participation
) -> SolutionParts:
    """The parts of a one-round game, from those that ignore the outside cost."""
    team, plays, tied, constrained = free.team, dict(free.plays), set(free.tied), set[str]()
    absent, is_certain = demand.priced_by_type, not game.prior.covariance.any()
    for key in ("mean_feedback", "best_fixed"):
        if isinstance(play := plays[key], OneRoundPlay):
            plays[key] = dataclasses.replace(play, absent=absent)

    def constrain(key: str, found: OneRoundPlay | Absence, is_unique: bool) -> None:
        plays[key] = found
        (tied.discard if is_unique else tied.add)(key)
        constrained.add(key)

    own = plays["mean_feedback"]
    lacks_contract = isinstance(own, Absence) and own.cause is Cause.NO_CONTRACT_FAMILY
    if lacks_contract and game.slope_kind == "given":
        constrain("mean_feedback", *best_accepted_contract(game, demand, [], game.stated_slope))
    if better := _best_fixed(game, demand, plays):
        constrain("best_fixed", *better)
    if lacks_contract and game.slope_kind != "given" and "best_fixed" in constrained:
        by_type = Absence(Cause.ONLY_BY_TYPE)
        if isinstance(plays["best_fixed"], OneRoundPlay):
            constrain("mean_feedback", plays["best_fixed"] if is_certain else by_type, True)
        else:
            constrain("mean_feedback", Absence(Cause.NO_ACCEPTED_CONTRACT), True)
    if "mean_feedback" in constrained and isinstance(own := plays["mean_feedback"], OneRoundPlay):
        constrain("known_type", own if is_certain else Absence(Cause.ONLY_BY_TYPE), True)

    is_unbounded = isinstance(team, Absence) and team.cause is Cause.UNBOUNDED_TEAM_COST
    if is_unbounded and is_certain:
        team = accepted_team_play(game)
        constrained.add("team_optimum")
    elif is_unbounded and isinstance(accepted_team_play(game), Team):
        team = Absence(Cause.ONLY_BY_TYPE)
    return SolutionParts(team, plays, frozenset(tied), frozenset(constrained))


def _best_fixed(
    game: QuadraticGame, demand: Participation, plays: dict[str, OneRoundPlay | Absence]
) -> tuple[OneRoundPlay | Absence, bool] | None:
    """The best fixed contract on demand, and whether it is unique; None if the free one stands."""
    given = plays["best_fixed"]
    free = given if isinstance(given, OneRoundPlay) and demand.is_met(given) else None
    if free and demand.priced_by_type is None:
        found = None
    else:
        fixed = (plays[key] for key in ("mean_feedback", "best_fixed"))
        found = best_accepted_contract(
            game, demand, [x for x in fixed if isinstance(x, OneRoundPlay)]
        )
        if free and not (isinstance(found[0], OneRoundPlay) and _is_below(found[0], free)):
            found = None
    best = found[0] if found else free
    if demand.absent is not None and not (isinstance(demand.keep, float) and demand.keep > 0):
        alone = float(mean_of(demand.absent, game.prior))
        if isinstance(best, OneRoundPlay) and (
            best.principal_cost > alone + _SAME * abs(alone) or best.staying_share() < _SAME**0.5
        ):
            return Absence(Cause.BETTER_WITHOUT, is_proved=False, amount=alone), True
    return found


def _is_below(play: OneRoundPlay, rival: OneRoundPlay) -> bool:
    return play.principal_cost < rival.principal_cost - _SAME * abs(rival.principal_cost)
