"""The best one-round contracts of a case."""

from dataclasses import dataclass

from inducement.cases.case import Case
from inducement.model.quadratic.game import QuadraticGame
from inducement.numerics.arrays import Array, with_one
from inducement.numerics.small import clean_matmul
from inducement.solvers.one_round.absence import Absence, Cause
from inducement.solvers.one_round.accepted import Participation
from inducement.solvers.one_round.fixed import best_fixed_contract
from inducement.solvers.one_round.plays import (
    OneRoundPlay,
    first_scored_round,
    information_rent,
    one_type,
    under_contract,
)
from inducement.solvers.one_round.team import Basar, Team, basar_contract, team_play
from inducement.solving.outside_cost import SolutionParts, demand_for, with_outside_cost
from inducement.spec.errors import NoSolutionError
from inducement.spec.keep import Keep

COMPARED = ("team_optimum", "known_type", "mean_feedback", "best_fixed")
"""The plays that apply to every type."""

_REMEDY = "For one round of any game, use `inducement audit --set horizon=1`."


@dataclass(frozen=True, eq=False)
class SolveData:
    """The plays of the first scored round that exist, and why the others do not."""

    case: Case
    chosen_type: Array
    plays: dict[str, OneRoundPlay]
    """Those of `COMPARED` that exist."""
    team: Team | None
    basar_solution: Basar | None
    absences: dict[str, Absence]
    tied: frozenset[str]
    """The contracts for which other slopes do as well."""
    demand: Participation | None
    """None if the agent has no outside cost."""
    constrained: frozenset[str]
    """The plays that the agent's outside cost has shaped."""
    types_vary: bool

    @property
    def first_best(self) -> float | None:
        """The principal's cost at the team optimum; None if unbounded."""
        return self.team.play.principal_cost if self.team else None

    @property
    def known_type_cost(self) -> float | None:
        """The principal's cost under the scenario's contract for the true type."""
        return self.plays["known_type"].principal_cost if "known_type" in self.plays else None

    @property
    def information_rent(self) -> float | None:
        """The principal's cost under mean feedback if all stay, less the known-type cost."""
        if not {"mean_feedback", "known_type"} <= self.plays.keys():
            return None
        return information_rent(self.plays["mean_feedback"], self.plays["known_type"])

    @property
    def type(self) -> dict[str, float]:
        """The type that Başar's contract and `at_type` are for."""
        return dict(zip(self.case.game.names.types, self.chosen_type.tolist(), strict=True))

    @property
    def mean_costs(self) -> dict[str, dict[str, float]]:
        """Both costs and each outcome under each play, over the prior."""
        return {key: play.figures(play.game.prior) for key, play in self.plays.items()}

    @property
    def at_type(self) -> dict[str, dict[str, float]]:
        """Both costs and each outcome under each play, for the chosen type alone."""
        plays = self.plays | ({"basar": self.basar_solution.play} if self.basar_solution else {})
        return {key: play.figures(one_type(self.chosen_type)) for key, play in plays.items()}


def run_solve(case: Case, keep: Keep | None = None) -> SolveData:
    """Solve the first scored round. Raises `NotQuadraticError` for a game that is not quadratic."""
    case.game.require_alone("solve")
    # In a single round, leaving in any round is staying out at the start.
    at_start = case.game.with_choice_at_start()
    whole, demand = at_start.require_quadratic("solve", _REMEDY), demand_for(at_start, keep)
    game = first_scored_round(whole)
    given = {game.names.types.index(name): value for name, value in case.given_type.items()}
    theta = (game.types.given(given) if given else game.types).population.mean

    parts = _unconstrained_parts(whole, game)
    if demand:
        parts = with_outside_cost(game, parts, demand)
    team, plays = parts.team, parts.plays
    basar: Basar | Absence = Absence(Cause.NO_TEAM_OPTIMUM)
    # A team optimum that meets the outside cost is only for the one certain type.
    if isinstance(team, Team) and (
        "team_optimum" not in parts.constrained or (theta == game.prior.mean).all()
    ):
        basar = basar_contract(team, theta)
    found = {
        "team_optimum": team.play if isinstance(team, Team) else team,
        "basar": basar.play if isinstance(basar, Basar) else basar,
        **plays,
    }
    return SolveData(
        case,
        theta,
        {key: play for key in COMPARED if isinstance(play := found.get(key), OneRoundPlay)},
        team if isinstance(team, Team) else None,
        basar if isinstance(basar, Basar) else None,
        {key: part for key, part in found.items() if isinstance(part, Absence)},
        parts.tied,
        demand,
        parts.constrained,
        bool(game.prior.covariance.any()),
    )


def _unconstrained_parts(whole: QuadraticGame, game: QuadraticGame) -> SolutionParts:
    """The plays of the one-round `game`, for an agent who takes part whatever the pay."""
    plays = _scenarios_contracts(whole, game)
    family = whole.family if "known_type" in plays else None
    plays["best_fixed"], is_unique = best_fixed_contract(game, family.slope if family else None)
    ties = {"mean_feedback": family and family.slope_is_tied, "best_fixed": not is_unique}
    team = team_play(game)
    if isinstance(team, Team) and not team.play.stage.has_finite_risk:
        team = Absence(Cause.INFINITE_RISK, is_proved=False)
    return SolutionParts(team, plays, frozenset(key for key, is_tied in ties.items() if is_tied))


def _scenarios_contracts(
    whole: QuadraticGame, game: QuadraticGame
) -> dict[str, OneRoundPlay | Absence]:
    """Play in the one-round `game` under the whole game's contracts for θ and for the mean."""
    try:
        family = whole.family
    except NoSolutionError as error:
        return {"mean_feedback": Absence(Cause.NO_CONTRACT_FAMILY, detail=str(error))}
    if not family.stage.has_finite_risk:
        return {"mean_feedback": Absence(Cause.INFINITE_RISK)}
    for_mean = clean_matmul(family.offset, with_one(game.prior.mean))
    return {
        "known_type": under_contract(game, family.stage, family.offset),
        "mean_feedback": under_contract(game, family.stage, for_mean),
    }
