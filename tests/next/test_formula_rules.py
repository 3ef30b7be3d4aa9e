"""Rules that are written as formulas, on real records."""

import numpy as np
import pandas as pd
import pytest
from panels import simulated, values_of

import inducement
from inducement import Announcer, InputError, next_contracts, rules

SAVINGS = inducement.load("shared-savings", history=0)
RAW = {"of": {"need": "spend"}}


def log_of(**spends):
    rows = [(agent, t, x) for agent, each in spends.items() for t, x in enumerate(each, 1)]
    return pd.DataFrame(rows, columns=["agent", "round", "spend"])


@pytest.mark.parametrize(
    "rule",
    [
        rules.Formula(
            next={"need": "min(need, spend) + 0.1*paid"},
            memory={"paid": {"start": 0, "next": "paid + max(bonus, 0)"}},
        ),
        rules.Smoothing(rate=0.5, skip="spend > 10500", **RAW),
        rules.Window(size=2, skip="bonus < 0"),
    ],
)
def test_it_announces_what_the_simulated_principal_did(rule):
    audit = simulated(SAVINGS, rule, runs=12)
    log, estimates = audit.log(), audit.paths["need_estimate"].to_numpy().reshape(12, -1)
    for kept in (log, log.drop(columns="bonus")):
        found = next_contracts(SAVINGS, kept[kept["round"] < 7], rule=rule)
        assert found.table["need_estimate"].values == pytest.approx(estimates[:, 6])
    announcer = Announcer(SAVINGS, rule)
    for row in log[(log["agent"] == log["agent"][0]) & (log["round"] < 7)].itertuples():
        announcer.observe("a", row.spend, row.bonus)
    assert announcer.announce("a").estimate["need"] == pytest.approx(estimates[0, 6])
    with_rule = inducement.fit(SAVINGS, log, rule=rule)
    assert values_of(with_rule) == pytest.approx(values_of(inducement.fit(SAVINGS, log)))
    assert not with_rule.remarks


def test_a_formula_waits_for_the_signals_and_actions_that_it_reads():
    rule, log = rules.Formula(next={"need": "need - bonus"}), log_of(a=[10100, np.nan, 10010])
    # The bonuses are 200, unknown, and 200 again once the gap has added a year's trend of 110.
    assert next_contracts(SAVINGS, log, rule=rule).contracts["a"].estimate["need"] == 10210
    logged = next_contracts(SAVINGS, log.assign(bonus=[200, 290, np.nan]), rule=rule)
    assert logged.contracts["a"].estimate["need"] == 10010


def test_a_formula_takes_the_signals_as_they_stand_under_any_slope():
    rule, log = rules.Formula(next={"need": "max(need, spend)"}), log_of(a=[11000, 10900])
    for options in ({"past_slope": -0.1}, {"slope_is_new": True}):
        found = next_contracts(SAVINGS, log, rule=rule, **options)
        assert found.contracts["a"].estimate["need"] == 11000


def test_a_slip_that_leaves_a_formula_with_no_value_holds_back_its_agent_alone():
    rule = rules.Formula(next={"need": "sqrt(need*spend)"})
    log = log_of(a=[9000, -999, 9100], b=[10000, 10100, 10300], c=[11000, 11200, 11100])
    found = next_contracts(SAVINGS, log, rule=rule)
    assert [hold.row for hold in found.held_back] == [1] and list(found.contracts) == ["b", "c"]
    with pytest.raises(InputError, match=r"agent 'a', round 3.*next.need = \"sqrt"):
        next_contracts(SAVINGS, log, rule=rule, accept="a")


def test_a_mistyped_action_is_held_under_a_formula_that_reads_it():
    rule = rules.Formula(next={"need": "need - bonus"})
    log = simulated(SAVINGS, rule, runs=12).log()
    log.loc[11, "bonus"] = 1e7
    assert [(x.row, x.name) for x in next_contracts(SAVINGS, log, rule=rule).held_back] == [
        (11, "bonus")
    ]
