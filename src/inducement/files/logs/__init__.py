"""Reading a log of real records, with one row per agent and round."""

from inducement.files.logs.clock import RoundCalendar
from inducement.files.logs.log import Log
from inducement.files.logs.reader import read_log

__all__ = ["Log", "RoundCalendar", "read_log"]
