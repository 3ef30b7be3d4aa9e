"""`solve` under an outside cost and risk, against textbook results and brute force."""

import json

import jax
import numpy as np
import pytest
from pytest import approx
from scipy.optimize import brentq, minimize, minimize_scalar
from scipy.stats import chi2, norm

import inducement
from inducement.model.quadratic.slopes import slope_cost

MORAL_HAZARD = """
horizon = 1
[signals]
output = { value = "effort", noise_sd = 1 }
[principal]
actions = ["wage"]
cost = "wage - output"
[agent]
actions = ["effort"]
cost = "effort^2/2 - wage"
outside_cost = 0
"""


def job(output="effort", noise=1, cost="effort^2/2 - wage", types=None, principal=None, **agent):
    return inducement.from_formulas(
        horizon=1,
        types={name: {"mean": m, "sd": sd} for name, (m, sd) in (types or {}).items()},
        signals={"output": {"value": output, "noise_sd": noise}},
        principal={"actions": ["wage"], "cost": "wage - output"} | (principal or {}),
        agent={"actions": ["effort"], "cost": cost, "outside_cost": 0} | agent,
    )


def talented(sd, **settings):
    return job("talent + effort", types={"talent": (2, sd)}, **settings)


def terms(contract):
    return contract.offset["wage"], contract.slope["wage"]["output"]


def text(solution):
    return " ".join([*solution.report().findings, *solution.report().notes])


@pytest.mark.parametrize("types", ["", "[types]\ndummy = { mean = 0, sd = 0 }"])
def test_a_neutral_agent_buys_the_firm(cli, tmp_path, types):
    (tmp_path / "job.toml").write_text(MORAL_HAZARD + types)
    found = cli("solve", "job.toml", "--json").json
    for part in (found, found["best_fixed"], found["known_type"], found["basar"]):
        assert part["slope"]["wage"]["output"] == approx(1, rel=1e-12)
        assert part["principal_cost"] == approx(-0.5, rel=1e-12)
    assert found["first_best"] == found["known_type_cost"] == approx(-0.5)
    assert found["best_fixed"]["contract"] == {"wage": "-0.5 + output"}
    assert found["best_fixed"]["quit_share"] == 0
    assert found["missing"] == {}
    assert cli("solve", "job.toml", "--out", "out").status == 0
    assert "`inducement solve`" in cli("audit", "job.toml").err


@pytest.mark.parametrize(
    ("aversion", "c", "sd", "outside"),
    [(2, 1, 1, 0), (0.3, 4, 2.5, -7), (1e-4, 0.002, 900, -30_000), (1e-12, 1, 1, 0), (50, 3, 0, 1)],
)
def test_holmstrom_milgrom_1987(aversion, c, sd, outside):
    cost = f"{c}*effort^2/2 - wage"
    solution = inducement.solve(
        job("effort", sd, cost, risk_aversion=aversion, outside_cost=outside)
    )
    slope = 1 / (1 + aversion * c * sd**2)
    assert solution.slope["wage"]["output"] == approx(slope, rel=1e-9)
    assert solution.principal_cost == approx(-slope / (2 * c) - outside, rel=1e-9)
    assert solution.first_best == approx(-1 / (2 * c) - outside)
    premium = aversion * (slope * sd) ** 2 / 2
    assert solution.best_fixed.risk_premium == approx(premium, rel=1e-8, abs=1e-15)
    assert "risk premium" in text(solution)


@pytest.mark.parametrize(("seed", "tasks", "aversion"), [(0, 2, 1.0), (1, 3, 0.4), (2, 4, 5.0)])
def test_holmstrom_milgrom_1991(seed, tasks, aversion):
    random = np.random.default_rng(seed)
    values = random.uniform(0.5, 2, tasks)
    costs, noise = (x @ x.T + 0.1 * np.eye(tasks) for x in random.normal(size=(2, tasks, tasks)))
    principal, agent = np.zeros((2, 2 + 2 * tasks, 2 + 2 * tasks))
    principal[0, 1], agent[0, 1], principal[0, 2 : 2 + tasks] = 1, -1, -values
    agent[2 : 2 + tasks, 2 : 2 + tasks] = costs / 2
    game = inducement.from_matrices(
        horizon=1,
        signal_by_action=np.eye(tasks),
        noise_covariance=noise,
        principal_cost=principal,
        agent_cost=agent,
        outside_cost=0,
        risk_aversion=aversion,
    )
    solution = inducement.solve(game)
    slopes = np.linalg.solve(np.eye(tasks) + aversion * costs @ noise, values)
    assert list(solution.slope["u"].values()) == approx(slopes, rel=1e-7)
    assert solution.principal_cost == approx(-values @ np.linalg.solve(costs, slopes) / 2)


def test_a_given_slope_gets_the_pay_that_the_agent_accepts():
    solution = inducement.solve(job(principal={"slope": 0.3}, risk_aversion=2))
    assert terms(solution.mean_feedback) == approx((0.3**2 / 2, 0.3))
    assert solution.best_fixed.slope["wage"]["output"] == approx(1 / 3)


