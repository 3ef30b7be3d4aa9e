import numpy as np
import pandas as pd
import pytest

from inducement.spec.errors import InputError


def dated(labels):
    labels = labels.split("|") if isinstance(labels, str) else labels
    return "agent;round;y\n" + "".join(f"a;{label};1\n" for label in labels)


@pytest.mark.parametrize(
    ("labels", "rounds", "coming"),
    [
        ("5|6|8", [0, 1, 3], "9"),
        ("2014|2016", [0, 2], "2017"),
        ("1.0|2.0|3.0", [0, 1, 2], "4"),
        ("1.000|2.000", [0, 1], "3"),
        ("999|1,000|1,001", [0, 1, 2], "1002"),
        ("1.000000e+00|2.000000e+00", [0, 1], "3"),
        ("Round 9|Round 10", [0, 1], "11"),
        ("2010-11|2011-12|2013-14", [0, 1, 3], "2014"),
        ("202411|202412|202502", [0, 1, 3], "2025-03"),
        ("20241230|20241231|20250101", [0, 1, 2], "2025-01-02"),
        ("2024-11|2024-12|2025-02", [0, 1, 3], "2025-03"),
        ("2024m9|2024m10", [0, 1], "2024-11"),
        ("Sept. 2024|October 2024", [0, 1], "2024-11"),
        ("Mar-24|Apr-24", [0, 1], "2024-05"),
        ("2024Q3|2024Q4|2025Q2", [0, 1, 3], "2025Q3"),
        ("2024Q3|2025Q1", [0, 2], "2025Q2"),
        ("2024-03|2024-06|2024-09", [0, 1, 2], "2024-12"),
        ("FY23 Q4|FY24 Q1", [0, 1], "2024Q2"),
        ("2023H1|2024H1|2024H2", [0, 2, 3], "2025H1"),
        ("2023-S2|2024-S1", [0, 1], "2024H2"),
        ("Feb 2024|März 2024|Mai 2024", [0, 1, 3], "2024-06"),
        ("15 juin 2024|15 juillet 2024|15 août 2024", [0, 1, 2], "2024-09-15"),
        ("Q4 2024", [0], "2025Q1"),
        ("9999-W51|9999-W52", [0, 1], "10000-W01"),
        ("2020-W52|2020-W53", [0, 1], "2021-W01"),
        ("2023-11-30|2023-12-31|2024-01-31", [0, 1, 2], "2024-02-29"),
        ("2023-01-30|2023-02-28|2023-03-30", [0, 1, 2], "2023-04-30"),
        ("2023-02-01|2023-03-01", [0, 1], "2023-04-01"),
        ("2024-02-29|2024-03-29|2024-04-30", [0, 1, 2], "2024-05"),
        ("2024-03-31|2024-06-30|2024-12-31", [0, 1, 3], "2025-03-31"),
        ("2014-07-01|2016-07-01", [0, 2], "2017-07-01"),
        ("01/02/2024|08/02/2024|22/02/2024", [0, 1, 3], "2024-02-29"),
        ("01.02.2024|01.03.2024", [0, 1], "2024-04-01"),
        ("1/1/24|1/15/24|1/29/24", [0, 1, 2], "2024-02-12"),
        ("Monday, March 4th, 2024|Monday, March 11th, 2024", [0, 1], "2024-03-18"),
        ("2024-01-04|2024-01-05|2024-01-08|2024-01-09", [0, 1, 2, 3], "2024-01-10"),
        ("2024-03-30T00:00+01:00|2024-03-31T00:00+01:00", [0, 1], "2024-04-01"),
        ("2024-01-05", [0], "2024-01-05 +1"),
    ],
)
def test_rounds_go_on_their_natural_grid(read, labels, rounds, coming):
    log = read(dated(labels))
    assert log.rounds.tolist() == rounds
    assert log.round_label(log.round_count) == coming


