"""Each rule against something independent: known figures, its own simulation, or plain NumPy."""

import numpy as np
import pytest
from games import random_game, row

import inducement
from inducement import InputError, audit, load
from inducement.rules import (
    UCB,
    Bayes,
    CostFeedback,
    Exp3,
    HighXOfY,
    Lagged,
    RandomCommit,
    Thompson,
    Window,
)
from inducement.strategies import ForwardLooking, Myopic


def regret_by_round(result, rule):
    return result.curves.query(f"rule == '{rule}'").regret.to_numpy()


def test_random_commitment_matches_known_figures():
    agents = {str(d): ForwardLooking(discount=d) for d in (0, 0.99, 1)}
    result = audit(rules=[RandomCommit(hazard=1 / 64)], strategies=agents)
    costs = [each.principal_cost for each in result.rows]
    assert costs == pytest.approx([1.341377, 1.452257, 3.149235], abs=1e-6)


@pytest.mark.slow
def test_exact_rules_agree_with_their_simulation():
    line_up = {
        "rules": [RandomCommit(hazard=0.2), Thompson(), Lagged(every=3)],
        "strategies": ["patient"],
    }
    exact = audit(load(horizon=20), **line_up)
    sampled = audit(load(horizon=20), method="simulate", runs=20_000, **line_up)
    for truth, estimate in zip(exact.rows, sampled.rows, strict=True):
        for name, value in truth.values.items():
            assert abs(estimate.values[name] - value) < 4 * estimate.stderrs[name]


def test_lagged_publishes_what_bayes_did_a_period_earlier():
    rules = {"bayes": Bayes(), "lagged": Lagged(every=3)}
    curves = audit(load(horizon=12), rules=rules, strategies="myopic").curves
    bayes, lagged = (curves[curves.rule == name].theta_estimate_sd.to_numpy() for name in rules)
    assert lagged == pytest.approx(bayes[[0] * 6 + [3] * 3 + [6] * 3])


@pytest.fixture(scope="module")
def long_run():
    rules = {
        "ucb": UCB(grid={"theta": [-1, 0, 1, 2, 3]}),
        "exp3": Exp3(grid={"theta": [-1, 0, 1, 2, 3]}),
        "cost": CostFeedback(),
    }
    settings = {"given_type": {"theta": 2.2}, "runs": 64, "curves": True}
    return audit(load(horizon=20_000), rules=rules, strategies="myopic", **settings)


@pytest.mark.parametrize(("name", "slack"), [("ucb", 0.01), ("exp3", 0.06)])
def test_bandits_approach_their_best_arm(long_run, name, slack):
    at_two = load(horizon=1).set({"types.theta.mean": 2})
    best = audit(at_two, rules="fixed", strategies="myopic", given_type={"theta": 2.2})
    excess = regret_by_round(long_run, name) - best.rows[0].values["regret"]
    assert abs(excess[10_000:].mean()) < slack < excess[:200].mean()


def test_cost_feedback_stops_adding_regret(long_run):
    regret = regret_by_round(long_run, "cost")
    assert abs(regret[100:].sum()) < 0.05 * regret.sum()


def estimates(scenario, rule):
    paths = audit(scenario, rules=[rule], strategies="myopic", runs=64, paths=8).paths
    return paths.theta_estimate.to_numpy()


@pytest.mark.parametrize("rule", [UCB(), Exp3(), CostFeedback()], ids=repr)
def test_units_of_cost_do_not_matter(rule):
    scenario = load(horizon=100)
    rescaled = scenario.set({"principal.cost": "1e6*((theta-u-v)^2 + 2*u^2 + beta*v^2) - 3e7"})
    assert estimates(rescaled, rule) == pytest.approx(estimates(scenario, rule), abs=1e-6)


@pytest.mark.slow
def test_cost_feedback_with_a_useless_cost_is_bayes_and_otherwise_better():
    game = random_game(1, horizon=30, trend=np.array([0.1, -0.2]), history=2)
    rules = {"bayes": Bayes(), "deaf": CostFeedback(cost_noise_sd=1e9), "keen": CostFeedback()}
    result = audit(game, rules=rules, strategies=[Myopic()], method="simulate", runs=512)
    bayes, deaf, keen = (each.values["regret"] for each in result.rows)
    assert deaf == pytest.approx(bayes, rel=1e-6)
    assert keen < bayes


@pytest.mark.parametrize(("x", "y"), [(2, 4), (5, 40)])
def test_high_x_of_y_against_numpy_with_a_trend_and_history(x, y):
    rule = HighXOfY(x=x, y=y, of={"need": "spend"})
    paths = audit("shared-savings", rules=[rule], strategies="myopic", runs=64, paths=1).paths
    path = 10_500 + 110 * np.arange(len(paths))
    readings = np.r_[np.zeros(y), paths.spend - path]
    expected = [np.sort(readings[t : t + y])[-x:].mean() for t in range(len(paths))]
    assert paths.need_estimate.to_numpy() == pytest.approx(path + expected)


def test_high_y_of_y_is_a_window():
    rules = {"high": HighXOfY(x=3, y=3), "window": Window(size=3)}
    result = audit(load(horizon=20), rules=rules, strategies="myopic", method="simulate", runs=64)
    assert result.rows[0].values == pytest.approx(result.rows[1].values)


def test_a_table_mixes_engines_and_keeps_paths_where_it_samples():
    rules = {"bayes": Bayes(), "ucb": UCB()}
    result = audit(load(horizon=100), rules=rules, strategies="myopic", runs=64, paths=8)
    assert [each.method for each in result.rows] == ["exact", "simulated"]
    assert row(result, "ucb", "myopic")["regret_stderr"] > 0
    assert set(result.paths.rule) == {"ucb"}
    with pytest.raises(inducement.NoSolutionError, match="'ucb' has no exact answer"):
        audit(rules=rules, method="exact")


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: HighXOfY(x=5, y=3), "at most y"),
        (lambda: UCB(arms=1), "at least 2"),
        (lambda: UCB(arms=4, grid={"theta": [0, 1]}), "Remove `arms` or `grid`"),
        (lambda: audit(rules=[Exp3(grid={"thta": [0, 1]})]), "Did you mean 'theta'"),
        (lambda: CostFeedback(cost_noise_sd=0), "at least"),
    ],
)
def test_bad_settings_are_refused(make, message):
    with pytest.raises(InputError, match=message):
        make()
