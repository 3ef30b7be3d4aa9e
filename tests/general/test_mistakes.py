"""A scheme that cannot be played gets one clear error, and never a NaN."""

from pathlib import Path

import pytest

import inducement

QUOTA = Path(__file__).with_name("one-sided-quota.toml")
ONE_ROW = ("--set", "horizon=2", "--rule", "slow", "--runs", 200)


def refusal(cli, *settings, options=ONE_ROW):
    ran = cli("audit", QUOTA, *options, *(part for x in settings for part in ("--set", x)))
    assert ran.status == 2 and ran.out == "" and "Traceback" not in ran.err
    return " ".join(ran.err.split())


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("principal.contract.bonus=effort", "does not see the agent's action"),
        ("principal.rules.slow.skip=effort > 0", "does not see the agent's action"),
        ("principal.rules.slow={kind='bayes'}", "Use a `fixed` or `formula` rule"),
        ("principal.rules.slow={kind='smoothing', rate=0.5}", "Say what"),
        ("definitions={a='b', b='a + 1'}", "go round in a circle"),
        ("agent.bounds.effort={min=3, max=1}", "`min` must be below `max`"),
        ("agent.bounds.efort={min=0}", "Did you mean 'effort'?"),
        ("definitions.quota=1", "there is no 'quota'"),
        ("conditions.busy={chance=2}", "conditions.busy.chance"),
        ("types.territory={values=[1, 2], chances=[0.5, 0.6]}", "must sum to 1"),
        ("principal.contract.bonus=if(sales, 1)", "Write if(test, a, b)"),
        ("principal.contract.bonus=900 < sales < 1000", "chains comparisons"),
    ],
)
def test_a_formula_or_setting_that_cannot_work(cli, setting, words):
    assert words in refusal(cli, setting)


def test_a_contract_cannot_read_a_stock_that_only_the_agent_knows(cli):
    text = refusal(
        cli, "stocks.tired={next='0.5*tired + effort'}", "principal.contract.bonus=tired"
    )
    assert "cannot compute this stock, as it depends on 'effort'" in text


@pytest.mark.slow
@pytest.mark.parametrize("method", ["auto", "simulate"])
@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("outcomes.gap=1 + log(sales - 950)", "outcomes.gap: 'log(sales - 950)' has no value"),
        ("principal.contract.bonus=sqrt(sales - 950)", "bonus: 'sqrt(sales - 950)' has no value"),
        ("principal.rules.slow.of.territory=log(sales - 1000)", "'log(sales - 1000)' has no value"),
    ],
)
def test_a_formula_with_no_value_is_named_with_its_place(cli, setting, words, method):
    text = refusal(cli, setting, options=(*ONE_ROW, "--method", method))
    assert words in text and ", where sales = " in text


@pytest.mark.slow
def test_a_guarded_formula_is_no_error():
    guarded = {"outcomes.gap": "if(sales > 950, log(sales - 950), 0)", "horizon": 2}
    audit = inducement.audit(inducement.load(QUOTA, guarded), rules="slow", strategies="myopic")
    assert 0 < audit.rows[0].values["gap"] < 7


def test_a_command_that_needs_a_quadratic_game_says_so(cli):
    ran = cli("solve", QUOTA)
    assert ran.status == 2 and "needs a quadratic game" in ran.err


@pytest.mark.parametrize("tolerance", [0, -1, 3, "nan"])
def test_a_tolerance_out_of_range(cli, tolerance):
    assert "tolerance: give a relative" in refusal(cli, options=("--tolerance", tolerance))
