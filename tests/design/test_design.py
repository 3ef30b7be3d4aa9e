import sys

import numpy as np
import pytest
from games import random_game
from scipy.optimize import minimize
from threadpoolctl import threadpool_info

import inducement
from inducement import NoSolutionError, design, expected_costs
from inducement.designing.linear.descent import descend
from inducement.designing.linear.explanation import response_to_past
from inducement.numerics.machine import one_blas_thread
from inducement.rules import Periodic, Smoothing, Window
from inducement.rules.tabulated import tabulate
from inducement.strategies import ForwardLooking, Myopic

PATIENT, LINEAR = ForwardLooking(discount=1), {"plan": False, "stress": False}
QUICK = {"tune": False, "floors": False, **LINEAR}


def short(**changes):
    return inducement.load("prototype", {"horizon": 12, **changes})


@pytest.fixture(scope="module")
def patient():
    return design("prototype", "patient", tune=False, **LINEAR)


@pytest.mark.slow
def test_the_prototypes_designs_and_floors(patient):
    assert patient.converged
    assert patient.linear_floor == pytest.approx(1.0300, abs=1e-4)
    assert patient.floor == pytest.approx(0.9887, abs=1e-4)
    assert patient.linear_floor < patient.principal_cost <= 1.0330
    assert design("prototype", "impatient", **QUICK).principal_cost <= 0.9650
    myopic = design("prototype", "myopic", tune=False, **LINEAR)
    assert 0.9507 < myopic.principal_cost <= 0.9545
    assert myopic.floor is None and myopic.linear_floor is None


def test_a_search_along_a_narrow_valley_converges():
    curvatures = np.geomspace(1, 1e5, 120)

    def valley(point):
        return curvatures @ point**2 / 2, curvatures * point

    with one_blas_thread():
        end = descend(valley, np.ones(120), 1000, lambda value: 1e-9, lambda: None)
    assert end.converged and valley(end.point)[0] < 1e-8


def test_a_search_backs_away_from_where_the_cost_is_infinite():
    def barrier(point):
        if (point <= 0).any():
            return np.inf, 0 * point
        return (1e3 * point - np.log(point)).sum(), 1e3 - 1 / point

    end = descend(barrier, np.array([0.01, 0.3]), 500, lambda value: 1e-9, lambda: None)
    assert end.converged and end.point == pytest.approx([1e-3, 1e-3], rel=1e-6)


@pytest.mark.slow
def test_a_search_shows_progress_and_keeps_to_one_blas_thread(monkeypatch):
    monkeypatch.setattr("inducement.report.design.progress._SECONDS_BETWEEN_STEPS", 0)
    threads = {}

    def note(line):
        pools = [pool for pool in threadpool_info() if "numpy" in pool["filepath"]]
        threads[line.split()[0]] = {pool["num_threads"] for pool in pools}

    design(short(), "patient", progress=note, **QUICK)
    assert threads["step"] <= {1}


def test_no_type_prefers_anothers_entry_of_the_menu(patient):
    menu = patient.menu
    theta, work = menu.theta.to_numpy(), (menu.u_mean + menu.v_mean).to_numpy()
    own = menu.agent_cost.to_numpy()
    posing = own + theta[:, None] ** 2 - theta**2 - 2 * (theta[:, None] - theta) * work
    assert (posing >= own[:, None] - 1e-6).all()


def test_without_cvxpy_the_result_says_how_to_get_the_floors(monkeypatch):
    monkeypatch.setitem(sys.modules, "cvxpy", None)
    found = design(short(), "patient", tune=False, **LINEAR).to_dict()
    assert found["floor"] is None and any(".[floor]" in note for note in found["notes"])


def test_two_rounds_match_a_search_over_every_linear_rule():
    def cost(rule):
        # Each quantity is a vector of loadings on (1, θ − 1, w1, w2).
        one, shock, first_noise, second_noise = np.eye(4)
        theta, (a1, q1, a2, q2, carry) = one + shock, rule
        kept = 1 / (1 + (1 + q2) ** 2)  # The agent's second cost is kept·(θ − offset)².
        pull = (1 + q1) * (theta - a1 * one) + kept * carry * (theta - a2 * one)
        v1 = pull / ((1 + q1) ** 2 + 1 + kept * carry**2)
        offset = a2 * one + carry * (v1 + first_noise)
        v2 = (1 + q2) * kept * (theta - offset)
        plays = [(a1 * one + q1 * (v1 + first_noise), v1), (offset + q2 * (v2 + second_noise), v2)]
        return sum(((theta - u - v) ** 2 + 2 * u**2 + 1.5 * v**2).sum() for u, v in plays) / 2

    found = design(short(horizon=2), "patient", **QUICK)
    assert found.principal_cost == pytest.approx(minimize(cost, np.zeros(5)).fun, rel=1e-7)


