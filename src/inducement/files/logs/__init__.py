"""Reading a log of real records, with one row per agent and round."""

from inducement.files.logs.log import Log
from inducement.files.logs.reader import read_log
from inducement.files.logs.round_calendar import RoundCalendar

__all__ = ["Log", "RoundCalendar", "read_log"]
