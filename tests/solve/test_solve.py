"""`solve` against closed forms, the audit, and a brute force that shares none of its code."""

import subprocess
import sys

import numpy as np
import pytest
from games import SHAPES, random_game, row
from pytest import approx
from scipy.optimize import minimize

import inducement
from inducement.report.formulas import formula
from inducement.rules import Fixed
from inducement.strategies import Myopic


def scalar(principal, agent, signal="v", noise=1, mean=1, **settings):
    return inducement.from_formulas(
        horizon=1,
        types={"theta": {"mean": mean, "sd": 1}},
        signals={"y": {"value": signal, "noise_sd": noise}},
        principal={"actions": ["u"], "cost": principal, **settings},
        agent={"actions": ["v"], "cost": agent},
    )


def matrix(table):
    return np.array([list(entries.values()) for entries in table.values()])


def terms(contract):
    return np.array(list(contract.offset.values())), matrix(contract.slope)


def respond(game, offset, slope, theta):
    """The mean of (1, θ, u, v, y) at the minimum of the agent's cost, from its definition."""

    def point(v):
        y = game.quadratic.signal @ np.r_[1, theta, v]
        return np.r_[1, theta, offset + slope @ y, v, y]

    size = len(game.names.agent_actions)
    origin = point(np.zeros(size))
    moves = np.array([point(v) - origin for v in np.eye(size)])
    curvature = moves @ game.quadratic.costs[1] @ moves.T
    return point(np.linalg.solve(curvature, -moves @ game.quadratic.costs[1] @ origin))


def brute_cost(game, offset, slope):
    """The principal's mean cost, by a quadrature that is exact for quadratics."""
    mean, covariance = game.prior
    steps = np.linalg.cholesky(len(mean) * covariance).T
    points = [respond(game, offset, slope, theta) for theta in (*(mean + steps), *(mean - steps))]
    noise = np.zeros((len(points[0]), slope.shape[1]))
    noise[game.positions.principal_actions], noise[game.positions.signals] = (
        slope,
        np.eye(len(slope.T)),
    )
    spread = np.trace(noise.T @ game.quadratic.costs[0] @ noise @ game.noise_covariance)
    return np.mean([x @ game.quadratic.costs[0] @ x for x in points]) + spread


def test_prototype(cli):
    found = cli("solve", "--json", "--type", "theta=2").json
    assert found["first_best"] == approx(12 / 13)
    assert found["known_type_cost"] == approx(12 / 13 + 1 / 3)
    assert found["information_rent"] == approx(5 / 13)
    best = found["best_fixed"]
    assert best["offset"]["u"] == approx(0.2176, abs=5e-5)
    assert best["slope"]["u"]["y"] == approx(0.0581, abs=5e-5)
    assert best["principal_cost"] == approx(1.0888, abs=5e-5)
    assert found["basar"]["slope"]["u"]["y"] == approx(-1 / 3)
    assert found["basar"]["offset"]["u"] == approx(2 / 3)
    assert found["at_type"]["mean_feedback"]["principal_cost"] == approx(1 / 3 + 24 / 13 + 5 / 13)
    assert found["missing"] == {}
    assert "u = 0.2176 + 0.0581*y" in cli("solve").out


@pytest.mark.parametrize("seed", range(3))
def test_best_fixed_contract_is_as_good_as_brute_force(seed):
    game = random_game(seed, SHAPES[seed])
    best = inducement.solve(game).best_fixed
    offset, slope = terms(best)
    assert best.principal_cost == approx(brute_cost(game, offset, slope), rel=1e-10)

    def cost(x):
        return brute_cost(game, x[: len(offset)], x[len(offset) :].reshape(slope.shape))

    start = np.random.default_rng(seed).normal(size=offset.size + slope.size)
    assert best.principal_cost <= minimize(cost, start).fun + 1e-10


def test_best_fixed_contract_is_in_the_deeper_of_two_valleys():
    game = scalar("(v + theta/4)^2 + 0.001*u^2", "(theta - u - v)^2 + v^2", noise=0.1, mean=0).game
    slopes = np.linspace(-12, 12, 481)
    costs = np.array([brute_cost(game, np.zeros(1), np.array([[q]])) for q in slopes])
    assert ((costs[1:-1] < costs[:-2]) & (costs[1:-1] < costs[2:])).sum() >= 2
    best = inducement.solve(game).best_fixed
    assert best.principal_cost <= costs.min()
    assert best.slope["u"]["y"] == approx(slopes[costs.argmin()], abs=0.05)


@pytest.mark.parametrize(("seed", "scheme"), [(0, False), (1, True), (3, True)])
def test_costs_are_the_audits_at_one_round(seed, scheme):
    game = random_game(seed, SHAPES[1], scheme=scheme)
    solution = inducement.solve(game)
    audit = inducement.audit(game.with_horizon(1), rules=[Fixed()], strategies=[Myopic()])
    fixed = row(audit, "fixed", "myopic")
    assert solution.first_best == approx(audit.first_best)
    assert solution.known_type_cost == approx(audit.known_type_cost)
    assert solution.information_rent == approx(fixed["regret"])
    assert solution.mean_feedback.agent_cost == approx(fixed["agent_cost"])
    assert solution.best_fixed.principal_cost <= fixed["principal_cost"]