@pytest.mark.slow
def test_a_mix_and_the_worst_case_each_win_on_their_own_measure():
    names, shares = ["myopic", "patient"], {"myopic": 7, "patient": 3}
    results = [design(short(), against, **QUICK) for against in (shares, *names)]
    results.append(design(short(), names, worst_case=True, **QUICK))
    costs = np.array([[r.principal_cost for r in d.rows if r.strategy in names] for d in results])
    assert (costs @ [0.7, 0.3]).argmin() == 0
    assert results[0].principal_cost == pytest.approx(costs[0] @ [0.7, 0.3])
    assert results[-1].principal_cost == pytest.approx(costs[-1].max(), rel=1e-14)
    assert costs[-1].max() <= costs.max(axis=1).min() + 1e-5


def test_units_do_not_matter():
    changes = {
        "types.theta.mean": 1e3,
        "types.theta.sd": 1e3,
        "signals.y.value": "v * 1e4",
        "signals.y.noise_sd": 1e2,
        "principal.cost": "1e6 * ((theta/1e3 - u/1e5 - 100*v)^2 + 2*(u/1e5)^2 + beta*(100*v)^2)",
        "agent.cost": "1e-3 * ((theta/1e3 - u/1e5 - 100*v)^2 + (100*v)^2)",
    }
    plain, scaled = (
        design(s, "patient", tune=False, **LINEAR) for s in (short(), short(**changes))
    )
    for name in ("principal_cost", "floor", "linear_floor"):
        assert getattr(scaled, name) / 1e6 == pytest.approx(getattr(plain, name), rel=1e-5)


@pytest.mark.slow
def test_a_binding_outside_cost_is_met_and_raises_the_floors():
    free = design(short(), "patient", tune=False, **LINEAR)
    outside = free.agent_cost - 0.1
    scenario = short(**{"agent.outside_cost": outside})
    bound = design(scenario, "patient", keep="average", tune=False, **LINEAR)
    assert outside - 1e-4 < bound.agent_cost <= outside
    assert free.linear_floor < bound.linear_floor < bound.principal_cost
    # Where a share must stay, the rest may bear anything, so the mean burden has no limit.
    most = design(scenario, "patient", keep=0.6, tune=False, **LINEAR)
    assert most.linear_floor == pytest.approx(free.linear_floor)
    assert most.designed.score.quit_share <= 0.4
    with pytest.raises(NoSolutionError, match=r"keep 95% of agents|hold the agent"):
        design(short(**{"agent.outside_cost": -1}), "patient", max_steps=200, **QUICK)


@pytest.mark.slow
def test_a_design_is_never_worse_than_a_rule_with_another_memory():
    game = short(**{"principal.slope": -0.3, "types.theta.drift_sd": 2}).game
    known = design(game, "patient", rules="bayes", **QUICK)
    again = design(game, "patient", rules=[known.rule], max_steps=1, **QUICK)
    assert again.principal_cost <= known.principal_cost + 1e-12


def test_a_search_that_is_cut_short_says_so():
    found = design(short(), "patient", max_steps=2, **QUICK)
    assert not found.converged and "did not converge" in repr(found)


@pytest.mark.slow
def test_a_vector_game_with_drift_and_history():
    game = random_game(5, (2, 1, 1, 1), scheme=True)
    found = design(game, "patient", rules=["fixed", "bayes"], **QUICK)
    assert found.principal_cost < min(rival.score.principal_cost for rival in found.rivals)
    assert (found.rule.table.matrices["slope"] == game.quadratic.stated_slope).all()