@pytest.mark.parametrize(("keep", "sd"), [(None, 0.2), (0.6, 0.5), (0.3, 0.5), (0.95, 1)])
def test_a_share_is_kept(keep, sd):
    """The marginal type lies z sd below the mean, which costs the principal slope·z·sd."""
    best = inducement.solve(talented(sd, risk_aversion=1), keep=keep).best_fixed
    slope = max(1 - norm.ppf(keep or 0.95) * sd, 0) / 2
    assert terms(best)[1] == approx(slope, abs=1e-5)
    assert best.principal_cost == approx(-2 - slope**2, rel=1e-9)
    assert best.staying_share() == approx((keep or 0.95) if slope else 1)


def test_agents_who_sign_first_are_held_to_their_average(cli, tmp_path):
    talented(1, risk_aversion=1).save(tmp_path / "job.toml")
    found = cli("solve", "job.toml", "--keep", "average", "--json").json
    assert found["slope"]["wage"]["output"] == approx(0.5)
    assert found["best_fixed"]["burden"] == approx(0, abs=1e-12)
    assert found["best_fixed"]["quit_share"] == approx(0.5)


def test_two_types_whose_burden_is_a_chi_square():
    types, cost = {"a": (0, 1), "b": (0, 1)}, "effort^2/2 - wage + a^2 + b^2"
    best = inducement.solve(job(cost=cost, types=types), keep=0.9).best_fixed
    assert terms(best)[1] == approx(1, abs=1e-4)
    assert best.principal_cost == approx(chi2.ppf(0.9, 2) - 0.5, rel=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize(("worth", "keep"), [(1.0, None), (1.1, 0.6), (0.8, None)])
def test_those_who_stay_out_are_priced(worth, keep):
    """At a worth of 0.8, the best slope is as near zero as may be, and serves only to sort."""
    scenario = talented(1, risk_aversion=1, principal={"outside_cost": f"-{worth}*talent"})
    best = inducement.solve(scenario, keep=keep).best_fixed
    # The best `stay` share stay if the slope is positive, and the worst if it is negative. At this
    # risk aversion, the premium equals the agent's surplus from effort.
    slope, stay = np.meshgrid(
        np.linspace(-1, 1, 1000) ** 3, np.linspace(keep or 1e-9, 1 - 1e-9, 1000)
    )
    z = np.sign(slope) * norm.ppf(stay)
    talent = 2 * stay + np.sign(slope) * norm.pdf(z)
    staying = (slope**2 - slope - slope * (2 - z)) * stay + (slope - 1) * talent
    assert best.principal_cost == approx((staying - worth * (2 - talent)).min(), abs=1e-5)
    assert best.staying_share() >= (keep or 0) - 1e-9
    pasted = inducement.solve(scenario.set({"principal.contract": best.contract}), keep=0)
    assert pasted.principal_cost == approx(best.principal_cost, abs=1e-3)


def test_the_principal_may_do_better_without_the_agent():
    solution = inducement.solve(job(principal={"outside_cost": -0.6}))
    assert solution.best_fixed is None
    assert "doing without the agent" in solution.missing["best_fixed"]
    assert inducement.solve(job(principal={"outside_cost": -0.4})).principal_cost == approx(-0.5)


def test_an_outside_cost_that_does_not_bind_changes_nothing():
    free = inducement.solve("prototype").to_dict()
    found = inducement.solve(inducement.load("prototype", {"agent.outside_cost": 50})).to_dict()
    assert not found["best_fixed"]["binds"]
    for key in ("slope", "first_best", "known_type_cost", "information_rent"):
        assert found[key] == free[key]
    assert found["best_fixed"]["offset"] == free["best_fixed"]["offset"]


_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(40)
_WEIGHTS = _WEIGHTS / _WEIGHTS.sum()


def prototype_play(offset, slope, theta, aversion):
    """The principal's cost and the agent's burden in the paper's game, by quadrature."""

    def costs(v):
        u = offset + slope * (v + _NODES)
        gap = (theta - u - v) ** 2
        burden = np.log(_WEIGHTS @ np.exp(aversion * (gap + v**2))) / aversion
        return _WEIGHTS @ (gap + 2 * u**2 + 1.5 * v**2), burden

    low, middle, high = (costs(v)[1] for v in (-1, 0, 1))
    return np.array(costs((low - high) / (2 * (low + high - 2 * middle))))


def over_types(offset, slope, aversion):
    return np.mean([prototype_play(offset, slope, x, aversion) for x in (0, 2)], axis=0)


def risky_prototype(aversion, **more):
    return inducement.load("prototype", {"agent.risk_aversion": aversion, "horizon": 1} | more)


def test_a_binding_mean_burden_in_the_papers_game():
    best = inducement.solve(risky_prototype(0.4, **{"agent.outside_cost": 0.6}), keep="average")
    slack = {"type": "ineq", "fun": lambda x: 0.6 - over_types(*x, 0.4)[1]}
    brute = minimize(lambda x: over_types(*x, 0.4)[0], [0.5, 0.1], constraints=slack, tol=1e-13)
    found = best.best_fixed
    assert best.to_dict()["best_fixed"]["binds"]
    assert (found.offset["u"], found.slope["u"]["y"]) == approx(brute.x, abs=1e-5)
    assert found.principal_cost == approx(brute.fun)


def test_a_binding_share_in_the_papers_game():
    def cost(slope):
        def share(offset):
            burdens = [prototype_play(offset, slope, x, 0.4)[1] - 1.2 for x in (-1, 0, 1)]
            roots = np.sort(np.roots(np.polyfit((-1, 0, 1), burdens, 2)))
            return np.diff(norm.cdf(roots - 1))[0]

        free = minimize_scalar(lambda offset: over_types(offset, slope, 0.4)[0])
        offset = free.x if share(free.x) >= 0.85 else brentq(lambda a: share(a) - 0.85, free.x, 1)
        return over_types(offset, slope, 0.4)[0]

    best = inducement.solve(risky_prototype(0.4, **{"agent.outside_cost": 1.2}), keep=0.85)
    brute = minimize_scalar(cost, bounds=(-0.05, 0.4))
    assert best.best_fixed.principal_cost == approx(brute.fun)
    assert best.best_fixed.staying_share() == approx(0.85)


@pytest.mark.parametrize("informed", [True, False])
def test_the_tuned_slopes_gradient_under_risk(informed):
    game = risky_prototype(0.7, **{"principal.slope": "tuned"}).game.quadratic

    def brute(slope):
        def least(types):
            def cost(offset):
                return np.mean([prototype_play(offset, slope, x, 0.7)[0] for x in types])

            return minimize_scalar(cost).fun

        return (least([0]) + least([2])) / 2 if informed else least([0, 2])

    cost, gradient, _ = slope_cost(game, np.array([[0.4]]), informed)
    assert cost == approx(brute(0.4))
    assert gradient[0, 0] == approx((brute(0.4001) - brute(0.3999)) / 0.0002, rel=1e-5)


def test_the_ideal_slope_ignores_risk_and_the_tuned_one_has_a_derivative_in_it():
    assert inducement.solve(risky_prototype(2)).slope["u"]["y"] == approx(-1 / 3)

    def tuned(aversion):
        game = risky_prototype(aversion, **{"principal.slope": "tuned"}).game
        return game.quadratic.family.slope[0, 0]

    with jax.enable_x64():
        derivative = float(jax.jit(jax.grad(tuned))(0.7))
    assert derivative == approx((tuned(0.7001) - tuned(0.6999)) / 0.0002, rel=1e-4)


def test_a_stated_contract_is_evaluated_with_who_stays():
    stated = {"contract": {"wage": "0.5*output - 0.9"}}
    solution = inducement.solve(talented(1, risk_aversion=1, principal=stated))
    assert solution.to_dict()["mean_feedback"]["quit_share"] == approx(norm.cdf(-0.2))
    assert solution.principal_cost == approx(0.5 * 2.5 - 0.9 - 2.5)
    assert "58% take part" in text(solution)


@pytest.mark.parametrize("types", [{}, {"talent": (2, 0.2)}])
def test_a_pasted_contract_loses_nobody_to_rounding(types):
    settings = {"output": "effort" + " + talent" * len(types), "types": types, "risk_aversion": 0.7}
    best = inducement.solve(job(**settings)).best_fixed
    pasted = inducement.solve(job(principal={"contract": best.contract}, **settings)).mean_feedback
    assert pasted.staying_share() >= best.staying_share()
    assert pasted.principal_cost == approx(best.principal_cost, abs=1e-3)


@pytest.mark.parametrize(
    ("scenario", "keep", "reason"),
    [
        (risky_prototype(0, **{"agent.outside_cost": -1}), "average", "above agent.outside_cost"),
        (
            job(cost="(effort - wage)^2 + 1 + a^2", types={"a": (0, 1)}, outside_cost=2),
            None,
            "68.2%",
        ),
        (job(cost="effort^2/2 - wage + output^2", risk_aversion=1), None, "is infinite"),
        (job(cost="(effort - 1)^2", outside_cost=5), None, "without limit"),
    ],
)
def test_an_impossible_demand_has_a_reason(scenario, keep, reason):
    solution = inducement.solve(scenario, keep=keep)
    assert solution.best_fixed is None
    assert reason in solution.missing["best_fixed"]
    assert reason in text(solution)
    json.loads(solution.to_json())


@pytest.mark.parametrize(
    ("scenario", "keep", "message"),
    [
        (job(), 95, "from 0 to 1"),
        (job(), "most", "from 0 to 1"),
        (job(), float("nan"), "from 0 to 1"),
        (talented(1), 1, "no worst case"),
        ("prototype", 0.9, "agent.outside_cost"),
    ],
)
def test_a_bad_keep_is_refused(scenario, keep, message):
    with pytest.raises(inducement.InputError, match=message):
        inducement.solve(scenario, keep=keep)
