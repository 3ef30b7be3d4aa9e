"""Staying out, and choosing from a menu."""

import json
from pathlib import Path

import jax
import numpy as np
import pytest
from scipy import stats

import inducement
from inducement.rules import Menu

PATH = Path(__file__).with_name("tracks.toml")
TRACKS = inducement.load(PATH)
FIGURES = ["principal_cost", "agent_cost", "agent_gain", "extra_sales", "quit_share"]


def without(scenario, player, key):
    document = {**scenario.document, player: dict(scenario.document[player])}
    del document[player][key]
    return inducement.from_formulas(**document)


def test_the_reference_game():
    found = json.loads(inducement.audit(TRACKS).to_json())["results"]
    for row, wanted in zip(found, json.loads(PATH.with_suffix(".json").read_bytes()), strict=True):
        assert row["method"] == "exact"
        for name in ("principal_cost", "agent_cost", "extra_sales"):
            assert row[name] == pytest.approx(wanted[name], rel=1e-4)
        assert row["quit_share"] == pytest.approx(wanted["quit_share"], abs=1e-4)
        assert row["rounds_worked"] == pytest.approx(1 - row["quit_share"])
        assert row.get("shares", {}) == pytest.approx(wanted.get("shares", {}), abs=1e-4)


def one_round(types, correlations=()):
    """Pay is `base + rate·output`, and effort is `rate·skill`, so every figure has a formula."""
    return inducement.from_formulas(
        horizon=1,
        parameters={"base": 0, "rate": 0.5},
        types=types,
        correlations=list(correlations),
        signals={"output": {"value": "effort + luck", "noise_sd": 1}},
        principal={
            "actions": "pay",
            "cost": "pay - output",
            "outside_cost": "-0.1*skill^2 - luck/3",
            "contract": {"pay": "base + rate*output"},
            "rules": {
                "flat": {"kind": "fixed"},
                "menu": {
                    "kind": "menu",
                    "offers": {
                        "low": {"rule": "flat", "set": {"base": 0.8, "rate": 0.2}},
                        "mid": {"rule": "flat"},
                        "high": {"rule": "flat", "set": {"base": -1.6, "rate": 0.9}},
                    },
                },
            },
        },
        agent={
            "actions": "effort",
            "cost": "(effort - skill)^2/2 - pay + 0.3*hassle^2",
            "outside_cost": -1.05,
            "strategies": {"myopic": {"kind": "myopic"}},
        },
    )


def normal(mean, sd):
    return {"mean": mean, "sd": sd}


@pytest.mark.parametrize(
    ("skill", "luck", "hassle", "correlation"),
    [
        (normal(2, 1), normal(0.5, 0), normal(0.2, 0), 0),
        (normal(2, 0), normal(0.5, 1), normal(0.2, 0.7), 0),
        (normal(2, 1), normal(0.5, 1), normal(0.2, 0.7), -0.4),
        (normal(2, 1) | {"distribution": "lognormal"}, normal(0.5, 1), normal(0, 0), 0.5),
        ({"values": [1, 2, 4], "chances": [0.3, 0.5, 0.2]}, normal(0.5, 1), normal(0, 0), 0),
    ],
)
def test_choices_against_a_direct_integral(skill, luck, hassle, correlation):
    types = {"skill": skill, "luck": luck, "hassle": hassle}
    scenario = one_round(types, [("skill", "luck", correlation)] * bool(correlation))
    (row,) = inducement.audit(scenario, rules="menu").rows

    first, second, third = stats.norm.ppf(stats.qmc.Sobol(3, rng=1).random(2**20)).T
    if "values" in skill:
        skill = np.array([1, 2, 4])[np.searchsorted([0.3, 0.8], stats.norm.cdf(first))]
    elif "distribution" in skill:
        skill = 2 * np.exp(np.log(1.25) ** 0.5 * first - np.log(1.25) / 2)
    else:
        skill = 2 + skill["sd"] * first
    luck = 0.5 + luck["sd"] * (correlation * first + (1 - correlation**2) ** 0.5 * second)
    base, rate = np.array([[0.8, 0, -1.6], [0.2, 0.5, 0.9]])[:, :, None]
    output = skill + rate + luck
    pay = base + rate * output
    agent = rate**2 / 2 - pay + 0.3 * (hassle["mean"] + hassle["sd"] * third) ** 2
    agent = np.vstack([agent, np.full(len(luck), -1.05)])
    principal = np.vstack([pay - output, -0.1 * skill**2 - luck / 3])
    taken = agent.argmin(axis=0) == np.arange(4)[:, None]

    assert row.method == "exact" and min(row.shares.values()) > 0.01
    assert [*row.shares.values(), row.quit_share] == pytest.approx(taken.mean(axis=1), abs=2e-4)
    assert row.principal_cost == pytest.approx((taken * principal).sum(axis=0).mean(), rel=2e-4)
    assert row.values["agent_cost"] == pytest.approx(agent.min(axis=0).mean(), rel=1e-4)