@pytest.mark.parametrize("seed", [0, 3])
def test_basars_contract_leads_the_type_to_the_team_optimum(seed):
    game = random_game(seed, SHAPES[seed])
    solution = inducement.solve(game, given_type={game.names.types[0]: 2.5})
    theta = np.array(list(solution.type.values()))
    assert theta[0] == 2.5
    reached = respond(game, *terms(solution.basar), theta)

    def team_cost(actions):
        v = actions[len(game.names.principal_actions) :]
        x = np.r_[1, theta, actions, game.quadratic.signal @ np.r_[1, theta, v]]
        return x @ game.quadratic.costs[0] @ x

    actions = reached[game.positions.types.stop : game.positions.signals.start]
    assert actions == approx(minimize(team_cost, 0 * actions).x, abs=1e-4)


def test_basars_slope_can_depend_on_the_type():
    # The team plays u = 0 and v = θ, where the agent's marginal cost is θ − slope.
    scenario = scalar("(v - theta)^2 + u^2", "v^2/2 - u")
    for theta in (2, -3):
        found = inducement.solve(scenario, given_type={"theta": theta}).to_dict()["basar"]
        assert found["slope"]["u"]["y"] == approx(theta)
        assert not found["one_slope_for_every_type"]


def test_what_exists_is_given_at_beta_zero(cli):
    found = cli("solve", "--json", "--set", "beta=0").json
    assert found["first_best"] == 0
    assert found["known_type_cost"] is found["information_rent"] is found["basar"] is None
    assert "no ideal slope" in found["missing"]["mean_feedback"]
    assert "indifferent" in found["missing"]["basar"]
    best = found["best_fixed"]
    game, slope = inducement.load(beta=0).game, matrix(best["slope"])
    assert best["principal_cost"] == approx(brute_cost(game, best["offset"]["u"], slope))


def test_a_cost_linear_in_money_has_only_its_stated_contract():
    solution = inducement.solve("shared-savings")
    assert solution.first_best is solution.best_fixed is solution.basar is None
    assert solution.mean_feedback.response == {"saving": "300"}
    assert solution.known_type_cost == approx(10_500 + 3 * 110 - 300 + 150)
    assert solution.information_rent == 0
    assert "without limit" in solution.missing["best_fixed"]
    assert solution.table["principal_cost"].isna().tolist() == [True, False, False, True]


@pytest.mark.parametrize(
    ("scenario", "part", "reason"),
    [
        (scalar("v^2 + u^2", "(v - theta)^2 - u", signal="theta"), "basar", "no signal shows"),
        (scalar("(v - theta)^2 + u^2", "-v^2 - u"), "basar", "one minimum"),
        (scalar("(v - theta)^2 + u^2", "-v^2 - u"), "best_fixed", "no single minimum"),
        (scalar("(v - 1)^2", "(v - theta)^2 + u^2", slope=1), "best_fixed", "keeps falling"),
    ],
)
def test_what_is_missing_has_a_reason(scenario, part, reason):
    solution = inducement.solve(scenario)
    assert getattr(solution, part) is None
    assert reason in solution.missing[part]
    assert solution.missing[part] in " ".join(solution.report().findings)


def test_of_tied_team_optima_the_agents_favourite_is_shown():
    solution = inducement.solve("demand-response")
    assert solution.team_optimum.actions["event_use"] == approx({"1": -8, "need": 1})
    assert solution.basar.slope == {"baseline": {"meter": 0}}


def test_the_rent_keeps_its_digits_at_a_far_mean_and_is_zero_where_it_should_be():
    far = inducement.solve(inducement.load("prototype", {"types.theta.mean": 1e7}))
    assert far.information_rent == approx(5 / 13, rel=1e-12)
    assert inducement.solve(inducement.load(beta="sqrt(3)-1")).information_rent == 0


def test_the_search_copes_with_a_far_mean_and_little_noise():
    scenario = inducement.load("prototype", {"types.theta.mean": 1e5, "signals.y.noise_sd": 1e-5})
    assert inducement.solve(scenario).best_fixed.slope["u"]["y"] == approx(-1 / 3)


def test_a_printed_contract_can_be_pasted_into_a_scenario():
    best = inducement.solve("career-concerns").best_fixed
    document = inducement.load("career-concerns").document
    document["principal"] = {**document["principal"], "contract": best.contract}
    del document["principal"]["slope"]
    pasted = inducement.solve(inducement.from_formulas(**document)).mean_feedback
    assert pasted.principal_cost == approx(best.principal_cost, rel=1e-6)


def test_a_bare_game_needs_no_earlier_import_of_the_rules():
    program = "import inducement; inducement.solve(inducement.load().game)"
    subprocess.run([sys.executable, "-c", program], check=True)


def test_formulas():
    assert formula({"1": 0.0, "a": -1.0, "b": 12345.6, "c": -2e-7}) == "-a + 12346*b - 2e-07*c"
    assert formula({"1": 1.0, "y": 0.0}) == "1"
    assert formula({"1": 0.0}) == "0"


def test_out_and_bad_input(cli, tmp_path):
    assert cli("solve", "--out", "out").status == 0
    names = {path.name for path in (tmp_path / "out").iterdir()}
    assert {"summary.csv", "contracts.csv", "costs.png", "by-type.pdf", "report.html"} <= names
    ran = cli("solve", "--type", "teta=2")
    assert ran.status == 2
    assert "Did you mean 'theta'?" in ran.err


def test_a_given_slope_keeps_a_best_contract_when_free_slopes_have_none():
    solution = inducement.solve(scalar("(v - 1)^2", "(v - theta)^2 + u^2", slope=1))
    assert solution.best_fixed is None
    assert "mean feedback is the best fixed" in " ".join(solution.report().findings)
