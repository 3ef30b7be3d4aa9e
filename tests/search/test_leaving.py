"""Simulated figures by first type, and agents who leave in any round."""

import numpy as np
import pytest
from scipy.stats import norm

import inducement
from inducement.model.myopic import myopic_agent, pairing_of
from inducement.model.names import AGENT
from inducement.model.tally import discounts_for
from inducement.simulate.simulation import Sampling, simulate
from inducement.solvers.by_type import Measure
from inducement.solvers.choice import evaluate
from inducement.solvers.interface import Accuracy, Job, Match

ROUNDS, OUTSIDE, EMPTY = 5, -0.6, 0.25
DRAWS = np.linspace(-2, 2, 9)[None]


def scenario(base=None, pay="sales", history=0, **agent):
    """Under the piece rate, effort is 1 and the agent expects a cost of −base − 1/2."""
    return inducement.from_formulas(
        horizon=ROUNDS,
        history=history,
        types={"base": base or {"mean": 0, "sd": 1}},
        signals={"sales": {"value": "base + effort", "noise_sd": 1}},
        principal={
            "actions": ["pay"],
            "cost": "pay - 2*sales",
            "outside_cost": f"{EMPTY} + base",
            "contract": {"pay": pay},
            "rules": {"flat": {"kind": "fixed"}},
        },
        agent={"actions": ["effort"], "cost": "effort^2/2 - pay", "outside_cost": OUTSIDE} | agent,
        outcomes={"worked": "effort"},
    )


FICKLE = scenario(
    {"mean": 0, "sd": 1, "drift_sd": 1, "persistence": 0}, history=1, quits="any-round"
)
STAYS = norm.sf(-OUTSIDE - 0.5)
"""The type is drawn afresh in each round, and a myopic agent stays with this chance."""


def simulated(scenario, **sampling):
    job = Job(scenario.game, Accuracy("simulate", Sampling(**sampling)))
    return evaluate(job, [Match(scenario.rules["flat"].build(scenario.game))])[0]


@pytest.mark.parametrize(
    "base",
    [
        {"mean": 0, "sd": 1},
        {"mean": 1, "sd": 0.5, "distribution": "lognormal"},
        {"values": [0, 1, 5], "chances": [0.3, 0.4, 0.3]},
    ],
)
def test_a_burden_by_type_leaves_out_each_runs_luck(base):
    own = scenario(base)
    by_type, burden = simulated(own).by_type, Measure("burden")
    truth = -own.game.types.first_values(DRAWS)[0] - 0.5
    assert by_type.at(burden, DRAWS) == pytest.approx(truth, abs=8 * by_type.uncertainty(burden))
    assert by_type.uncertainty(burden) < 0.015
    assert by_type.misses(burden).std() == pytest.approx(ROUNDS**-0.5, rel=0.05)


def test_figures_by_type_follow_a_jump():
    by_type = simulated(scenario(quits="any-round")).by_type
    far = np.array([[-1.5, -0.7, 0.8, 1.5]])
    assert by_type.at(Measure("remains"), far) == pytest.approx([0, 0, 1, 1], abs=0.05)
    truth = np.minimum(-DRAWS[0] - 0.5, OUTSIDE)
    assert by_type.at(Measure("cost", AGENT), DRAWS) == pytest.approx(truth, abs=0.05)


def test_a_myopic_agent_leaves_for_good_in_the_first_bad_round():
    play = simulated(FICKLE, curves=True)
    present, (costs,), (stderrs,) = STAYS ** np.arange(1, ROUNDS + 1), play.costs, play.stderrs
    quit_share, worked, *uncertainties = play.presence
    assert quit_share == pytest.approx(1 - present[-1], abs=4 * uncertainties[0])
    assert worked == pytest.approx(present.mean(), abs=4 * uncertainties[1])
    base = norm.pdf(-OUTSIDE - 0.5) / STAYS  # The mean among those who stay.
    agent_cost = OUTSIDE + present.mean() * (-base - 0.5 - OUTSIDE)
    assert costs.agent_cost == pytest.approx(agent_cost, abs=4 * stderrs.agent_cost)
    principal_cost = EMPTY + present.mean() * (-2 * base - 1 - EMPTY)
    assert costs.principal_cost == pytest.approx(principal_cost, abs=4 * stderrs.principal_cost)
    assert costs.outcomes[0] == pytest.approx(worked)
    curves = play.trace.curves
    assert curves.present == pytest.approx(present, abs=0.015)
    assert curves.mean[:2, 0] == pytest.approx(base, abs=0.04)
    assert curves.costs.mean(axis=0)[AGENT] == pytest.approx(costs.agent_cost)


def test_a_log_ends_where_the_agent_left_and_nobody_leaves_in_history():
    audit = inducement.audit(FICKLE, strategies="myopic", method="simulate", paths=200)
    log, paths = audit.log(), audit.paths
    lengths = log.groupby("agent")["round"].agg(["max", "size"])
    assert len(lengths) == 200 and (lengths["max"] == lengths["size"]).all()
    assert lengths["size"].min() == 1 and not log.isna().any().any()
    absent = paths[paths.effort.isna()]
    assert len(absent) + len(log) == len(paths) and (absent.agent_cost == OUTSIDE).all()


def test_curves_and_paths_can_be_kept_for_some_types_alone():
    game = scenario().game
    rule = scenario().rules["flat"].build(game)
    pairing = pairing_of(game, rule, myopic_agent(game, rule))
    among = [lambda draws: draws[0] > 1, None, lambda draws: draws[0] > 9]
    sampling = Sampling(curves=True, paths=300)
    simulation = simulate(game, [pairing] * 3, discounts_for(game, []), sampling, among)
    (high, everyone, nobody), (draws,) = simulation.samples, simulation.type_draws
    assert [each.selected_share for each in simulation.samples] == [(draws > 1).mean(), 1, 0]
    assert high.curves.mean[:, 0] == pytest.approx(draws[draws > 1].mean())
    assert high.curves.variance[:, 0] == pytest.approx(draws[draws > 1].var(ddof=1), rel=1e-5)
    assert high.paths[:, 0, 0] == pytest.approx(draws[draws > 1][:300])
    assert (high.tally.sums == everyone.tally.sums).all()
    assert nobody.curves is None and nobody.paths is None
