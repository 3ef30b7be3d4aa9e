"""A plan: the scenario's own scheme, with better numbers."""

import itertools
import json
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.stats import norm

import inducement
from inducement import InputError, NoSolutionError
from inducement.cases.case import case_of
from inducement.designing.plans.knobs import knobs_for
from inducement.designing.plans.ranges import over_narrow_ranges
from inducement.designing.plans.run import scorer_for
from inducement.designing.plans.search import settled
from inducement.designing.requests import brief_for
from inducement.designing.scoring import score

QUOTA = Path(__file__).with_name("linear-quota.toml")
ONLY_PLAN = {"linear": False, "stress": False}


def piece_rate(spread=0.0, agent=None, principal=None, **tables):
    """One round of `pay = base + slope·output`. Effort is `slope·ease`, and adds to `skill`."""
    return inducement.from_formulas(
        horizon=1,
        parameters={"base": 0.2, "slope": 0.5, "ease": 2.0},
        types={"skill": {"mean": 0, "sd": spread}},
        signals={"output": {"value": "skill + effort", "noise_sd": 1.5}},
        principal={
            "actions": "pay",
            "cost": "pay - output",
            "contract": {"pay": "base + slope*output"},
            "rules": {"flat": {"kind": "fixed"}},
        }
        | (principal or {}),
        agent={
            "actions": "effort",
            "cost": "effort^2/(2*ease) - pay",
            "strategies": {"myopic": {"kind": "myopic"}},
        }
        | ({"outside_cost": 0} if agent is None else agent),
        outcomes={"paid": "pay"},
        **tables,
    )


FREE = {"vary": {"base": (-3, 3), "slope": (0, 1.5)}, **ONLY_PLAN}


@pytest.mark.slow
def test_the_reference_quota_from_the_command_line(cli):
    options = ("--against", "patient", "--rule", "slow", "--no-linear", "--json")
    found = cli("design", QUOTA, *options, "--save", "plan.toml", "--out", "out").json
    plan = found["plan"]
    assert (found["recommended"], plan["rule"]) == ("plan", "slow")
    assert plan["principal_cost"] <= -397.2 and plan["quit_share"] <= 0.05
    assert set(plan["settings"]) == {
        "commission",
        "stretch",
        "on_target",
        "principal.rules.slow.rate",
    }
    assert 0.1 <= plan["settings"]["commission"] <= 0.4 and "commission" in plan["at_edge"]
    assert "# The bonus for exactly meeting the quota." in Path("plan.toml").read_text()
    (row,) = cli("audit", "plan.toml", "--rule", "slow", "--strategy", "patient", "--json").json[
        "results"
    ]
    assert (row["principal_cost"], row["quit_share"]) == pytest.approx(
        (plan["principal_cost"], plan["quit_share"]), rel=1e-12
    )
    advice = " ".join(found["advice"])
    assert "% of the way to that round's sales" in advice and "main risk is losing agents" in advice
    assert {"impact.png", "impact.csv", "stress.csv"} <= {x.name for x in Path("out").iterdir()}
    assert json.loads(Path("out/result.json").read_text())["plan"] == plan


@pytest.mark.parametrize("gamma", [0.2, 1.0])
def test_with_risk_the_slope_is_holmstrom_and_milgroms(gamma):
    plan = inducement.design(
        piece_rate(agent={"outside_cost": 0, "risk_aversion": gamma}), **FREE
    ).plan
    slope = 1 / (1 + gamma * 1.5**2 / 2)
    assert plan.settings["slope"] == pytest.approx(slope, abs=2e-3)
    assert plan.score.principal_cost == pytest.approx(-slope, rel=1e-3)


@pytest.mark.parametrize(
    ("keep", "z"), [(None, norm.ppf(0.95)), (0.8, norm.ppf(0.8)), ("average", 0)]
)
def test_keeping_a_share_flattens_the_slope(keep, z):
    """The marginal agent's skill is −z·sd, which costs a rent of slope·z·sd on everyone."""
    plan = inducement.design(piece_rate(0.4), keep=keep, **FREE).plan
    slope = 1 - z * 0.4 / 2
    assert plan.settings["slope"] == pytest.approx(slope, abs=3e-3)
    assert plan.score.principal_cost == pytest.approx(-(slope**2), rel=1e-3)
    assert plan.score.quit_share <= (0.5 if keep == "average" else 1 - (keep or 0.95))


