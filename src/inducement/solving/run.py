"""The entry point of `solve`."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from inducement.cases.case import Source, case_of
from inducement.numerics.arrays import with_one
from inducement.numerics.small import clean_matmul
from inducement.solving.fixed import best_fixed_contract
from inducement.solving.plays import NotFoundError, first_scored_round, offer
from inducement.solving.result import Solution
from inducement.solving.team import basar_contract, team_play
from inducement.spec.errors import NoSolutionError, located


def solve(
    scenario: Source = "prototype", *, given_type: Mapping[str, float] | None = None
) -> Solution:
    """The best one-round contracts, and the information rent.

    Whatever does not exist in this game is None, with the reason in `Solution.missing`.

    Args:
        scenario: A scenario, a game, a file, or the name of a built-in example.
        given_type: The type for Başar's contract and for `Solution.at_type`. A type left out takes
            its mean given the others. All other results are means over the prior.
    """
    case = case_of(scenario, given_type=given_type)
    with located(case.name):
        game = first_scored_round(case.game.require_quadratic("solve", "Use `inducement audit`."))
        known = {game.names.types.index(name): x for name, x in case.given_type.items()}
        known_type = (game.types.given(known) if known else game.types).population.mean
    team = basar = informed = blind = fixed = None
    missing: dict[str, str] = {}
    tied, unproved = set(), set()

    @contextmanager
    def attempt(part: str) -> Iterator[None]:
        try:
            yield
        except NoSolutionError as error:
            missing[part] = str(error)
            if isinstance(error, NotFoundError):
                unproved.add(part)

    with attempt("team_optimum"):
        team = team_play(game)
    with attempt("basar"):
        if team is None:
            raise NoSolutionError("there is no team optimum for it to reach.")
        basar = basar_contract(team, known_type)
    with attempt("mean_feedback"):
        family = case.game.quadratic.family
        informed = offer(game, family.stage, family.offset)
        blind = offer(game, family.stage, clean_matmul(family.offset, with_one(game.prior.mean)))
        if family.slope_is_tied:
            tied.add("mean_feedback")
    with attempt("best_fixed"):
        fixed, unique = best_fixed_contract(game, blind.stage.slope if blind else None)
        if not unique:
            tied.add("best_fixed")
    parts = team, basar, informed, blind, fixed
    return Solution(case, known_type, *parts, missing, frozenset(tied), frozenset(unproved))