@pytest.mark.parametrize("scenario", [TRACKS, without(TRACKS, "principal", "outside_cost")])
def test_a_menu_of_one_offer_is_that_offer_and_so_is_a_menu_of_twins(scenario):
    one, twins = ({name: {"rule": "slow"} for name in names} for names in ("a", "ab"))
    rules = {"alone": scenario.rules["slow"], "one": Menu(offers=one), "two": Menu(offers=twins)}
    table = inducement.audit(scenario, rules=rules).table
    alone, *menus = table[[*FIGURES, "regret"]].to_numpy().reshape(3, -1)
    assert menus == [pytest.approx(alone, rel=1e-9, abs=1e-9)] * 2
    assert table.share_b.tolist()[-2:] == [0, 0]


def test_a_further_offer_never_raises_the_burden():
    """At discount 1 and with no risk aversion, the mean burden is `agent_cost`."""
    rng, offers, costs = np.random.default_rng(0), {}, []
    for i in range(5):
        terms = {"commission": rng.uniform(0.05, 0.4), "on_target": rng.uniform(10, 25)}
        offers[f"o{i}"] = {"rule": ["slow", "fast"][i % 2], "set": terms}
        players = {
            "rules": Menu(offers=offers),
            "strategies": inducement.strategies.ForwardLooking(),
        }
        costs.append(inducement.audit(TRACKS, **players).rows[0].values["agent_cost"])
    assert (np.diff(costs) <= 1e-10).all() and costs[-1] < costs[0] - 0.1


def risky(**offers):
    """Each offer sets `worry`. From 2 up, one round's certainty equivalent is infinite."""
    menu = {name: {"rule": "slow", "set": {"worry": x}} for name, x in offers.items()}
    return inducement.from_formulas(
        horizon=3,
        parameters={"worry": 0.1},
        types={"skill": {"mean": 5, "sd": 1}},
        signals={"y": {"value": "skill + effort", "noise_sd": 1}},
        principal={
            "actions": "pay",
            "cost": "pay - 2*y",
            "outside_cost": -3,
            "contract": {"pay": "1 + y - skill"},
            "rules": {
                "slow": {"kind": "smoothing", "rate": 0.4, "of": {"skill": "y"}},
                "menu": {"kind": "menu", "offers": menu},
            },
        },
        agent={
            "actions": "effort",
            "cost": "effort^2/2 - pay + worry*(y - skill)^2/2",
            "risk_aversion": 0.5,
            "outside_cost": -1,
        },
    )


@pytest.mark.slow
def test_nobody_takes_an_offer_of_infinite_risk():
    result = inducement.audit(risky(wild=5, tame=0.1), curves=True)
    for alone, menu in zip(result.rows[:3], result.rows[3:], strict=True):
        assert menu.values == pytest.approx(alone.values)
        assert menu.shares == pytest.approx({"wild": 0, "tame": 1 - alone.quit_share})
    assert "no such agent picks it" in " ".join(str(result).split())
    rows = inducement.audit(risky(wild=5, wilder=6), rules="menu").rows
    assert {row.status for row in rows} == {"infinite-risk"}


def test_an_offer_may_have_its_menus_name():
    (row,) = inducement.audit(risky(menu=0.1), rules="menu", strategies="myopic").rows
    assert row.shares == pytest.approx({"menu": 1 - row.quit_share})


@pytest.mark.slow
def test_an_agent_who_would_leave_at_once_picks_no_offer():
    """In one round, leaving in any round is staying out."""
    at_start = risky(some=0.1, more=0.2).set(horizon=1)
    wanted, found = (
        inducement.audit(each, rules="menu", strategies="myopic").choices[0].takers
        for each in (at_start, at_start.set({"agent.quits": "any-round"}))
    )
    assert [x.offer for x in found] == ["some", "more", None]
    assert [x.share for x in found] == pytest.approx([x.share for x in wanted], abs=0.02)


def test_an_offer_carries_its_numbers_into_parameters_and_settings_that_follow_from_them():
    scenario = TRACKS.set(
        {
            "parameters.on_target": "150*commission",
            "principal.rules.slow.rate": "commission/2",
            "principal.rules.choose.offers": {"only": {"rule": "slow", "set": {"commission": 0.3}}},
        }
    )
    menu = inducement.audit(scenario, rules="choose").table[FIGURES]
    alone = inducement.audit(scenario.set(commission=0.3), rules="slow").table[FIGURES]
    assert menu.to_numpy() == pytest.approx(alone.to_numpy())


@pytest.mark.parametrize(("method", "spread"), [("simulate", "stderr"), ("grid", "error")])
def test_other_solvers_agree_within_their_errors(method, spread):
    scenario = TRACKS.set(horizon=4)
    exact = inducement.audit(scenario, rules="choose").table
    other = inducement.audit(scenario, rules="choose", method=method, progress=False).table
    for name in FIGURES:
        allowed = (4 if method == "simulate" else 1) * other[f"{name}_{spread}"]
        assert (abs(other[name] - exact[name]) <= allowed + 1e-9).all(), name
        assert (allowed < 0.1 * abs(exact[name]).max() + 0.02).all(), name