def test_tuning_matches_brute_force():
    scenario = short()
    tuned = {t.name: t for t in design(scenario, "patient", floors=False, **LINEAR).tuned}

    def cost(rule):
        return float(expected_costs(scenario.game, rule, PATIENT).principal_cost)

    assert tuned["periodic"].value == min(range(1, 13), key=lambda k: cost(Periodic(every=k)))
    rates = [cost(Smoothing(rate=rate)) for rate in np.linspace(0, 1, 101)]
    assert min(rates) - 1e-3 < tuned["smoothing"].score.principal_cost <= min(rates)
    assert tuned["window"].score.principal_cost == pytest.approx(cost(tuned["window"].rule))


def test_the_response_to_past_signals_of_a_raw_window():
    game = short().game
    table = tabulate(Window(weights=(0.25, 0.75), of={"theta": "y"}).build(game))
    expected = game.quadratic.family.offset[0, 1] * np.array([0, 0, 0.25, 0.75])
    assert response_to_past(table, 4)[:, 0, 0] == pytest.approx(expected)


def test_the_published_estimate_is_unbiased_for_the_agent_designed_for():
    found = design(short(), "myopic", **QUICK)
    curves = inducement.audit(short(), rules=found.rule, strategies=Myopic()).curves
    assert curves["theta_estimate_mean"].to_numpy() == pytest.approx(1)


def test_a_saved_design_audits_to_the_cost_that_was_claimed(cli, tmp_path):
    saving = ("--save", "rules/best.json", "--out", "out", "--json")
    claimed = cli("design", "--set", "horizon=12", "--against", "patient", *saving).json
    assert {"menu.png", "response.png", "menu.csv"} <= {p.name for p in tmp_path.glob("out/*")}
    scenario = short(**{"principal.rules": {"best": {"kind": "saved", "path": "format"}}})
    text = scenario.to_toml().replace('"format"', '"best.json"')
    (tmp_path / "rules/scenario.toml").write_text(text)
    audit = ("audit", "rules/scenario.toml", "--strategy", "patient", "--json")
    exact, sampled = (cli(*audit, "--method", m).json["results"][0] for m in ("exact", "simulate"))
    assert exact["principal_cost"] == pytest.approx(claimed["principal_cost"], rel=1e-12)
    error = sampled["principal_cost"] - claimed["principal_cost"]
    assert abs(error) < 4 * sampled["principal_cost_stderr"]


def test_a_rule_that_the_scenario_lists_can_be_made_and_remade(cli, tmp_path):
    scenario = short(**{"principal.rules": {"designed": {"kind": "saved", "path": "format"}}})
    (tmp_path / "work").mkdir()
    (tmp_path / "work/s.toml").write_text(scenario.to_toml().replace('"format"', '"rule.json"'))
    command = ("design", "work/s.toml", "--against", "patient", "--no-tune", "--no-floors")
    assert cli(*command, "--save", "other.json").status == 2
    for horizon in (2, 12):  # The file is missing, and then too short.
        ran = cli(*command, "--set", f"horizon={horizon}", "--save", "work/rule.json")
        assert ran.status == 0 and "Leaving out designed" in ran.err
        assert 'path = "rule.json"' in ran.err
    again = design(tmp_path / "work/s.toml", "patient", **QUICK)
    assert again.table.rule.tolist() == ["redesigned", "designed"]


def test_a_tuned_setting_that_stops_all_learning_is_pointed_out():
    found = design(
        short(**{"types.theta.sd": 0.1, "types.theta.mean": 9}), "patient", floors=False, **LINEAR
    )
    fixed = found.rivals[0].score.principal_cost
    idle = [each for each in found.tuned if each.never_learns(found.case.game)]
    assert idle == [t for t in found.tuned if t.score.principal_cost == pytest.approx(fixed, 1e-12)]
    assert idle and any("never update the estimate" in note for note in found.report().notes)


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ("--against patent", "Did you mean 'patient'"),
        ("--against patient=0.5 --against myopic", "every strategy a share"),
        ("--against patient --against patient", "twice"),
        ("--against patient=-1", "0 or more"),
        ("--against patient=much", "0 or more"),
        ("--against patient=0", "above zero"),
        ("--against patient=1 --worst-case", "takes no shares"),
        ("--max-steps 0", "max_steps"),
    ],
)
def test_bad_options_are_refused(cli, arguments, reason):
    ran = cli("design", *arguments.split())
    assert ran.status == 2 and reason in ran.err
