"""Agents and rounds in several columns, and files with a column per period."""

import numpy as np
import pandas as pd
import pytest

from inducement.files.logs import read_log
from inducement.spec.errors import InputError

NAMES = {"signals": ["y"], "actions": ["u"]}


def in_parts(read, header, rows, **options):
    text = f"agent,{header},y\n" + "".join(f"a,{row},1\n" for row in rows.split("|"))
    return read(text, columns={"round": header.split(",")}, **options)


@pytest.mark.parametrize(
    ("header", "rows", "rounds", "coming"),
    [
        ("year,month", "2023,11|2023,12|2024,2", [0, 1, 3], "2024-03"),
        ("Month,Year", "Nov,2023|December,2023|feb.,2024", [0, 1, 3], "2024-03"),
        ("Jahr,Monat", "2023,12|2024,01", [0, 1], "2024-02"),
        ("year,month", "2023.0,12.0|2024.0,1.0", [0, 1], "2024-02"),
        ("year,month", "2.023E+03,1.2E+01|2.024E+03,1E+00", [0, 1], "2024-02"),
        ("year,month", "1.999,12|2.000,1", [0, 1], "2000-02"),
        ("year,month", "23,11|24,1", [0, 2], "2024-02"),
        ("anno,mese", "2023,dicembre|2024,gennaio", [0, 1], "2024-02"),
        ("year,half", "2023,1|2024,1|2024,2", [0, 2, 3], "2025H1"),
        ("year,period", "2023,M12|2024,M01", [0, 1], "2024-02"),
        ("year,quarter,month", "2023,4,12|2024,1,1", [0, 1], "2024-02"),
        ("year,qtr", "2023,3|2023,4|2024,2", [0, 1, 3], "2024Q3"),
        ("a,b", "FY2023,Q4|FY2024,Q1", [0, 1], "2024Q2"),
        ("year,quarter", "2023-24,4|2024-25,1", [0, 1], "2024Q2"),
        ("year,week", "2020,51|2020,52|2021,1|2021,3", [0, 1, 2, 4], "2021w4"),
        ("year,week", "2020,52|2020,53|2021,1", [0, 1, 2], "2021-W02"),
        ("year,week", "2023,52|2023,53|2024,1", [0, 1, 2], "2024 1 +1"),
        ("day,month,year", "28,2,2024|29,2,2024|1,3,2024", [0, 1, 2], "2024-03-02"),
        ("year,half", "2023,H2|2024,H1|2024,H2", [0, 1, 2], "2025H1"),
        ("treatment,period", "1,9|1,10|2,1|2,2", [0, 1, 2, 3], "2 2 +1"),
        ("week,day", "1,Sun|2,Mon|2,Tuesday", [0, 1, 2], "2 Tuesday +1"),
        ("fiscal year,fiscal month", "2023,12|2024,1", [0, 1], "2024 1 +1"),
        ("date,shift", "2024-01-31,2|2024-02-01,1", [0, 1], "2024-02-01 1 +1"),
        ("month", "Nov|Dec|Feb", [0, 1, 3], "Mar"),
    ],
)
def test_a_round_in_parts(read, header, rows, rounds, coming):
    for order in (1, -1):
        log = in_parts(read, header, "|".join(rows.split("|")[::order]))
        assert log.rounds.tolist() == rounds
        assert log.source_rows.tolist() == list(range(2, len(rounds) + 2))[::order]
        assert log.round_label(log.round_count) == coming


@pytest.mark.parametrize(
    ("header", "rows", "message"),
    [
        ("year,month", "2023,12|2023,13", "row 3.*not a date"),
        ("year,month", "2023,12|2023,Total", "row 3, column 'month'.*'Total'"),
        ("year,month", "2023,12|2024,", "row 3, column 'month'.*blank"),
        ("Fiscal Year,month", "2024,Dec|2024,Jan", "financial year"),
        ("treatment,period", "1,1|1,2|1,5", "row 4.*how many rounds"),
        ("year,month", "1,10|1,11|2,1", "row 4.*how many rounds"),
        ("year,period", "2023,1|2024,1|2024,2", "row 3.*how many rounds"),
        ("period,treatment", "1,1|2,1|1,2|2,2", "count 'period' within each 'treatment'"),
        ("year,period", "2023,1|2023,2|2032,1", "row 4.*how many rounds"),
    ],
)
def test_unclear_parts_are_named(read, header, rows, message):
    with pytest.raises(InputError, match=message):
        in_parts(read, header, rows)


