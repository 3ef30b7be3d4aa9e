"""Keeping some rows, and adding rows up."""

import numpy as np
import pandas as pd
import pytest

from inducement.files.logs import read_log
from inducement.spec.errors import InputError

TEXT = """agent,round,track,size,day,y
a,1,1,900,31/01/2024,1
b,1,2.0,"1,200.5",01/02/2024,2
c,1,3,,29/02/2024,4
d,1,,15,01/03/2024,8
"""


@pytest.mark.parametrize(
    ("where", "kept"),
    [
        ("track=1", "a"),
        (["track=1", "Track = 2"], "ab"),
        ({"track": [2, 3], "agent": "c"}, "c"),
        ("track!=1", "bcd"),
        ("track!=", "abc"),
        ({"track": None}, "d"),
        (["size>100", "size<=900"], "a"),
        ("size>1000", "b"),
        ("day<=2024-02", "abc"),
        ("day>2024-02-01", "cd"),
        ("y>=4", "cd"),
    ],
)
def test_where_keeps_rows_and_counts_the_rest(read, where, kept):
    log = read(TEXT, where=where)
    assert "".join(log.agent_ids) == kept
    assert f"{4 - len(kept)} left out by --where" in log.summary
    assert log.source_rows.tolist() == [2 + "abcd".index(agent) for agent in kept]


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("trak=1", "Did you mean 'track'"),
        ("track=7", "no row has the value '7'"),
        ("agent!=z", "no row has the value 'z'"),
        ("track", "HEADER=VALUE"),
        (["track=1", "agent=b"], "no row meets"),
        ("agent>3", "row 2, column 'agent'"),
        ("size>big", "compare with a number"),
    ],
)
def test_a_bad_condition_is_named(read, where, message):
    with pytest.raises(InputError, match=message):
        read(TEXT, where=where)


@pytest.mark.parametrize(
    ("rounds", "where"),
    [
        ("2023-12-31|2024-01-01|2024-01-02", "round>=2024"),
        ("2023-12-31|2024-01-01|2024-01-02", "round>2023"),
        ("2023-12-31|2024-01-01|2024-01-02", "round=2024-01"),
        ("2023Q4|2024Q1|2024Q2", "round>2023"),
        ("FY2023|FY2024|FY2025", "round>2023"),
        ("Round 9|Round 10|Round 11", "round>=10"),
    ],
)
def test_where_knows_how_rounds_are_written(read, rounds, where):
    rows = "".join(f"a,{label},{at}\n" for at, label in enumerate(rounds.split("|")))
    assert read(f"agent,round,y\n{rows}", where=where).signals[:, 0].tolist() == [1, 2]


def test_a_labelled_total_is_not_summed_with_its_parts(read):
    rows = "a,tea,1,10|a,soap,1,20|a,Total,1,30|b,tea,1,5|b,Total,1,5".replace("|", "\n")
    text = f"agent,product,round,y\n{rows}\n"
    with pytest.raises(InputError, match=r"row 4 .* is a total.*'product!=Total'"):
        read(text, sum_rows="y")
    assert read(text, sum_rows="y", where="product!=Total").signals[:, 0].tolist() == [30, 5]
    assert read(text.replace("Total", "rice"), sum_rows="y").signals[:, 0].tolist() == [60, 10]


def test_rows_that_are_left_out_need_not_be_readable(read):
    log = read("id,round,y\na,1,1\nTotal,all,lots\n", columns={"agent": "id"}, where="agent!=Total")
    assert log.agent_ids.tolist() == ["a"]


def test_sums_match_pandas():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "agent": random.integers(0, 12, 2000),
            "round": random.choice(pd.date_range("2023-10-01", "2024-03-31"), 2000),
            "y": random.normal(50, 30, 2000).round(2),
            "paid": random.random(2000) < 0.9,
        }
    )
    frame["u"] = frame["round"].dt.month / 10
    options = {"where": {"paid": True}, "sum_rows": ["y"], "round_step": "month"}
    log = read_log(frame, signals=["y"], actions=["u"], **options)
    groups = frame[frame["paid"]].groupby(["agent", frame["round"].dt.to_period("M")])
    np.testing.assert_allclose(log.signals[:, 0], groups["y"].sum())
    np.testing.assert_allclose(log.actions[:, 0], groups["u"].first())
    assert log.round_label(log.round_count) == "2024-04"
    early = frame[frame["round"] < "2024-03-10"]
    with pytest.raises(InputError, match="only part of round 2024-03"):
        read_log(early, signals=["y"], actions=[], **options)
    assert (
        read_log(early, signals=["y"], actions=[], as_written="2024-03", **options).round_count == 6
    )


@pytest.mark.parametrize(
    ("rows", "names", "message"),
    [
        ("a,1,1,5\na,1,2,6", "y", "row 2.*another 'u'"),
        ("a,1,1,5\na,1,,5", "y", "row 3.*sum is unknown"),
        ("a,1,1,5", "z", "not a signal or an action"),
        ("a,1,1,5\na,1,2,5", (), "row 3.*repeats.*--sum-rows"),
        ("a,1,811,\na,1,207,\na,1,1018,\nb,1,640,\nb,1,315,\nb,1,955,", "y", "row 4.*twice"),
    ],
)
def test_a_doubtful_sum_is_refused(read, rows, names, message):
    with pytest.raises(InputError, match=message):
        read(f"agent,round,y,u\n{rows}\n", sum_rows=names)
