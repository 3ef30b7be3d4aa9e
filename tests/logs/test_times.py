import numpy as np
import pandas as pd
import pytest

from inducement.files.logs import read_log
from inducement.spec.errors import InputError


def stamped(stamps, **options):
    frame = pd.DataFrame({"agent": "a", "round": stamps, "y": 1.0})
    return read_log(frame, signals=["y"], actions=[], **options)


@pytest.mark.parametrize("frequency", ["D", "B", "W", "MS"])
@pytest.mark.parametrize(
    "zone",
    ["Europe/London", "Europe/Paris", "America/New_York", "Australia/Sydney", "Asia/Kolkata"],
)
def test_local_midnights_across_clock_changes(zone, frequency):
    local = pd.date_range("2024-01-01", "2024-12-30", freq=frequency, tz=zone)
    utc = local.tz_convert("UTC")
    for stamps in (local, utc, utc.strftime("%Y-%m-%dT%H:%M:%SZ")):
        assert stamped(stamps).rounds.tolist() == list(range(len(local)))
        log = stamped(stamps, timezone=zone)
        assert [log.round_label(at) for at in log.rounds] == list(local.strftime("%Y-%m-%d"))


def test_times_around_midnight_ask_for_the_zone():
    stamps = ["2024-10-25T23:04Z", "2024-10-26T23:10Z", "2024-10-28T00:07Z"]
    with pytest.raises(InputError, match=r"row 0.*--timezone"):
        stamped(stamps)
    assert stamped(stamps, timezone="Europe/London").rounds.tolist() == [0, 1, 2]
    with pytest.raises(InputError, match="Did you mean 'Europe/London'"):
        stamped(stamps, timezone="Europe/Londn")


def test_half_hours_are_rounds_or_add_up_to_local_days():
    local = pd.date_range("2024-10-26", "2024-10-28 23:30", freq="30min", tz="Europe/London")
    utc, zone = local.tz_convert("UTC"), {"timezone": "Europe/London"}
    log = stamped(utc.delete(5), round_step="30min", **zone)
    assert log.rounds.tolist() == np.delete(np.arange(146), 5).tolist()
    assert log.round_label(146) == "2024-10-29T00:00+00:00"
    seconds = [int(stamp.timestamp()) for stamp in utc]
    for stamps, form in [(utc, None), (local.tz_localize(None), None), (seconds, "%s")]:
        log = stamped(stamps, sum_rows="y", date_format=form, **zone)
        assert log.signals[:, 0].tolist() == [48, 50, 48]
    with pytest.raises(InputError, match=r"only part of round 2024-10-25"):
        stamped(utc, sum_rows="y")


def test_the_hour_that_comes_twice():
    local = pd.date_range("2024-11-03", periods=4, freq="h", tz="America/New_York")
    named, zone = local.strftime("%Y-%m-%d %H:%M %Z"), {"timezone": "America/New_York"}
    assert stamped(named, round_step="hour", **zone).rounds.tolist() == [0, 1, 2, 3]
    for stamps, options in [(named, {}), (local.strftime("%Y-%m-%d %H:%M"), zone)]:
        with pytest.raises(InputError, match="either side of a change of the clocks"):
            stamped(stamps, round_step="hour", sum_rows="y", **options)


def test_a_date_with_a_column_of_hours(read):
    text = "agent,date,hour,y\na,2024-01-31,23,1\na,2024-02-01,1,2\n"
    log = read(text, columns={"round": ["date", "hour"]}, round_step="hour")
    assert log.rounds.tolist() == [0, 2] and log.round_label(3) == "2024-02-01T02:00"


@pytest.mark.parametrize("year", [2020, 2023])
def test_stata_weeks_over_a_new_year(tmp_path, year):
    days = [pd.Timestamp(year, 1, 1) + pd.Timedelta(weeks=week) for week in (50, 51)]
    days += [pd.Timestamp(year + 1, 1, day) for day in (1, 15)]
    frame = pd.DataFrame({"agent": "a", "round": days, "y": 1.0})
    frame.to_stata(tmp_path / "log.dta", convert_dates={"round": "tw"})
    log = read_log(tmp_path / "log.dta", signals=["y"], actions=[])
    assert log.rounds.tolist() == [0, 1, 2, 4]
    assert log.round_label(5) == f"{year + 1}w4"