def test_priced_leavers_are_weighed_and_not_forbidden():
    scenario = piece_rate(0.6, principal={"outside_cost": -0.3})
    plan = inducement.design(scenario, **FREE).plan
    slope, edge = np.meshgrid(np.linspace(0.3, 1.3, 400), np.linspace(-3, 1, 400))
    stay = norm.sf(edge)  # Those whose skill is above edge·sd, for whom the base is set.
    base = -(slope**2) - slope * 0.6 * edge
    cost = stay * base + (slope - 1) * (stay * 2 * slope + 0.6 * norm.pdf(edge)) - 0.3 * (1 - stay)
    assert plan.score.principal_cost == pytest.approx(cost.min(), abs=1e-3)
    assert plan.score.quit_share > 0.1


def test_with_no_outside_cost_a_plan_does_not_raise_the_mean_burden():
    design = inducement.design(piece_rate(0.4, agent={}), **FREE)
    assert design.plan.settings["slope"] == pytest.approx(1, abs=5e-3)
    assert -1e-3 < design.plan.score.agent_cost - design.today.score.agent_cost <= 0
    (impact,) = design.impacts
    assert (impact.gainers, impact.losers) == pytest.approx((0.5, 0.5), abs=0.01)
    assert impact.along[0].before == pytest.approx(-0.45 - 0.5 * impact.along[0].values)
    example = design.example
    assert example.before == pytest.approx(0.2 + 0.5 * np.array(example.levels))


def test_a_requirement_binds_and_an_impossible_one_is_named():
    plan = inducement.design(piece_rate(), require="paid <= 0.49", **FREE).plan
    assert plan.settings["slope"] == pytest.approx(0.7, abs=2e-3)  # Pay is the cost of effort.
    with pytest.raises(
        NoSolutionError, match=r"keep 95% of agents and have paid <= -1\. The nearest"
    ):
        inducement.design(piece_rate(), require="paid <= -1", **FREE)


def test_a_plausible_range_is_kept():
    """Output is 2·slope with sd 1.5, so it passes 4 with a chance of 5% at this slope."""
    plan = inducement.design(piece_rate(plausible={"output": {"max": 4}}), **FREE).plan
    assert plan.settings["slope"] == pytest.approx((4 - 1.5 * norm.ppf(0.95)) / 2, abs=1e-3)
    assert not plan.score.rows[0].breaches


@pytest.mark.parametrize("worst_case", [False, True])
def test_an_uncertain_number(worst_case):
    """The agent must stay at an ease of 1, so the base is −slope²/2."""
    design = inducement.design(
        piece_rate(), uncertain={"ease": "1:4"}, worst_case=worst_case, **FREE
    )
    ease = 1 if worst_case else 2.5

    def cost(slope, ease=ease):
        return -(slope**2) / 2 + (slope - 1) * slope * ease

    best = minimize_scalar(cost, bounds=(0, 1), method="bounded")
    assert design.plan.settings["slope"] == pytest.approx(best.x, abs=5e-3)
    record = design.to_dict()["plan"]
    assert record["uncertain_cost"] == pytest.approx(best.fun, rel=1e-3)
    assert record["principal_cost"] == pytest.approx(
        inducement.audit(design.scenario).rows[0].principal_cost
    )


