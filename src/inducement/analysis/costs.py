"""From a game, a rule and a strategy to costs, as one pure function."""

from typing import NamedTuple

from inducement.engine.forward import moment_pass
from inducement.engine.tally import Tally, discounts_for
from inducement.model.benchmarks import known_type_costs
from inducement.model.game import Game
from inducement.model.linear import LinearAgent, LinearRule, myopic_agent
from inducement.model.protocol import Rule, Strategy
from inducement.model.stage import AGENT, PRINCIPAL
from inducement.numerics.arrays import Array
from inducement.numerics.small import without_rounding
from inducement.spec.errors import NoSolutionError


class Costs(NamedTuple):
    """What a pairing costs. All but `regret`, a total, are per round."""

    principal_cost: Array
    agent_cost: Array
    regret: Array
    agent_gain: Array
    outcomes: tuple[Array, ...]


def costs_from(known: Array, excess: Tally, myopic: Tally, slot: int) -> Costs:
    """Costs from the sums by which play, and myopic play, exceed the known-type costs.

    `slot` is the sum weighted by the agent's own discount. Sums may have a further axis of runs.
    """
    levels = [known[i] + excess.sums[i] / excess.mass[i] for i in range(len(known))]
    own, baseline = excess.sums[slot] / excess.mass[slot], myopic.sums[slot] / myopic.mass[slot]
    gain = without_rounding(baseline - own, 10 * (abs(known[AGENT]) + abs(baseline)))
    return Costs(levels[PRINCIPAL], levels[AGENT], excess.sums[PRINCIPAL], gain, tuple(levels[2:]))


def expected_costs(game: Game, rule: Rule, strategy: Strategy) -> Costs:
    """The exact costs of a linear rule against a strategy.

    Inside `with inducement.float64():`, JAX can differentiate and batch this function. There, a
    result that does not exist is NaN instead of an error.
    """
    principal = rule.build(game)
    if isinstance(principal, LinearRule):
        agent = strategy.build(game, principal)
        if isinstance(agent, LinearAgent):
            discounts, forms = discounts_for(game, [strategy.patience()]), game.family.known_costs
            excess, myopic = (
                moment_pass(principal, each, forms, discounts).excess
                for each in (agent, myopic_agent(game, principal))
            )
            return costs_from(known_type_costs(game), excess, myopic, -1)
    raise NoSolutionError("exact costs need a linear rule and strategy. Use `audit` to simulate.")


def cost_margin(cost: Array, known_type_cost: Array, stderr: Array = 0.0) -> Array:
    """The largest gap from this cost of the principal's that may be rounding or sampling error.

    `stderr` is the gap's. A large cost that no rule can avoid must not hide a real gap.
    """
    return 1e-8 * abs(cost - known_type_cost) + 1e-13 * abs(cost) + 2 * stderr
