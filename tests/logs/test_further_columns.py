"""Conditions, sizes, estimates, rules and groups; and columns that are formulas of others."""

import io

import numpy as np
import pandas as pd
import pytest

from inducement import InputError
from inducement.files.logs import read_log

TEXT = """\
agent,round,Total use,homes,called,plan,opening,region
b,2,90,10,No,slow,,South.
a,1,40,5,yes,fast,7.5,north
a,2,60,5,FALSE,,7.5,north
b,1,100,20,1,slow,9,south
"""
NAMES = {"signals": ["use"], "actions": ["pay"], "conditions": ["called"], "types": ["habit"]}
COLUMNS = {
    "use": "total_use / homes",
    "weight": "homes",
    "rule": "plan",
    "group": "region",
    "start.habit": "opening",
    "estimate.habit": "2*homes",
}


@pytest.fixture
def read_text(tmp_path):
    def read(text=TEXT, columns=None, **options):
        (tmp_path / "log.csv").write_text(text)
        return read_log(tmp_path / "log.csv", columns=COLUMNS | (columns or {}), **NAMES, **options)

    return read


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet", "frame"])
def test_every_column_is_read_from_every_source(suffix, tmp_path):
    source = frame = pd.read_csv(io.StringIO(TEXT))
    if suffix != "csv":
        frame["called"] = [False, True, False, True]
    if suffix != "frame":
        source = tmp_path / f"log.{suffix}"
        getattr(frame, f"to_{suffix.replace('xlsx', 'excel')}")(source, index=False)
    log = read_log(source, columns=COLUMNS, **NAMES)
    assert log.signals[:, 0].tolist() == [8, 12, 5, 9]
    assert log.conditions[:, 0].tolist() == [1, 0, 1, 0]
    assert log.starts.tolist() == [[7.5], [9]] and log.estimates[:, 0].tolist() == [10, 10, 40, 20]
    assert [log.arm_names[i] for i in log.arms] == ["fast", "slow"]
    assert {*log.groups} == {0, 1} and len(log.group_names) == 2
    assert log.noise_scales**2 == pytest.approx([2, 2, 0.5, 1])
    assert log.of_agents(np.array([1])).noise_scales ** 2 == pytest.approx([0.5, 1])
    assert "use = total_use / homes" in log.summary


def test_our_names_are_read_only_on_request_and_give_way_to_the_users_own():
    frame = pd.DataFrame({"agent": "a", "round": [1, 2], "kg": [3, 4], "rule": [5, 6], "n": 2})
    frame["group"] = ["x", "y"]
    log = read_log(frame, signals=["kg"], actions=[])
    assert log.arms is log.groups is log.weights is log.conditions is None
    columns = {"weight": "kg", "agent.weight": "n"}
    log = read_log(frame, signals=["weight"], actions=["rule"], columns=columns)
    assert log.signals[:, 0].tolist() == [3, 4] and log.actions[:, 0].tolist() == [5, 6]
    assert log.weights.tolist() == [2, 2] and log.arms is None


def test_a_header_wins_over_a_formula_and_a_number_is_no_signal():
    frame = pd.DataFrame({"agent": "a", "round": [1], "kWh": 6, "day": 2, "kWh/day": 7})
    options = {"signals": ["y"], "actions": [], "conditions": ["c"]}
    log = read_log(frame, columns={"y": "kWh/day", "c": "0.5"}, **options)
    assert (log.signals[0, 0], log.conditions[0, 0]) == (7, 0.5)
    with pytest.raises(InputError, match="no column '2021'"):
        read_log(frame, columns={"y": "2021", "c": "0"}, **options)


def test_formulas_and_conditions_work_by_period_and_in_sums():
    wide = {"agent": ["a"], "cost_2021": 10, "cost_2022": 30, "heads": 2, "hot_2021": "y"}
    options = {"signals": ["y"], "actions": [], "conditions": ["hot"]}
    log = read_log(pd.DataFrame(wide | {"hot_2022": "n"}), columns={"y": "cost/heads"}, **options)
    assert log.signals[:, 0].tolist() == [5, 15] and log.conditions[:, 0].tolist() == [1, 0]
    sales = pd.DataFrame({"agent": "a", "round": [1, 1, 2], "p": [2, 3, 4], "q": 5, "hot": 1})
    columns = {"y": "p*q", "weight": "q"}
    log = read_log(sales, columns=columns, sum_rows=["y", "weight"], **options)
    assert log.signals[:, 0].tolist() == [25, 20] and log.weights.tolist() == [10, 5]
    with pytest.raises(InputError, match="another 'hot'"):
        read_log(sales.assign(hot=[1, 0, 1]), columns=columns, sum_rows="y", **options)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (",No,", ",,", "row 2 .* has no 'called'"),
        (",No,", ",maybe,", "row 2, column 'called': 'maybe'"),
        (",called,", ",event,", "no column 'called'.*--column called=NUMBER"),
        ("90,10", "90,0", "row 2: .* no value, where homes is 0, total_use is 90"),
        ("90,10", "90,-3", "row 2 .* weight of -3"),
        (
            "FALSE,,",
            "FALSE,slow,",
            "row 4 .* rule 'slow', and the agent's earlier rows have 'fast'",
        ),
        ("yes,fast", "yes,", "row 3 .* has no 'rule'"),
        (",,7.5", ",,8", "row 4 .* start.habit 8, .*--column estimate.habit"),
        ("Total use", "Total used", "nor a column 'total_use'.*'Total used'"),
        (",region", ",zone", "no column 'region'"),
    ],
)
def test_a_fault_names_its_row_and_cause(read_text, old, new, message):
    with pytest.raises(InputError, match=message):
        read_text(TEXT.replace(old, new))


@pytest.mark.parametrize(
    ("columns", "message"),
    [({"start.habbit": "opening"}, "'start.habit'"), ({"use": "ln(homes)"}, "unknown function")],
)
def test_a_mistyped_option_is_named(read_text, columns, message):
    with pytest.raises(InputError, match=message):
        read_text(columns=columns)
