"""Late entrants under rules that average a raw signal, against sums done by hand."""

import numpy as np
import pandas as pd
import pytest

import inducement
from inducement import Announcer, InputError, next_contracts, rules

SAVINGS = inducement.load("shared-savings")
RAW = {"of": {"need": "spend"}}
ENTRANTS = pd.DataFrame(
    {
        "agent": ["old"] * 4 + ["cheap", "dear"],
        "round": [2014, 2015, 2016, 2017, 2017, 2017],
        "spend": [10000, 10100, 10200, 10300, 4828, 19405],
    }
)


def needs(result):
    return {agent: each.estimate["need"] for agent, each in result.contracts.items()}


def with_entrant(spends):
    """The old agent's four years, and an entrant whose last year is theirs."""
    entrant = {"agent": "new", "round": np.arange(2018 - len(spends), 2018), "spend": spends}
    return pd.concat([ENTRANTS[:4], pd.DataFrame(entrant)])


@pytest.mark.parametrize("clock", ["shared", "own"])
@pytest.mark.parametrize("rule", ["three_years", "slow", rules.HighXOfY(x=2, y=3, **RAW)])
def test_an_entrant_gets_the_first_reading_plus_the_trend(rule, clock):
    found = needs(next_contracts(SAVINGS, ENTRANTS, rule=rule, clock=clock))
    assert (found["cheap"], found["dear"]) == pytest.approx((4938, 19515))
    announcer = Announcer.from_log(SAVINGS, ENTRANTS[:3], rule, clock=clock)
    announcer.observe("cheap", 4828)
    assert announcer.announce("cheap").estimate["need"] == pytest.approx(4938)


@pytest.mark.parametrize(
    ("rule", "clock", "expected"),
    [
        ("slow", "shared", 0.75 * (0.75 * 5330 + 0.25 * 5620) + 0.25 * 5910),
        # The shared calendar publishes after the entrant's second year; an own clock, the third.
        ("three_years", "shared", 0.4 * 5330 + 0.6 * 5620),
        ("three_years", "own", 0.1 * 5330 + 0.3 * 5620 + 0.6 * 5910),
        (rules.Window(weights=(0.5, 0.6), every=9, **RAW), "shared", 1.1 * 5110 + 220),
        (rules.HighXOfY(x=3, y=5, **RAW), "shared", (5330 + 5620 + 5910) / 3),
    ],
)
def test_later_readings_join_the_first_and_the_scenarios_mean_never_does(rule, clock, expected):
    for mean in (10500, 7000):
        scenario = SAVINGS.set({"types.need.mean": mean})
        found = next_contracts(scenario, with_entrant([5000, 5400, 5800]), rule=rule, clock=clock)
        assert needs(found)["new"] == pytest.approx(expected)


@pytest.mark.parametrize("clock", ["shared", "own"])
def test_blank_first_rows_make_an_entrant_and_no_reading_gives_no_contract(clock):
    options = {"rule": "three_years", "clock": clock}
    found = next_contracts(SAVINGS, with_entrant([np.nan] * 3 + [5000]), **options)
    assert needs(found)["new"] == pytest.approx(5110)
    blank = with_entrant([np.nan] * 2)
    assert [(x.agent, x.kind) for x in next_contracts(SAVINGS, blank, **options).held_back] == [
        ("new", "unread")
    ]
    assert "new" in next_contracts(SAVINGS, blank, accept="new", **options).contracts
    announcer = Announcer.from_log(SAVINGS, blank, **options)
    announcer.observe("newer", None)
    for agent in ("new", "newer"):
        with pytest.raises(InputError, match="no reading of need yet"):
            announcer.announce(agent)
        announcer.observe(agent, 5000)
        assert announcer.announce(agent).estimate["need"] == pytest.approx(5110)


def test_agents_of_the_first_round_start_as_in_an_audit_unless_asked():
    first_year, own = ENTRANTS[4:], {"cheap": 4938, "dear": 19515}
    assert needs(next_contracts(SAVINGS, first_year, rule="slow"))["cheap"] == pytest.approx(
        0.75 * 10500 + 0.25 * 4828 + 110
    )
    for options in ({"own_start": True}, {"first_round": 3}):
        assert needs(next_contracts(SAVINGS, first_year, rule="slow", **options)) == pytest.approx(
            own
        )


def test_each_type_starts_from_its_own_first_reading():
    scenario = inducement.load("two-tasks", {"principal.slope": 0}, horizon=8)
    log = pd.DataFrame(
        {"agent": [*"aaabb"], "round": [1, 2, 3, 2, 3], "y1": [0, 0, 0, 2, 1.0]}
    ).assign(y2=[0, 0, 0, np.nan, 1.5])
    rule = rules.Smoothing(rate=0.25, of={"a": "y1", "b": "y2"})
    found = next_contracts(scenario, log, rule=rule).contracts["b"]
    assert found.estimate == pytest.approx({"a": 1.75, "b": 1.5})
