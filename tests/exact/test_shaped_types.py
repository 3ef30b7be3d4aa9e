"""Lognormal and listed types, quitting and plausible ranges in the exact solver."""

import numpy as np
import pytest
from scipy import stats

import inducement

LOGNORMAL = {"mean": 2, "sd": 1, "distribution": "lognormal"}
LISTED = {"values": [4, 1, 2], "chances": [0.2, 0.5, 0.3]}


def quota(types, outside_cost=None, **changes):
    agent = {"actions": ["work"], "cost": "work^2/2 - pay"}
    tables = {
        "horizon": 5,
        "types": types,
        "signals": {"sales": {"value": "skill + work", "noise_sd": 1}},
        "principal": {
            "actions": ["pay"],
            "cost": "pay - sales",
            "contract": {"pay": "(sales - skill)/2"},
            "rules": {
                "fixed": {"kind": "fixed"},
                "slow": {"kind": "smoothing", "rate": 0.3, "of": dict.fromkeys(types, "sales")},
            },
        },
        "agent": agent if outside_cost is None else agent | {"outside_cost": outside_cost},
    }
    return inducement.from_formulas(**tables | changes)


def fixed_row(scenario, **options):
    (row,) = inducement.audit(scenario, rules=["fixed"], strategies=["myopic"], **options).rows
    assert row.method == "exact"
    return row


@pytest.mark.slow
def test_correlated_and_growing_types_agree_with_simulation():
    types = {
        "skill": LOGNORMAL | {"trend": 0.1},
        "luck": LOGNORMAL | {"sd": 0.5},
        "mood": {"mean": 0, "sd": 1, "drift_sd": 0.5},
        "rank": LISTED,
    }
    scenario = quota(
        types,
        correlations=[["skill", "luck", 0.6], ["skill", "mood", -0.7]],
        outcomes={"first": "skill*luck", "second": "skill*mood", "third": "rank^2 + skill^2"},
    )
    options = {"rules": ["slow"], "strategies": ["patient"]}
    (exact,) = inducement.audit(scenario, **options).rows
    (sampled,) = inducement.audit(scenario, method="simulate", runs=100_000, **options).rows
    assert exact.method == "exact"
    for name, value in exact.values.items():
        assert value == pytest.approx(sampled.values[name], abs=4 * sampled.stderrs[name] + 1e-9)


def test_those_who_quit_are_the_types_below_a_threshold():
    """Under the fixed rule the agent's cost is −1/8 − (skill − its mean)/2."""
    variance = np.log(1.25)
    below = stats.lognorm(variance**0.5, scale=2 * np.exp(-variance / 2)).cdf(1.75)
    assert fixed_row(quota({"skill": LOGNORMAL}, 0)).quit_share == pytest.approx(below, abs=1e-5)
    assert fixed_row(quota({"skill": LISTED}, 0)).quit_share == pytest.approx(0.5)
    assert fixed_row(quota({"skill": LISTED}, -0.5)).quit_share == pytest.approx(0.8)


@pytest.mark.parametrize("skill", [LOGNORMAL, LISTED])
def test_a_given_type_has_no_spread(skill):
    row = fixed_row(
        quota({"skill": skill}, 0, outcomes={"square": "skill^2"}), given_type={"skill": 4}
    )
    assert (row.values["square"], row.quit_share) == pytest.approx((16, 0))


def test_quitting_averages_over_the_first_conditions():
    """The cost rises by E[heat² + rain] = 1 + 4 + 0.25, whatever the type."""
    scenario = quota(
        {"skill": {"mean": 2, "sd": 1}},
        conditions={
            "heat": {"mean": 1, "sd": 2, "persistence": 0.9, "notice": 1},
            "rain": {"chance": 0.25, "notice": 1},
        },
        agent={"actions": ["work"], "cost": "work^2/2 - pay + heat^2 + rain", "outside_cost": 5.25},
    )
    assert fixed_row(scenario).quit_share == pytest.approx(stats.norm.cdf(-0.25))


def test_the_chance_of_leaving_a_range_is_not_taken_to_be_gaussian():
    (breach,) = fixed_row(quota({"skill": LISTED}, plausible={"skill": {"max": 3.9}})).breaches
    assert breach.probability == pytest.approx(0.2, abs=4 * breach.stderr)


def test_with_gaussian_conditions_that_chance_is_exact():
    scenario = quota(
        {"skill": {"mean": 2, "sd": 1}},
        conditions={"heat": {"mean": 1, "sd": 2}},
        outcomes={"both": "heat + skill"},
        plausible={"both": {"min": 0}},
    )
    (breach,) = fixed_row(scenario).breaches
    assert (breach.probability, breach.stderr) == (pytest.approx(stats.norm.cdf(-3 / 5**0.5)), None)


def test_a_correlated_listed_type_is_left_to_another_solver():
    scenario = quota({"skill": LISTED, "luck": LOGNORMAL}, correlations=[["skill", "luck", 0.5]])
    with pytest.raises(inducement.NoSolutionError, match="'skill' is listed and is correlated"):
        inducement.audit(scenario, method="exact")
