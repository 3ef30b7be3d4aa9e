"""Times of day and time zones: which local day a timestamp belongs to."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

import numpy as np
import pyarrow as pa

from inducement.files.logs.cells import SourceColumn, flat, matches, option, pc, shown, to_numpy
from inducement.spec.errors import InputError, suggest

_TIMESTAMP = (
    r"(?is)^(?P<date>.*?)(?:(?:t|,? +)(?P<hour>[01]?\d|2[0-4]):(?P<minute>[0-5]\d)"
    r"(?::(?P<second>\d\d(?:\.\d+)?))? *(?P<half>[ap]m)? *(?P<name>z|[a-z]{3,4})? *"
    r"(?:(?P<sign>[-+])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?)?$"
)
_HOUR, _DAY = 3600, 86400
ONE_DAY = np.timedelta64(1, "D")


@dataclass(frozen=True)
class TimesOfDay:
    """What follows the dates in a column of timestamps."""

    seconds: np.ndarray  # From midnight, as written.
    offsets: np.ndarray  # Seconds ahead of UTC, or 0 if no zone is written.
    zoned: np.ndarray  # Whether an offset, or UTC, is written.
    names: pa.Array  # Abbreviations such as EST, which are not unique in the world.


def checked_zone(name: str | None) -> ZoneInfo | None:
    try:
        return None if name is None else ZoneInfo(str(name))
    except (ZoneInfoNotFoundError, ValueError, OSError) as error:
        raise InputError(
            f"the time zone {shown(name)} is unknown. Name one as in 'Europe/London'. "
            + suggest(str(name), sorted(available_timezones()))
        ) from error


def split_times(labels: pa.Array | pa.ChunkedArray) -> tuple[pa.Array, np.ndarray, TimesOfDay]:
    """The distinct dates as text, each label's index among them, and each label's time."""
    parts = pc.extract_regex(pc.utf8_normalize(flat(labels), "NFKC"), _TIMESTAMP)

    def number(name: str) -> np.ndarray:
        return to_numpy(pc.utf8_lpad(parts.field(name), 1, "0"), np.float64)

    half, sign = parts.field("half"), parts.field("sign")
    hours = np.where(matches(half, "."), number("hour") % 12, number("hour"))
    hours += 12 * matches(half, "(?i)pm")
    offsets = _HOUR * number("zone_hour") + 60 * number("zone_minute")
    times = TimesOfDay(
        seconds=_HOUR * hours + 60 * number("minute") + number("second"),
        offsets=np.where(matches(sign, "-"), -offsets, offsets),
        zoned=matches(sign, ".") | matches(parts.field("name"), "(?i)^(z|utc|gmt)$"),
        names=pc.utf8_upper(parts.field("name")),
    )
    dates = parts.field("date").dictionary_encode()
    return dates.dictionary, to_numpy(dates.indices, np.int64), times


def local_times(
    column: SourceColumn, days: np.ndarray, stamps: TimesOfDay, zone: ZoneInfo | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Each timestamp's local day, local time and instant, and whether that instant is in doubt.

    A timestamp with no zone is already local.
    """
    written = days + _durations(stamps.seconds)
    instants = written - _durations(stamps.offsets)
    if zone is None:
        unsure = ~stamps.zoned & (len(stamps.names.unique()) > 1) & matches(stamps.names, ".")
        return days + ONE_DAY * _on_next_day(column, days, stamps), written, instants, unsure
    ahead = _offsets(instants, lambda time: time.replace(tzinfo=UTC).astimezone(zone).utcoffset())
    times = np.where(stamps.zoned, instants + ahead, written)
    offsets = _offsets(written, zone.utcoffset)
    # When the clocks go back an hour comes twice, and only a name such as EST tells which it is.
    later = _offsets(written, lambda time: zone.utcoffset(time.replace(fold=1)))
    unsure = ~stamps.zoned & (later < offsets)
    for at in np.flatnonzero(unsure):
        names = [zone.tzname(written[at].item().replace(fold=fold)) for fold in (0, 1)]
        unsure[at] = stamps.names[at].as_py() not in names
        if stamps.names[at].as_py() == names[1]:
            offsets[at] = later[at]
    instants = np.where(stamps.zoned, instants, written - offsets)
    return np.where(stamps.zoned, times.astype("M8[D]"), days), times, instants, unsure


def _durations(seconds: np.ndarray) -> np.ndarray:
    return np.round(1e6 * seconds).astype(np.int64).astype("m8[us]")


def _offsets(times: np.ndarray, offset_at: Callable[[datetime], timedelta | None]) -> np.ndarray:
    """Clocks change only on the quarter hour, so each quarter is looked up once."""
    quarters, quarter_of = np.unique(times.astype("M8[15m]"), return_inverse=True)
    return np.array([offset_at(time) for time in quarters.tolist()], "m8[us]")[quarter_of]


def _on_next_day(column: SourceColumn, days: np.ndarray, stamps: TimesOfDay) -> np.ndarray:
    """Which timestamps are local midnights that UTC puts on the evening before.

    A fixed local time is two times in UTC, an hour apart, if the clocks change. Where those two
    straddle midnight, the later day is the right one. Where both are in the evening, the next day
    is right only if it makes the dates firsts of months, or working days.
    """
    seconds, as_written = stamps.seconds, np.zeros(len(days), int)
    evening = seconds > _DAY / 2
    from_midnight = seconds - _DAY * evening
    once_a_day = np.all(np.diff(np.unique(_DAY * days.astype(int) + seconds)) > _DAY / 2)
    if stamps.offsets.any() or np.ptp(from_midnight) > 2 * _HOUR or not once_a_day:
        return as_written
    times = np.unique(from_midnight)
    fixed_time = len(times) == 1 or (len(times) == 2 and np.ptp(times) == _HOUR)
    if evening.any() and not evening.all():
        if fixed_time:
            return evening.astype(int)
        if stamps.zoned.all():
            raise column.fault(
                int(evening.argmax()),
                "is just before midnight in UTC, and other rows are just after it, so its day is "
                f"unclear. Give the records' zone, as in {option('timezone', 'Europe/London')}.",
            )
    if evening.all() and fixed_time and stamps.zoned.all() and not (times % 900).any():
        following = days + ONE_DAY
        firsts = np.all(following == following.astype("M8[M]"))
        working = len(days) > 4 and np.is_busday(following).all() and not np.is_busday(days).all()
        return as_written + int(firsts or working)
    return as_written
