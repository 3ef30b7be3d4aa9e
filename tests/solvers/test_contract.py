"""What every solver must do. A new entry in `SOLVERS` is tested here with no further code."""

import functools

import numpy as np
import pytest

import inducement
from inducement.model.myopic import pairing_of
from inducement.model.names import AGENT
from inducement.model.tally import discounts_for
from inducement.simulate.simulation import Sampling, simulate
from inducement.solvers.choice import SOLVERS, solver_for
from inducement.solvers.interface import Accuracy, Job, Match

ROUNDS, DISCOUNT, RATE, SHARE, EASE = 4, 0.9, 0.5, 0.4, 5
SCENARIO = inducement.from_formulas(
    horizon=ROUNDS,
    history=1,
    types={"base": {"mean": 10, "sd": 2}},
    signals={"sales": {"value": "base + effort", "noise_sd": 1}},
    principal={
        "actions": ["pay"],
        "cost": "pay - sales",
        "contract": {"pay": f"{SHARE}*(sales - base)"},
        "rules": {"ratchet": {"kind": "smoothing", "rate": RATE, "of": {"base": "sales"}}},
    },
    agent={"actions": ["effort"], "cost": f"effort^2/(2*{EASE}) - pay"},
    outcomes={"worked": "effort"},
)
GAME = SCENARIO.game
RULE = SCENARIO.rules["ratchet"].build(GAME)
JOB = Job(GAME, Accuracy(sampling=Sampling(runs=4000, curves=True)), (1.0, DISCOUNT))
MATCHES = [Match(RULE), Match(RULE, discount=DISCOUNT)]
WEIGHTS = DISCOUNT ** np.arange(ROUNDS)

pytestmark = pytest.mark.parametrize("name", SOLVERS)


def by_hand(discount):
    """By round: the best effort, and both costs. A unit of effort raises later targets."""
    raised = RATE * discount * (discount * (1 - RATE)) ** np.arange(ROUNDS - 1)
    efforts = SHARE * EASE * (1 - np.r_[0, raised.cumsum()][::-1])
    excess, pay = RATE * SHARE * EASE, []
    for effort in efforts:
        pay.append(SHARE * (effort - excess))
        excess += RATE * (effort - excess)
    return efforts, pay - (10 + efforts), efforts**2 / (2 * EASE) - pay


GAIN = WEIGHTS @ (by_hand(0)[2] - by_hand(DISCOUNT)[2]) / WEIGHTS.sum()


@functools.cache
def evaluated(name):
    return SOLVERS[name].evaluate(JOB, MATCHES)


def allowance(play, field):
    """What the solver itself claims for a figure. An exact one claims nothing."""
    claims = [4 * getattr(each[1], field) for each in (play.stderrs,) if each]
    claims += [2 * getattr(each[1], field) for each in (play.errors,) if each]
    return 1e-10 + sum(claims)


@pytest.mark.slow
def test_it_takes_a_small_linear_game_and_can_be_forced(name):
    solver = SOLVERS[name]
    assert [solver.obstacle(GAME, match) for match in MATCHES] == [None, None]
    assert solver_for(GAME, MATCHES[1], name) is solver
    assert [play.method for play in evaluated(name)] == list(map(solver.method_for, MATCHES))


def test_myopic_costs_are_right_within_the_stated_error(name):
    play, (_, principal, agent) = evaluated(name)[0], by_hand(0)
    for field, truth in (("principal_cost", principal.mean()), ("agent_cost", agent.mean())):
        assert abs(getattr(play.costs[1], field) - truth) <= allowance(play, field)
    assert [costs.agent_gain for costs in play.costs] == [0, 0]


def test_the_gain_is_the_best_there_is_or_a_close_lower_bound(name):
    play = evaluated(name)[1]
    least = 0.9 * GAIN if play.method == "searched" else GAIN
    slack = allowance(play, "agent_gain")
    assert least - slack <= play.costs[1].agent_gain <= GAIN + slack


def test_curves_cover_the_scored_rounds_and_add_up_to_the_costs(name):
    for play, discount in zip(evaluated(name), (0, DISCOUNT), strict=True):
        rounds, curves, regret = play.trace
        assert rounds.tolist() == [1, 2, 3, 4]
        effort = curves.mean[:, GAME.names.variables.index("effort")]
        assert effort == pytest.approx(by_hand(discount)[0], abs=0.1 * SHARE * EASE)
        assert effort.mean() == pytest.approx(play.costs[0].outcomes[0], rel=0.01)
        assert abs(regret[-1] - play.costs[0].regret) <= allowance(play, "regret")


def test_the_best_response_can_be_simulated(name):
    agent = SOLVERS[name].best_response(JOB, RULE, DISCOUNT)
    pairing, discounts = pairing_of(GAME, RULE, agent), discounts_for(GAME, [DISCOUNT])
    tally = simulate(GAME, [pairing], discounts, Sampling(runs=20_000)).samples[0].tally
    costs, best = tally.sums[-1] / tally.mass[-1], WEIGHTS @ by_hand(DISCOUNT)[2] / WEIGHTS.sum()
    assert abs(costs.mean() - best) < 0.1 * GAIN + 4 * costs.std() / len(costs) ** 0.5
    assert tally.mass[AGENT] == ROUNDS


def test_the_known_type_cost(name):
    value, stderr, error = SOLVERS[name].known_type_cost(JOB)
    truth = (SHARE - 1) * SHARE * EASE - 10
    assert abs(value - truth) <= 1e-10 + 4 * (stderr or 0) + 2 * (error or 0)


def test_the_same_job_gives_the_same_figures(name):
    again = SOLVERS[name].evaluate(JOB, MATCHES)
    assert [play.costs for play in again] == [play.costs for play in evaluated(name)]


def test_a_gain_without_bound_is_never_a_number(name):
    cost = "effort^2/100 - pay - pay^2"
    game = SCENARIO.set({"agent.cost": cost, "principal.contract.pay": "base"}).game
    rule = SCENARIO.rules["ratchet"].build(game)
    (play,) = SOLVERS[name].evaluate(Job(game), [Match(rule, discount=1.0)])
    assert play.costs == ()