@pytest.mark.parametrize(
    ("labels", "message", "options", "rounds"),
    [
        ("0|5|10", "row 3.*round-step.*5 if", {"round_step": "5"}, [0, 1, 2]),
        ("0|5|10", "round-step", {"round_step": 1}, [0, 5, 10]),
        ("2014|2015|20166", "row 4.*'20166'", {"round_step": "rank"}, [0, 1, 2]),
        ("45292|45323", "row 2.*date-format 'excel'", {"date_format": "excel"}, [0, 1]),
        ("45292|45323", "round-step 1", {"round_step": 1}, [0, 31]),
        ("1704067200|1704153600", "date-format '%s'", {"date_format": "%s"}, [0, 1]),
        ("20243|20244|20251", "%Y%q", {"date_format": "%Y%q"}, [0, 1, 2]),
        ("202403|202404|202501", "%Y%q", {"date_format": "%Y%m"}, [0, 1, 10]),
        ("202451|202452|202501", "%G%V", {"date_format": "%G%V"}, [0, 1, 2]),
        (
            "01/02/2024|01/03/2024",
            "row 2.*02-01 or 2024-01-02",
            {"date_format": "%d/%m/%Y"},
            [0, 1],
        ),
        ("2024-01-03|2024-01-09|2024-01-26", "unclear", {"round_step": "week"}, [0, 1, 3]),
        ("2024-01-30|2024-02-02|2024-04-11", "unclear", {"round_step": "month"}, [0, 1, 3]),
        ("2024-01-30|2024-04-02|2024-04-11", "unclear", {"round_step": "rank"}, [0, 1, 2]),
        ("2024-01-03 9:00 AM|2024-01-03 1:00 PM", "repeats.*rank", {"round_step": "rank"}, [0, 1]),
    ],
)
def test_an_unclear_calendar_is_asked_about(read, labels, message, options, rounds):
    with pytest.raises(InputError, match=message):
        read(dated(labels))
    log = read(dated(labels), **options)
    assert log.rounds.tolist() == rounds
    assert log.source_rows.tolist() == list(range(2, 2 + len(rounds)))


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        ("1|2|two", {}, "row 4.*'two'"),
        ("1|2|2.5", {}, "row 4.*'2.5'"),
        ("2024-02-28|2024-02-30", {}, "row 3.*'2024-02-30'"),
        ("2024-02-28 25:99|2024-02-29 01:00", {}, "row 2.*25:99"),
        ("45292|99999999999", {"date_format": "excel"}, "row 3.*not a date"),
        ("spring|summer", {}, "row 2.*date-format"),
        ("0|5|12", {"round_step": 5}, "row 4.*between rounds"),
        ("1|2", {"round_step": "month"}, "is a number"),
        ("1|2", {"round_step": 0}, "positive whole"),
    ],
)
def test_a_bad_round_is_named(read, labels, options, message):
    with pytest.raises(InputError, match=message):
        read(dated(labels), **options)


@pytest.mark.parametrize("frequency", ["D", "B", "W", "2W", "MS", "ME", "QS", "QE", "YS", "YE"])
def test_the_calendar_agrees_with_pandas_calendars(read, frequency):
    random = np.random.default_rng(1)
    for spelling in ["%Y-%m-%d", "%d %B %Y", "%b %d, %Y", "%Y/%m/%d %H:%M:%S"]:
        start = pd.Timestamp("1965-01-01") + pd.Timedelta(days=random.integers(20_000))
        calendar = pd.date_range(start, periods=30, freq=frequency)
        present = np.delete(np.arange(24), random.choice(np.arange(1, 23), 4, replace=False))
        log = read(dated(calendar[random.permutation(present)].strftime(spelling)))
        assert log.rounds.tolist() == present.tolist()
        assert [log.round_label(i) for i in range(30)] == list(calendar.strftime("%Y-%m-%d"))


@pytest.mark.parametrize(
    ("labels", "options", "read_as"),
    [
        ("45322|45351|45382", {"date_format": "excel"}, "2024-01-31 2024-02-29 2024-03-31"),
        (
            "45292.5|45292.5416666667",
            {"date_format": "excel", "round_step": "hour"},
            "2024-01-01T12:00 2024-01-01T13:00",
        ),
        ("1704067200000|1704153600000", {"date_format": "%s"}, "2024-01-01 2024-01-02"),
        (
            "45292|45323|45352",
            {"date_format": "excel", "where": "round>=2024-02"},
            "2024-02-01 2024-03-01",
        ),
    ],
)
def test_dates_that_are_written_as_counts(read, labels, options, read_as):
    log = read(dated(labels), **options)
    assert [log.round_label(index) for index in log.rounds] == read_as.split()


def test_the_first_number_is_kept_and_a_doubtful_gap_is_pointed_out(read):
    assert read(dated("5|6")).first_round_number == 5
    assert read(dated("2024-01|2024-02")).first_round_number is None
    assert "round-step" in read(dated("2014|2016")).warnings[0]
    assert read(dated("2014|2015|2017")).warnings == []
