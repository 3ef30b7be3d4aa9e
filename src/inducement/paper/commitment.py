"""What commitment is worth against a patient agent: the question with which the paper ends."""

from typing import NamedTuple

from inducement.cases.rows import Row
from inducement.model.game import Game
from inducement.paper.evidence import Evidence
from inducement.paper.floors import linear_floor, menu_floor, screening
from inducement.paper.solver import best_length, evaluated
from inducement.rules.equilibrium import Equilibrium
from inducement.rules.explore import ExploreThenCommit
from inducement.strategies.forward_looking import ForwardLooking

NO_COMMITMENT, ETC, FIXED = "no commitment", "etc", "fixed contract"
LINEAR, LINEAR_FLOOR, MENU, MENU_FLOOR = "linear rule", "linear floor", "menu", "menu floor"
ORDER = NO_COMMITMENT, ETC, FIXED, LINEAR, LINEAR_FLOOR, MENU, MENU_FLOOR


class Arrangement(NamedTuple):
    """One way for the principal to play, with both players' costs per round."""

    name: str
    principal_cost: float | None
    """None if there is none, as where no equilibrium was found."""
    agent_cost: float | None = None
    equilibria_found: int | None = None

    @property
    def is_floor(self) -> bool:
        """Whether the cost is a lower bound, and not that of a rule."""
        return self.name in (LINEAR_FLOOR, MENU_FLOOR)


def arrangement_of(name: str, row: Row) -> Arrangement:
    principal, agent = row.values.get("principal_cost"), row.values.get("agent_cost")
    return Arrangement(name, principal, agent, row.equilibria_found)


def played_arrangements(game: Game, *, learns: bool) -> list[Arrangement]:
    """The equilibrium and, if there is anything to learn, the paper's own rule."""
    rules = {NO_COMMITMENT: Equilibrium(discount=1)}
    etc = {ETC: ExploreThenCommit(explore=best_length(game))} if learns else {}
    rows = evaluated(game, {**rules, **etc}, {"patient": ForwardLooking()})
    return [arrangement_of(row.rule, row) for row in rows]


def timeless_arrangements(evidence: Evidence) -> list[Arrangement]:
    """Those that are the same at every horizon. Looking ahead cannot sway a fixed contract."""
    game, found = screening(evidence.game.quadratic), []
    if fixed := evidence.best_fixed:
        found.append(Arrangement(FIXED, float(fixed.principal_cost), float(fixed.agent_cost)))
    floors = {LINEAR_FLOOR: linear_floor(game), MENU_FLOOR: menu_floor(game)}
    return [*found, *(Arrangement(name, cost) for name, cost in floors.items())]
