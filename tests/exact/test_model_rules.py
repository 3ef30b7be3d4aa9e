"""Filters, and readings through the model, in games with conditions or stocks."""

import pytest

import inducement
from inducement.rules import Bayes, ExploreThenCommit, Lagged, Smoothing, Thompson


def weather(signal, **changes):
    """The agent is paid for output above the estimate, less all that the signal adds to it."""
    tables = {
        "horizon": 8,
        "types": {"skill": {"mean": 2, "sd": 1, "drift_sd": 0.3, "trend": 0.1}},
        "signals": {"sales": {"value": f"skill + work + {signal}", "noise_sd": 1}},
        "principal": {
            "actions": ["pay"],
            "cost": "pay - work",
            "contract": {"pay": f"(sales - skill - ({signal}))/2"},
        },
        "agent": {"actions": ["work"], "cost": "work^2/2 - pay"},
    }
    return inducement.from_formulas(**tables | changes)


CONDITIONS = {
    "conditions": {"rain": {"chance": 0.3}, "heat": {"mean": 1, "sd": 2, "persistence": 0.5}},
    "stocks": {"total": {"start": 0, "next": "total + sales"}},
}


@pytest.mark.slow
def test_what_the_principal_can_see_is_taken_out_of_the_signal():
    rules = [Lagged(every=2), Smoothing(rate=0.4)]
    games = weather("3*rain*heat + total/10", **CONDITIONS), weather("0")
    rows = (inducement.audit(x, rules=rules, strategies=["patient"]).rows for x in games)
    for own, plain in zip(*rows, strict=True):
        assert own.agent_gain > 0
        assert own.method == "exact"
        assert own.values == pytest.approx(plain.values, abs=1e-9)


def test_a_filter_with_draws_of_its_own_is_not_exact_and_survives_gaps():
    scenario = weather("heat", **CONDITIONS)
    inducement.check_rule(Thompson(), scenario)
    with pytest.raises(inducement.NoSolutionError, match="not linear"):
        inducement.audit(scenario, rules=[Thompson()], method="exact")


@pytest.mark.parametrize("rule", [Bayes(), Smoothing(rate=0.5)])
@pytest.mark.parametrize(
    ("term", "cause"),
    [("rain*skill", "changes with the conditions"), ("tired", "unseen stock 'tired'")],
)
def test_a_signal_that_cannot_be_read_names_what_would_work(rule, term, cause):
    scenario = weather(
        "0",
        conditions=CONDITIONS["conditions"],
        stocks={"tired": {"start": 0, "next": "work"}},
        signals={"sales": {"value": f"skill + work + {term}", "noise_sd": 1}},
    )
    with pytest.raises(inducement.InputError, match=cause + r'.*of = \{ skill = "sales" \}'):
        inducement.audit(scenario, rules=[rule])


def test_exploration_has_no_default_length():
    with pytest.raises(inducement.InputError, match="explore = 5"):
        inducement.audit(weather("heat", **CONDITIONS), rules=[ExploreThenCommit()])