@pytest.mark.parametrize(("low", "high", "is_narrow"), [(1.97, 2.03, True), (1, 3, False)])
def test_a_slow_search_takes_a_short_cut_only_over_narrow_ranges(low, high, is_narrow):
    """Exact audits stand in for a grid's. The agent must stay at the lowest ease."""
    case = case_of(piece_rate())
    brief, knobs = brief_for(case, uncertain={"ease": (low, high)}), knobs_for(case, FREE["vary"])
    whole, centre = (scorer_for(x, lambda v: ("flat", v), None) for x in (brief, brief.at_centre()))
    start, today = {"base": -1.0, "slope": 1.0}, score(brief, "flat")
    tuning = over_narrow_ranges(knobs["flat"], whole, centre, start, today)
    assert (tuning is not None) == is_narrow
    if is_narrow:
        found, least = settled(tuning, whole)[1], -2 / (4 - low)
        gain = today.principal_cost - least
        assert found.acceptable and found.principal_cost == pytest.approx(least, abs=0.01 * gain)


def test_the_scenarios_own_ranges_are_used_unless_a_number_was_set_outside_its_own():
    scenario = piece_rate(uncertain={"ease": [1, 4], "signals": {"output": {"noise_sd": [1, 2]}}})
    assert list(inducement.design(scenario, **FREE).brief.uncertain) == [
        "ease",
        "signals.output.noise_sd",
    ]
    design = inducement.design(scenario.set(ease=9), **FREE)
    assert list(design.brief.uncertain) == ["signals.output.noise_sd"]
    assert "were not used: ease" in " ".join(design.report().notes)


def test_the_stress_test_finds_where_the_advice_fails():
    design = inducement.design(piece_rate(0.4, agent={}), vary=FREE["vary"], linear=False)
    stress = next(each for each in design.stresses if each.name == "ease")
    base, slope = design.plan.settings.values()
    # The saving is 0.2 − 0.25·ease, less base + (slope − 1)·slope·ease.
    even = (0.2 - base) / (0.25 + (slope - 1) * slope)
    assert stress.crossings == (None, pytest.approx(even, rel=1e-6))
    assert "stops beating flat if ease is above about 3" in str(design).replace("\n", " ")


def test_the_stress_test_moves_an_outside_payoff_as_it_was_written():
    costs = {"agent.outside_cost": -0.1, "principal.outside_cost": -0.05}
    payoffs = {"agent.outside_payoff": 0.1, "principal.outside_payoff": 0.05}
    by_cost, by_payoff = (
        {
            each.name: each.ends
            for each in inducement.design(
                piece_rate(0.4).set(stated), vary=FREE["vary"], linear=False
            ).stresses
        }
        for stated in (costs, payoffs)
    )
    for cost, payoff in zip(costs, payoffs, strict=True):
        assert cost not in by_payoff
        mirrored = [(-x.value, x.saving) for x in by_cost[cost][::-1]]
        assert np.allclose([x[:2] for x in by_payoff[payoff]], mirrored)


def test_todays_rule_stays_if_nothing_beats_it():
    design = inducement.design(piece_rate().set(base=-1, slope=1), **FREE)
    assert design.recommended is design.today and not design.plan.changes
    assert design.report().opening[0].startswith("Keep today's rule, flat")
    assert str(design).count("against each kind of agent") == 1


def test_weights_keep_their_sum_and_counts_stay_whole():
    entry = {"kind": "window", "weights": [0.1, 0.3, 0.7], "every": 2, "of": {"territory": "sales"}}
    scenario = inducement.load(QUOTA, {"principal.rules.w": entry, "agent.outside_cost": 100})
    design = inducement.design(
        scenario, "patient", rules="w", vary=["weights", "w.every"], **ONLY_PLAN
    )
    weights, every = design.plan.settings.values()
    assert sum(weights) == pytest.approx(1.1) and min(weights) >= 0 and type(every) is int
    tried = [
        inducement.expected_costs(
            scenario.game,
            scenario.rules["w"].replace(weights=1.1 * np.array([a, b, 4 - a - b]) / 4, every=k),
            scenario.strategies["patient"],
        ).principal_cost
        for a, b, k in itertools.product(range(5), range(5), range(1, 5))
        if a + b <= 4
    ]
    assert design.plan.score.principal_cost <= min(tried) + 1e-9