@pytest.mark.slow
def test_gradients_see_the_borders_move():
    def cost(on_target):
        scenario = TRACKS.set({"principal.rules.choose.offers.bold.set.on_target": on_target})
        players = scenario.rules["choose"], scenario.strategies["patient"]
        return inducement.expected_costs(scenario.game, *players).principal_cost

    (row,) = inducement.audit(TRACKS, rules="choose", strategies="patient").rows
    assert cost(5) == pytest.approx(row.principal_cost, rel=1e-12)
    with inducement.float64():
        slope = jax.jit(jax.grad(cost))(5.0)
    assert slope == pytest.approx((cost(5.001) - cost(4.999)) / 0.002, rel=1e-5)


def test_curves_paths_and_the_table_of_choices_agree_with_the_row():
    options = {"rules": "choose", "strategies": "myopic", "method": "simulate", "paths": 500}
    audit = inducement.audit(TRACKS, **options)
    (row,), curves, log = audit.rows, audit.curves, audit.log()
    assert curves.principal_cost.mean() == pytest.approx(row.principal_cost)
    assert curves.regret_cumulative.iloc[-1] == pytest.approx(row.values["regret"])
    assert curves.share_present.tolist() == pytest.approx([1 - row.quit_share] * 10, abs=0.02)
    assert log.agent.nunique() == 500
    sales = log.groupby("offer").sales.mean()
    assert sales["bold"] > sales["safe"] + 200
    safe, bold, out = audit.choices[0].takers
    assert (out.offer, out.spans[0][0], bold.spans[0][1]) == (None, -np.inf, np.inf)
    low, high = stats.norm.cdf(safe.spans[0], 1000, 200)
    assert safe.share == pytest.approx(high - low, abs=1e-3)
    assert safe.mean_type[0] == pytest.approx(
        stats.norm.expect(loc=1000, scale=200, lb=safe.spans[0][0], ub=safe.spans[0][1])
        / safe.share,
        rel=2e-3,
    )


def test_a_rule_that_loses_its_agents_is_not_called_the_best():
    scenario = without(TRACKS, "principal", "outside_cost").set({"agent.outside_cost": 0})
    generous = Menu(offers={"more": {"rule": "fast", "set": {"on_target": 50}}})
    rules = {"slow": scenario.rules["slow"], "generous": generous}
    audit = inducement.audit(scenario, rules=rules, strategies="myopic")
    cheap, dear = audit.rows
    assert cheap.principal_cost < dear.principal_cost and dear.quit_share < 0.05 < cheap.quit_share
    report = audit.report()
    assert report.findings[0].startswith("generous is the best rule")
    assert "slow would cost less" in report.findings[0]
    assert "Figures assume that all agents stay" in report.tables[0].note


def test_a_users_outcome_keeps_its_name():
    scenario = TRACKS.set({"outcomes": {"shares": "effort", "rounds_worked": "sales"}})
    row = inducement.audit(scenario, rules="choose").to_dict()["results"][0]
    assert row["shares"] > 100 and row["rounds_worked"] > 100
    assert sum(row["shares_"].values()) == pytest.approx(row["rounds_worked_"])


OFFERS = "principal.rules.choose.offers"


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({f"{OFFERS}.safe.rule": "fsat"}, "Did you mean 'fast'"),
        ({f"{OFFERS}.safe.rule": "choose"}, "is a menu"),
        ({f"{OFFERS}.safe.rule": 3}, "name of one of the rules"),
        ({f"{OFFERS}.safe.set.comission": 0.1}, "Did you mean 'commission'"),
        ({"types.territory.sd": "1000*commission"}, "changes only the contract, but types"),
        ({OFFERS: {}}, "from 1 to"),
        ({"principal.outside_cost": "sales"}, "only conditions and types"),
        ({"principal.outside_cost": "log(territory - 1000)"}, "principal.outside_cost"),
        ({"agent.risk_aversion": -1}, "at least 0"),
        ({"agent.quits": "never"}, "any-round"),
    ],
)
def test_mistakes_are_named(overrides, message):
    with pytest.raises(inducement.InducementError, match=message):
        inducement.audit(TRACKS.set(overrides), progress=False)


@pytest.mark.parametrize("player", ["principal", "agent"])
def test_leaving_in_any_round_needs_both_outside_costs(player):
    with pytest.raises(inducement.InputError, match=f"{player}.outside_cost: quits"):
        without(TRACKS, player, "outside_cost").set({"agent.quits": "Any Round"})


def test_under_a_menu_each_agent_needs_an_offer():
    with pytest.raises(inducement.InputError, match="say which rule agent 'ann' is under"):
        inducement.Announcer(TRACKS, "choose").announce("ann")
