"""Certainty equivalents from runs, and searches by an agent who dislikes risk or may leave."""

from pathlib import Path

import jax.numpy as jnp
import numpy as np
import pytest

import inducement
from inducement.simulate.simulation import Sampling
from inducement.solvers.by_type import Measure
from inducement.solvers.choice import evaluate
from inducement.solvers.interface import Accuracy, Job, Match

REFERENCES = Path(__file__).parents[1] / "grid"
LINEAR, QUITTING = (inducement.load(REFERENCES / f"{x}.toml") for x in ("linear-risk", "quitting"))
DRAWS = np.array([[-1.0, 0.0, 1.0]])


def plays(scenario, method, discount=0.9, runs=4096):
    """Myopic play and the best response."""
    game = scenario.game
    rule = scenario.rules["gradual"].resolved(game).build(game)
    job = Job(game, Accuracy(method, Sampling(runs)), (1.0, discount), for_choice=True)
    return evaluate(job, [Match(rule), Match(rule, discount=discount)])


def assert_agree(simulated, truth):
    for place, (costs, stderrs) in enumerate(zip(simulated.costs, simulated.stderrs, strict=True)):
        for name in ("principal_cost", "agent_cost", "agent_gain"):
            slack = 4 * getattr(stderrs, name)
            slack += 2 * getattr(truth.errors[place], name) if truth.errors else 1e-9
            expected = getattr(truth.costs[place], name)
            assert getattr(costs, name) == pytest.approx(expected, abs=slack)
        burden = Measure("burden", place)
        slack = 4 * simulated.by_type.uncertainty(burden) + 2 * truth.by_type.uncertainty(burden)
        expected = truth.by_type.at(burden, DRAWS)
        assert simulated.by_type.at(burden, DRAWS) == pytest.approx(expected, abs=slack)


@pytest.mark.parametrize(
    ("changes", "runs"),
    [
        ({}, 4096),
        ({"history": 3}, 4096),
        ({"agent.risk_aversion": 0.15}, 4096),
        ({"horizon": 100}, 4096),
        ({}, 50),
    ],
)
def test_simulation_agrees_with_the_exact_solver(changes, runs):
    scenario = LINEAR.set(changes)
    simulated = plays(scenario, "simulate", runs=runs)
    for own, exact in zip(simulated, plays(scenario, "exact"), strict=True):
        assert_agree(own, exact)
    assert simulated[1].stderrs[1].agent_gain < 0.02 * simulated[1].costs[1].agent_gain


def test_the_neutral_figures_return_as_risk_aversion_vanishes():
    neutral, nearly = (
        plays(LINEAR.set({"agent.risk_aversion": each}), "simulate")[1] for each in (0, 1e-13)
    )
    for field in ("costs", "stderrs"):
        gains = [[x.agent_gain for x in getattr(play, field)] for play in (neutral, nearly)]
        assert gains[1] == pytest.approx(gains[0], rel=1e-9)
    burdens = [play.by_type.at(Measure("burden", 1), DRAWS) for play in (neutral, nearly)]
    assert burdens[1] == pytest.approx(burdens[0], rel=1e-9)


class Hoarder(inducement.Strategy):
    """Works, in each round, as much as the last signal was."""

    def build(self, game, principal):
        return inducement.StrategyFunctions(
            lambda last, view, key: last,
            lambda key: jnp.zeros(1),
            lambda last, observation, key: observation.signal,
        )


def lottery(cost, aversion, **more):
    return inducement.from_formulas(
        horizon=2,
        types={"base": {"mean": 0, "sd": 1}},
        signals={"luck": {"value": "0*base", "noise_sd": 1}},
        principal={
            "actions": ["pay"],
            "cost": "pay",
            "contract": {"pay": "0*luck"},
            "rules": {"flat": {"kind": "fixed"}},
        },
        agent={
            "actions": ["effort"],
            "cost": cost,
            "bounds": {"effort": {"min": -50, "max": 50}},
            "risk_aversion": aversion,
        },
        **more,
    )


def burden_of(scenario, strategy=None):
    game = scenario.game
    rule = scenario.rules["flat"].build(game)
    job = Job(game, Accuracy("simulate"), (1.0, 0.5), for_choice=True)
    return evaluate(job, [Match(rule, strategy and strategy.build(game, rule))])[0]


@pytest.mark.slow
def test_a_users_memory_and_the_first_conditions_count_as_risk():
    """The first signal is paid for in the second round, so its risk is discounted twice."""
    scenario = lottery("effort + 2*storm + base", 0.8, conditions={"storm": {"chance": 0.2}})
    by_type, burden = burden_of(scenario, Hoarder()).by_type, Measure("burden", 1)
    storm = np.log(0.8 + 0.2 * np.exp(0.8 * 2 * np.array([1, 0.5]))).sum() / 0.8
    truth = DRAWS[0] + (storm + 0.8 * 0.5**2 / 2) / 1.5
    assert by_type.at(burden, DRAWS) == pytest.approx(truth, abs=4 * by_type.uncertainty(burden))
    assert by_type.uncertainty(burden) < 0.03


@pytest.mark.slow
def test_an_infinite_certainty_equivalent_is_a_finding():
    """`E exp(γ·luck²)` is `1/√(1 − 2γ)`, and has no value from γ = 1/2."""
    by_type = burden_of(lottery("luck^2 + effort^2", 0.2), Hoarder()).by_type
    truth, burden = -np.log(1 - 2 * 0.2 * np.array([2, 1])).sum() / 0.4 / 2, Measure("burden")
    assert by_type.at(burden, DRAWS) == pytest.approx(truth, abs=4 * by_type.uncertainty(burden))
    assert burden_of(lottery("luck^2 + effort^2", 0.6), Hoarder()).is_too_risky


@pytest.mark.slow
def test_simulation_and_the_search_agree_with_the_grid_where_agents_leave():
    scenario = QUITTING.set({"horizon": 3, "principal.rules.gradual.rate": 0.4})
    truths = plays(scenario, "grid", 0.95)
    for own, grid in zip(plays(scenario, "simulate", 0.95), truths, strict=True):
        assert_agree(own, grid)
        slack = 4 * np.array(own.presence[2:]) + 2 * np.array(grid.presence[2:])
        assert (abs(np.subtract(own.presence[:2], grid.presence[:2])) < slack).all()
    assert_finds(scenario, truths[1].costs[1].agent_gain)


@pytest.mark.slow
def test_the_feedback_finds_the_gain_of_an_agent_who_dislikes_risk():
    scenario = LINEAR.set({"agent.risk_aversion": 0.15})
    assert_finds(scenario, plays(scenario, "exact")[1].costs[1].agent_gain)


def assert_finds(scenario, gain):
    options = {"rules": "gradual", "strategies": "patient", "method": "search", "runs": 30_000}
    (row,) = inducement.audit(scenario, **options).rows
    assert row.method == "searched"
    assert 0.9 * gain < row.agent_gain < gain + 4 * row.stderrs["agent_gain"]