def test_a_bare_game_and_a_rule_from_python_have_their_settings_tuned():
    rule = inducement.rules.Smoothing(rate=0.9, of={"territory": "sales"})
    scenario = inducement.load(QUOTA)
    players = {"rules": {"mine": rule}, "strategies": {"patient": scenario.strategies["patient"]}}
    bare = inducement.design(scenario.game, **players, **ONLY_PLAN)
    whole = inducement.design(scenario, vary="rate", **players, **ONLY_PLAN)
    assert bare.plan.settings == whole.plan.settings and bare.rule.rate < 0.5
    assert whole.scenario.rules["mine"] == bare.rule


def test_a_menu_of_plans_sorts_the_types_and_is_saved(tmp_path):
    design = inducement.design(piece_rate(0.4), menu=2, **FREE)
    low, high = design.offers.offers.values()
    assert low["slope"] < design.plan.settings["slope"] < high["slope"]
    assert design.principal_cost < design.plan.score.principal_cost - 0.02
    design.save_scenario(tmp_path / "menu.toml")
    (row,) = inducement.audit(tmp_path / "menu.toml", rules="menu").rows
    assert row.principal_cost == pytest.approx(design.principal_cost) and row.quit_share <= 0.05
    assert "The menu's offers" in str(design)


@pytest.mark.slow
def test_a_kinked_plan_against_a_closed_form():
    """A lump sum for reaching a quota, whose effort is at a peak of `lump·Φ(e − quota) − e²/2`."""
    scenario = inducement.from_formulas(
        horizon=1,
        parameters={"lump": 1.0, "quota": 1.5},
        signals={"output": {"value": "effort", "noise_sd": 0.5}},
        principal={
            "actions": "pay",
            "cost": "pay - 2*output",
            "contract": {"pay": "lump*(output >= quota)"},
        },
        agent={
            "actions": "effort",
            "cost": "effort^2/2 - pay",
            "bounds": {"effort": {"min": 0, "max": 4}},
            "outside_cost": 0,
            "strategies": {"myopic": {"kind": "myopic"}},
        },
    ).set(quota=0.7)
    design = inducement.design(scenario, stress=False)
    lump, quota, effort = np.ix_(
        np.linspace(0.5, 2, 61), np.linspace(0.35, 1.4, 61), np.linspace(0, 3, 1501)
    )
    pay = lump * norm.cdf(effort, quota, 0.5)
    chosen = (pay - effort**2 / 2).argmax(axis=2, keepdims=True)
    least = np.take_along_axis(pay - 2 * effort, chosen, 2).min()
    gain = design.today.score.principal_cost - least
    assert design.plan.score.method == "grid" and gain > 0.2
    assert design.plan.score.principal_cost == pytest.approx(least, abs=0.01 * gain)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"vary": "slop"}, "Did you mean 'slope'"),
        ({"vary": {"slope": "1:0"}}, "low end must be below"),
        ({"vary": {"slope": "0.5"}}, "LOW:HIGH"),
        ({"vary": "types.skill.mean"}, "0 today, so give a range"),
        ({"vary": "horizon"}, "keeps this as it is"),
        ({"vary": "ease", "uncertain": {"ease": (1, 3)}}, "both varied and uncertain"),
        ({"uncertain": {"eas": (1, 3)}}, "Did you mean 'ease'"),
        ({"uncertain": {"signals.output.noise_sd": (-1, 3)}}, "at least 0"),
        ({"require": "paid = 3"}, "an outcome and a bound"),
        ({"require": "pay <= 3"}, r"add it under \[outcomes\]"),
        ({"keep": 95}, "a share from 0 to 1"),
        ({"menu": 0}, "menu must be a whole number"),
        ({"menu_of": "plans"}, "number of offers"),
        ({"plan": False, "linear": False}, "nothing to design"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(InputError, match=message):
        inducement.design(piece_rate(), **options)


def test_what_cannot_be_saved_is_refused_before_the_work(cli):
    ran = cli("design", "sales-plan", "--save", "rule.json")
    assert ran.status == 2 and "rule.toml" in ran.err and "Evaluating" not in ran.err