def test_a_month_is_not_read_without_its_year(read):
    text = "agent,year,month,y\na,2023,12,1\na,2024,1,2\n"
    with pytest.raises(InputError, match="'round=year' --column 'round=month'"):
        read(text, columns={"round": "month"})
    running = "agent,year,month,y\na,2023,1,1\na,2024,2,2\n"
    assert read(running, columns={"round": "month"}).rounds.tolist() == [0, 1]


def test_an_agent_in_parts(read):
    text = "session,subject,round,y\nb,1,1,1\na,10,1,2\n,,,\na,9,1,3\n"
    log = read(text, columns={"agent": ["session", "subject"]})
    assert log.agent_ids.tolist() == ["a / 9", "a / 10", "b / 1"]
    assert log.signals[:, 0].tolist() == [3, 2, 1]
    for rows, message in [("c,,1,1", "row 6.*blank"), ("x / y,z,1,1\nx,y / z,2,1", "same id")]:
        with pytest.raises(InputError, match=message):
            read(text + rows, columns={"agent": ["session", "subject"]})


@pytest.mark.parametrize("columns", [{"y": ["y", "u"]}, {"agent": ["agent", "agent"]}, {"u": []}])
def test_no_header_wins_over_another(read, columns):
    with pytest.raises(InputError, match="Give it one"):
        read("agent,round,y,u\na,1,2,3\n", columns=columns)


@pytest.mark.parametrize(
    ("titles", "columns", "coming"),
    [
        ("2021,2022,2023", {}, "2024"),
        ("2021 [YR2021],2022 [YR2022],2023 (est.)", {}, "2024"),
        ("X2021,X2022,X2023", {}, "2024"),
        ("Nov-23,Dec-23,Jan-24", {}, "2024-02"),
        ("Q3 2023,Q4 2023,Q1 2024", {}, "2024Q2"),
        ("Okt 2023,Nov 2023,Dez 2023", {}, "2024-01"),
        ("2023-S1,2023-S2,2024-S1", {}, "2024H2"),
        ("Nov,Dec,Jan", {}, "Feb"),
        ("Week 1,Week 2,Week 3", {}, "4"),
        ("y1,y2,y3", {}, "4"),
        ("2021 Y,2022 Y,2023 Y", {}, "2024"),
        ("Sales_2023_11,Sales_2023_12,Sales_2024_01", {"y": "sales"}, "2024-02"),
        ("task.1.player.n,task.2.player.n,task.3.player.n", {"y": "task.{round}.player.n"}, "4"),
    ],
)
def test_a_column_per_period(read, titles, columns, coming):
    log = read(f"agent,note,{titles},Total\na,x,1,2,4,7\nb,x,,..,5,5\n", columns=columns)
    assert (log.agents.tolist(), log.rounds.tolist()) == ([0, 0, 0, 1], [0, 1, 2, 2])
    assert log.signals[:, 0].tolist() == [1, 2, 4, 5]
    assert log.source_rows.tolist() == [2, 2, 2, 3]
    assert log.round_label(log.round_count) == coming


def test_several_measures_per_period_match_the_long_form():
    random = np.random.default_rng(0)
    index = pd.MultiIndex.from_product([range(20), range(2018, 2024)], names=["agent", "round"])
    long = pd.DataFrame(random.normal(size=(120, 3)), index, ["y", "z", "u"])
    long = long.sample(frac=0.8, random_state=0)
    names = {"signals": ["y", "z"], "actions": ["u"]}
    expected, pivot = read_log(long, **names), long.unstack()
    flat = pivot.set_axis([f"{name}_{year}" for name, year in pivot.columns], axis=1)
    for wide in (pivot, flat.sample(frac=1, axis=1, random_state=0)):
        log = read_log(wide, **names)
        for field in ("agents", "rounds", "signals", "actions"):
            np.testing.assert_array_equal(getattr(log, field), getattr(expected, field))


