import numpy as np
import pytest

import inducement
from inducement import NoSolutionError, expected_costs
from inducement.rules import Bayes, Equilibrium
from inducement.solvers.exact.backward import best_response
from inducement.strategies import ForwardLooking, Myopic


@pytest.mark.parametrize(("discount", "cost"), [(0.9, 1.293266), (1, 1.455478)])
def test_the_prototypes_equilibrium_costs(discount, cost):
    game = inducement.load("prototype", horizon=200).game
    found = expected_costs(game, Equilibrium(discount=discount), ForwardLooking(discount=discount))
    assert found.principal_cost == pytest.approx(cost, abs=1e-6)


def test_expecting_a_myopic_agent_is_bayes():
    game = inducement.load("prototype", horizon=200).game
    costs = [
        expected_costs(game, rule, Myopic())[:2] for rule in (Equilibrium(discount=0), Bayes())
    ]
    assert costs[0] == pytest.approx(costs[1], rel=1e-12)


def test_the_market_sees_through_career_concerns():
    game, rounds = inducement.load("career-concerns").game, np.arange(40)
    precision = 1 / 4 + rounds / 9
    effort = [sum(0.9 ** (s - t) / 9 / precision[s] for s in rounds[t + 1 :]) for t in rounds]
    rule = Equilibrium(discount=0.9)
    pushes = best_response(rule.build(game), 0.9).pushes
    assert pushes[:40, 0, 0, 0] == pytest.approx(effort, abs=1e-9)
    cost = expected_costs(game, rule, ForwardLooking(discount=0.9)).principal_cost
    # The wage stays the estimate of talent, so the effort that is foreseen is still unpaid.
    assert cost == pytest.approx(np.mean(1 / precision + np.square(effort)), rel=1e-9)


def test_an_unbounded_gain_is_an_error_and_not_an_equilibrium():
    changes = {"agent.cost": "effort^2/200 - wage^2", "signals.output.noise_sd": 0.5}
    with pytest.raises(NoSolutionError, match="no equilibrium was found"):
        Equilibrium(discount=1).build(inducement.load("career-concerns", changes).game)
