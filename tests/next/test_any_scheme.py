"""Kinked contracts, conditions, stocks, arms and sizes, against sums that use none of our code."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import inducement
from inducement import Announcer, InputError, next_contracts, rules
from inducement.replay.records import read_records
from inducement.replay.replayer import replayer_for
from inducement.replay.whole_log import replay

TESTS = Path(__file__).parents[1]
PLAN = inducement.load("sales-plan")
EVENTS = inducement.load(TESTS / "grid/event-baseline.toml")
ANNUAL = inducement.load("annual-quota")
MEDICARE = inducement.load("medicare")
REPS = pd.DataFrame(
    {
        "agent": ["ash", "ash", "birch", "birch", "cedar"],
        "round": [1, 2, 1, 2, 2],
        "sales": [260.0, 300, 200, 240, 330],
        "opening": [240, None, 220, 220, 300],
        "size": [1, 2, 3, 3, 4],
        "plan": ["gradual", "gradual", "One_for_all", "One_for_all", "gradual"],
    }
)
STARTS = {"start.territory": "opening"}


def plan_pay(territory, sales):
    quota = round(1.1 * territory, 9)
    if sales < round(0.9 * quota, 9):
        return 0
    return 2 + 0.1 * (min(sales, quota) - 0.9 * quota) + 0.2 * np.clip(sales - quota, 0, quota / 4)


def estimates(result):
    return {agent: next(iter(each.estimate.values())) for agent, each in result.contracts.items()}


def days(uses, called):
    return pd.DataFrame({"agent": "a", "round": range(len(uses)), "use": uses, "called": called})


def test_each_agent_gets_a_quota_thresholds_and_cap_from_the_agents_own_start():
    result = next_contracts(PLAN, REPS, rule="gradual", columns=STARTS)
    assert estimates(result) == pytest.approx({"ash": 258.75, "birch": 221.25, "cedar": 307.5})
    row, quota = result.table.iloc[0], 1.1 * 258.75
    levels = row[["bonus_threshold_1_sales", "bonus_threshold_2_sales", "bonus_cap_sales"]]
    assert [row.quota, *levels] == pytest.approx([quota, 0.9 * quota, quota, 1.25 * quota])
    assert row.bonus_at_cap_sales == pytest.approx(plan_pay(258.75, 1e6))
    contract = result.contracts["ash"]
    assert [(x.kind, x.slope_above) for x in contract.thresholds] == [
        ("jump", 0.1),
        ("bend", 0.2),
        ("cap", 0),
    ]
    for sales in (100, 256.1625, 270, 300, 500):  # The second is the threshold itself.
        owed = result.owed({"sales": {"ash": sales}}).bonus_owed
        assert [contract.actions({"sales": sales})["bonus"], owed[0]] == pytest.approx(
            [plan_pay(258.75, sales)] * 2
        )
    assert owed[1:].isna().all()


def test_arms_have_their_own_rules_and_totals_are_weighted():
    columns = STARTS | {"rule": "plan", "weight": "size"}
    result = next_contracts(PLAN, REPS, columns=columns, results={"sales": 300})
    expected = {"ash": 258.75, "birch": 220, "cedar": 307.5}
    assert estimates(result) == pytest.approx(expected)
    assert result.table.rule.tolist() == ["gradual", "one_for_all", "gradual"]
    sizes, totals = np.array([2, 3, 4]), result.totals
    assert totals["estimate"]["territory"] == pytest.approx(sizes @ [*expected.values()])
    owed = [plan_pay(each, 300) for each in expected.values()]
    assert totals["owed"]["bonus"] == pytest.approx(sizes @ owed)
    last = [plan_pay(245, 300), plan_pay(220, 240), plan_pay(300, 330)]
    assert totals["last_round"]["owed"]["bonus"] == pytest.approx(sizes @ last)
    with pytest.raises(InputError, match=r"row 0 .*'gradul' is not a rule.*'gradual'"):
        next_contracts(PLAN, REPS.replace("gradual", "gradul"), columns=columns)

    announcer = Announcer(PLAN, ["gradual", "one_for_all"])
    with pytest.raises(InputError, match="enrol"):
        announcer.announce("ash")
    for agent, rows in REPS.groupby("agent"):
        announcer.enrol(agent, rows.plan.iloc[0], start=rows.opening.iloc[0])
        for row in rows.itertuples():
            announcer.observe(agent, row.sales, round=row.round)
    resumed = Announcer.from_log(PLAN, REPS, columns=columns)
    for each in (pickle.loads(pickle.dumps(announcer)), resumed):
        assert {agent: each.announce(agent) for agent in expected} == result.contracts


def test_a_menus_offers_keep_their_own_commissions():
    log = pd.DataFrame({"agent": [1, 2], "round": 1, "sales": 1100, "offer": ["safe", "bold"]})
    table = next_contracts("two-plans", log, rule="choose", columns={"rule": "offer"}).table
    assert table.bonus_slope_sales.tolist() == pytest.approx([0.1, 0.33])
    assert table.bonus_offset.tolist() == pytest.approx([27 - 0.1 * 1050, 12 - 0.33 * 1010])


def test_a_saved_menus_offers_are_arms_and_take_no_start():
    saved = {"kind": "saved", "path": str(TESTS / "design/menu-format-1.json")}
    scenario = inducement.load("prototype", {"horizon": 3, "principal.rules.saved": saved})
    log = pd.DataFrame({"agent": [1, 2], "round": 1, "y": 0.5, "offer": ["offer_1", "offer_2"]})
    result = next_contracts(scenario, log, columns={"rule": "offer"}, past_slope="rule")
    for agent, offer in zip("12", log.offer, strict=True):
        alone = scenario.set({"principal.rules.saved.offer": offer})
        expected = next_contracts(alone, log, rule="saved", past_slope="rule").contracts[agent]
        assert result.contracts[agent] == expected._replace(rule=offer)
    with pytest.raises(InputError, match="cannot start from an agent's own estimate"):
        next_contracts(scenario, log, columns={"rule": "offer", "start.theta": "y"})


def test_a_filter_goes_on_from_a_start_and_pays_on_a_logged_estimate():
    log = pd.DataFrame({"agent": "a", "round": [1, 2], "spend": [14_100, 14_300], "b": 14_000})
    own = inducement.load("shared-savings", {"types.need.mean": 14_000})
    expected = estimates(next_contracts(own, log, rule="bayes"))
    for name in ("start.need", "estimate.need"):
        result = next_contracts("shared-savings", log, rule="bayes", columns={name: "b"})
        assert estimates(result) == pytest.approx(expected)
    assert result.payments.bonus_owed.tolist() == pytest.approx([-50, -150])


def test_an_agent_who_is_known_to_be_large_is_not_held_back():
    log = pd.concat([REPS, REPS[4:].assign(agent="key", sales=3100, opening=3000)])
    assert [x.agent for x in next_contracts(PLAN, log, rule="gradual").held_back] == ["key"]
    assert not next_contracts(PLAN, log, rule="gradual", columns=STARTS).held_back
    Announcer.from_log(PLAN, log, "gradual", columns=STARTS).observe("key", 3120)
    with pytest.raises(InputError, match="other units"):
        next_contracts(PLAN, REPS.assign(sales=1000 * REPS.sales), rule="gradual")


def test_logged_pay_is_checked_with_room_for_rounding():
    rng = np.random.default_rng(0)
    log = pd.DataFrame({"agent": range(200), "round": 1, "quota": rng.uniform(200, 300, 200)})
    log["sales"] = log.quota * rng.choice([0.8, 1.05, 1.2, 1.5], 200)
    log["bonus"] = list(map(plan_pay, log.quota, log.sales))
    log = log.round({"sales": 0, "bonus": 1})
    log.loc[[7, 150], "bonus"] += [0.5, 3]
    result = next_contracts(PLAN, log, rule="gradual", columns={"estimate.territory": "quota"})
    check = json.loads(result.to_json())["pay_check"]
    assert check["matching"] == 198 and [row["row"] for row in check["differing"]] == [7, 150]
    assert "in 198 of 200 rows" in " ".join(repr(result).split())
    assert result.payments.differs.sum() == 2


def test_called_days_are_skipped_and_an_open_condition_gives_each_case():
    log = days([12.0, 6, np.nan, 13], ["no", "yes", None, "no"])
    result = next_contracts(EVENTS, log, rule="fast")
    contract = result.contracts["a"]
    assert str(contract) == "rebate = called*max(0, 12 - use)"
    assert result.table.rebate_threshold_1_use_if_called[0] == 12
    assert contract.actions({"use": 9, "called": True}) == {"rebate": 3}
    with pytest.raises(InputError, match="depends on called and use"):
        contract.actions({"use": 9})
    with pytest.raises(InputError, match="--condition called="):
        result.owed({"use": 9})
    for value, text in (("yes", "rebate = max(0, 12 - use)"), ("last", "rebate = 0")):
        given = next_contracts(EVENTS, log, rule="fast", conditions={"called": value})
        assert str(given.contracts["a"]) == text

    coming = days([12.0, 6, np.nan, 13, np.nan], [0, 1, 0, 0, 1])
    result = next_contracts(EVENTS, coming, rule="fast")
    assert (result.round, str(result.contracts["a"])) == ("4", "rebate = max(0, 12 - use)")
    announcer = Announcer.from_log(EVENTS, coming, "fast")
    assert announcer.announce("a") == result.contracts["a"]
    announcer.observe("a", 7)
    with pytest.raises(InputError, match="give the round's called"):
        announcer.observe("a", 10)
    announcer.observe("a", 10, conditions={"called": 0})
    assert announcer.announce("a").estimate == {"habit": 11}
    with pytest.raises(InputError, match=r"row 1 .* called = 2"):
        next_contracts(EVENTS, days([12, 6], [0, 2]), rule="fast")


def test_the_coming_rounds_rows_give_each_agent_own_terms():
    scenario = MEDICARE.set(
        {
            "conditions": {"rate": {"mean": 0.03, "sd": 0.01}},
            "principal.contract.bonus": "if(shown >= rate*need, min(share*shown, cap*need), 0)",
        }
    )
    log = pd.DataFrame({"agent": [*"aabbc"], "round": [1, 2, 1, 2, 1], "heads": 10})
    log["total"], log["rate"] = [99e3, None, 121e3, None, 9e4], [0.02, 0.025, 0.04, 0.03, 0.02]
    log["benchmark"] = [1e5, 1.1e5, 1.2e5, 1.3e5, 9e4]
    columns = {"spend": "total/heads", "estimate.need": "benchmark/heads"}
    result = next_contracts(scenario, log, rule="three_years", columns=columns)
    levels = result.table.bonus_threshold_1_spend.tolist()
    assert levels == pytest.approx([0.975 * 11e3, 0.97 * 13e3, np.nan], nan_ok=True)
    assert result.table.bonus_at_cap_spend.tolist() == pytest.approx([1100, 1300, 911])
    assert "rate" in result.contracts["c"].formula["bonus"]
    assert result.owed({"spend": 1e4}).bonus_owed[:2].tolist() == pytest.approx([500, 1300])


def test_a_contract_with_no_value_is_refused_unless_its_branch_is_never_taken():
    pay = "log(territory - 250)*(sales > territory)"
    with pytest.raises(InputError, match=r"agent 'birch'.*has no value"):
        next_contracts(PLAN.set({"principal.contract.bonus": pay}), REPS, rule="gradual")
    guarded = PLAN.set({"principal.contract.bonus": f"if(territory > 250, {pay}, 1)"})
    contract = next_contracts(guarded, REPS, rule="gradual").contracts["birch"]
    assert contract.actions({"sales": 300}) == {"bonus": 1}


def test_notice_comes_from_an_agents_own_rows_or_from_a_day_that_all_shared():
    log = pd.concat([days([9, 9, 9], [0, 1, 0]), days([9, 9, 9], [0, 1, 0])[::2].assign(agent="b")])
    upcoming = read_records(EVENTS.game, log).upcoming(EVENTS.game.conditions)
    np.testing.assert_array_equal(upcoming[:, 1], [1, 0, np.nan, 1, np.nan])


def test_a_public_stock_is_followed_and_a_gap_in_it_holds_the_agent():
    sales = np.arange(70.0, 93)
    log = pd.DataFrame({"agent": "a", "round": np.arange(1, 24), "sales": sales})
    gaps = [log.drop(17).assign(agent="b"), log.drop(3).assign(agent="c")]
    result = next_contracts(ANNUAL, pd.concat([log, *gaps]), rule="last_year")
    assert [(x.agent, x.kind, x.name) for x in result.held_back] == [("b", "stock", "so_far")]
    assert estimates(result) == pytest.approx({"a": sales[:12].mean(), "c": 80})
    (threshold,) = result.contracts["a"].thresholds
    assert threshold.level == pytest.approx(1.12 * sales[:12].sum() - sales[12:].sum())
    with pytest.raises(InputError, match=r"cycle is 0.*--first-round"):
        next_contracts(ANNUAL, log.assign(december=log["round"] == 9), rule="last_year")


def test_a_log_of_simulated_play_replays_to_the_simulated_estimates():
    scenario = inducement.load(TESTS / "exact/linear-events.toml")
    options = {"strategies": "myopic", "method": "simulate", "runs": 4, "paths": 4}
    audit = inducement.audit(scenario, rules=rules.Bayes(), **options)
    records = read_records(scenario.game, audit.log())
    played = replay(replayer_for(scenario.game, "bayes", rules.Bayes(), 1), records)
    assert played.estimates[:, 0] == pytest.approx(audit.paths.habit_estimate.to_numpy())


def test_a_rebased_window_shows_its_running_sum_after_a_gap():
    game, rule = MEDICARE.set({"types.need.trend": 0}).game, MEDICARE.rules["three_years"]
    log = pd.DataFrame({"agent": "a", "round": [1, 3, 4, 5], "spend": [11e3, 12e3, 13e3, 14e3]})
    played = replay(replayer_for(game, "", rule, 1), read_records(game, log), in_full=True)
    assert played.estimates[:, 0] == pytest.approx([10500, 10500, 11550, 11550])
    assert played.rule_states.running_sum[:, 0] == pytest.approx([0, 0.3 * 500, 0, 0.1 * 2500])


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("5*(abs(spend - need) <= 1)", [(10499, "jump"), (10501, "jump")]),
        ("min(50, max(0, need - spend)^2)", [(10500 - 50**0.5, "cap"), (10500, "bend")]),
        ("-max(0, spend - need) - (2 - -spend/need)/4", [(10500, "bend")]),
        ("if(spend > 0, log(spend/need), 0)/(1 + max(1, 2*share))", None),
    ],
)
def test_any_formula_keeps_its_value_and_shows_its_thresholds(formula, expected):
    scenario = MEDICARE.set({"principal.contract.bonus": formula})
    contract = Announcer(scenario, "three_years").announce("a")
    if expected:
        assert [(x.level, x.kind) for x in contract.thresholds] == [
            (pytest.approx(level), kind) for level, kind in expected
        ]
    python = formula.replace("^", "**").replace("if(", "choose(")
    for spend in (9000, 10495, 10500.5, 12000):
        names = {"spend": spend, "need": 10500, "share": 0.5, "log": np.log}
        value = eval(python, names | {"choose": np.where})
        assert contract.actions({"spend": spend})["bonus"] == pytest.approx(value)


def test_the_command_writes_contracts_payments_and_figures(cli, tmp_path):
    REPS.to_csv(tmp_path / "log.csv", index=False)
    arguments = ["next", "sales-plan", tmp_path / "log.csv", "--rule", "gradual", "--json"]
    arguments += ["--column", "start.territory=opening", "--result", "sales=300"]
    arguments += ["--payments", tmp_path / "paid.csv", "--out", tmp_path / "out"]
    first = cli(*arguments).json["contracts"][0]
    assert first["owed"]["bonus"] == pytest.approx(plan_pay(258.75, 300))
    assert pd.read_csv(tmp_path / "paid.csv").bonus_owed[1] == pytest.approx(plan_pay(245, 300))
    assert (tmp_path / "out" / "pay-curves.png").exists()