def test_an_indicator_table_with_empty_years(read, listed):
    text = (
        '"Data Source","Indicators",\n\n"Country Name","Indicator","2019","2020","2021","2022",\n'
        '"Korea, Rep.","GDP","","1.5","2.5","",\n"Korea, Rep.","CO2","7","8","9","",\n'
        '"Chad","GDP","","","","",\n'
    )
    options = {"columns": {"agent": "Country Name"}}
    log = read(text, where={"Indicator": "GDP"}, **options)
    assert log.agent_ids.tolist() == ["Chad", "Korea, Rep."]
    assert log.round_label(0) == "2020" and log.round_count == 2
    log = read(text, where=["Indicator=CO2", "round>=2020"], **options)
    assert listed(log) == {("Korea, Rep.", "2020"): 8, ("Korea, Rep.", "2021"): 9}


def test_years_down_and_months_across(read, listed):
    log = read("agent,year,Jan,Dec\na,2023,,1\na,2024,2,\n", columns={"round": "year"})
    assert listed(log) == {("a", "2023-12"): 1, ("a", "2024-01"): 2}


def test_doubtful_wide_files(read):
    with pytest.raises(InputError, match="no column 'y'"):
        read("agent,round,y1,y2\na,1,2,3\n")
    with pytest.raises(InputError, match="columns 2 and 3"):
        read("agent,2021,2021,2022\na,1,2,3\n")
    with pytest.raises(InputError, match=r"no column 'agent'\."):
        read("plant,2021,2022\na,1,2\n")
    with pytest.raises(InputError, match="--column u=u"):
        read("agent,u,2021,2022\na,5,1,2\n")
    assert read("agent,u,2021,2022\na,5,1,2\n", columns={"u": "u"}).actions.tolist() == [[5], [5]]
    assert "'2023 plan'" in read("agent,2021,2022,2023 plan\na,1,2,3\n").warnings[0]


def test_no_period_is_skipped_for_its_header(read):
    text = "agent,Jan-24,Feb-24,Mrach-24,Apr-24\na,1,2,3,4\n"
    with pytest.raises(InputError, match="column 4, 'Mrach-24', stands where a period is missing"):
        read(text)
    assert read(text, as_written="Mrach-24").rounds.tolist() == [0, 1, 3]
    assert read("agent,set,2021,note,2022,2023\na,x,1,y,2,3\n").rounds.tolist() == [0, 1, 2]
    assert "'y_2023_rev'" in read("agent,y_2021,y_2022,y_2023_rev\na,1,2,3\n").warnings[0]


def test_a_quarter_among_its_months_is_not_a_round(read):
    text = "agent,Jan,Feb,Mar,Q1,Apr\na,1,2,3,6,4\n"
    with pytest.raises(InputError, match=r"'Jan' and 'Q1' are of different kinds.*'round!=Q1'"):
        read(text)
    assert read(text, where="round!=Q1").signals[:, 0].tolist() == [1, 2, 3, 4]


def test_a_pivot_of_periods_in_parquet(tmp_path):
    wide = pd.DataFrame([[1.0, 2.0]], ["a"], pd.period_range("2024-05", periods=2, freq="M"))
    wide.rename_axis("agent").to_parquet(tmp_path / "log.parquet")
    assert read_log(tmp_path / "log.parquet", **NAMES).round_label(2) == "2024-07"


def test_the_tables_of_a_ztree_session(read, listed):
    rows = [
        "1 globals Period NumPeriods",
        "1 globals 1 2",
        "1 subjects Period Subject y",
        "1 subjects 1 1 10",
        "1 subjects 1 2 20",
        "1 contracts Period Subject y",
        "1 contracts 1 1 99",
        "2 subjects Period Subject Group y",
        "2 subjects 1 1 1 11",
        "2 subjects 1 2 1 21",
        "2 session Subject FinalProfit",
    ]
    text = "".join(f"240131_0930 {row}\r\n" for row in rows).replace(" ", "\t")
    log = read(text, "s.xls", columns={"agent": "Subject", "round": ["treatment", "Period"]})
    assert list(listed(log).values()) == [10, 11, 20, 21]
    assert log.source_rows.tolist() == [4, 9, 5, 10]
    assert "3 left out" in log.summary
