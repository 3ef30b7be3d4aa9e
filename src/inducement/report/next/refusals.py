"""The errors of `next` and of an `Announcer` that quote figures."""

from collections.abc import Iterator
from contextlib import contextmanager

from inducement.announcing.holding import STOCK, UNREAD, Hold
from inducement.announcing.refusals import RefusedError, SlopeConflict, UnknownSlope
from inducement.announcing.units import WrongUnits
from inducement.model.names import Names
from inducement.report.next.findings import placed_reason, slope_text
from inducement.report.numbers import format_number
from inducement.spec.errors import InputError


@contextmanager
def refusals_in_words(names: Names, *, of_log: bool) -> Iterator[None]:
    """Turn a `RefusedError`, of a whole log or else of one record, into an `InputError`."""
    try:
        yield
    except RefusedError as refused:
        raise InputError(_message(refused, names, of_log)) from None


def _message(refused: RefusedError, names: Names, of_log: bool) -> str:
    place, label = refused.place, refused.round_label
    match refused.cause:
        case WrongUnits() as found if of_log:
            scope = f"Most records of round {label} are" if label else "Most records are"
            return (
                f"{place}: {_units_problem(names, found, scope)} Check the units of the signals "
                "and actions, or fit the scenario to the log first. To take the whole log as it "
                "stands, give --accept-all (accept=True in Python)."
            )
        case WrongUnits() as found:
            return (
                f"{place}: {_units_problem(names, found, 'This record is')} Nothing was recorded. "
                "Convert it, or if it is true, give accept=True."
            )
        case SlopeConflict(shown, given):
            return (
                f"{place}: the actions of round {label} follow {slope_text(names, shown)}, but "
                f"the past slope that you give means {slope_text(names, given)}. Check its sign, "
                "and give --past-slope-from ROUND=SLOPE if it changed."
            )
        case UnknownSlope(rule, has_actions, usual):
            cause = (
                f"the logged actions are not those of '{rule}', and they do not show"
                if has_actions
                else f"the slope of '{rule}' may be new, and the log has no actions to show"
            )
            return (
                f"{place}: {cause} which slope applied in round {label}. The estimates depend on "
                "it, so give the old slope: --past-slope NUMBER, --past-slope scenario for "
                f"{slope_text(names, usual)}, or --past-slope rule for the rule's own (past_slope= "
                "in Python). If it changed, add --past-slope-from ROUND=SLOPE."
            )
        case Hold() as hold if hold.kind == STOCK:
            return str(held_in_service(hold))
        case Hold() as hold:
            return (
                f"{place}, {placed_reason(hold)}. Nothing was recorded. Correct the record, or if "
                "it is true, give accept=True."
            )


def _units_problem(names: Names, found: WrongUnits, scope: str) -> str:
    return (
        f"{names.signals[found.signal]} seems to be in other units than the scenario's. {scope} "
        f"about {format_number(found.recorded)}, where the model expects "
        f"{format_number(found.expected)} with an sd of {format_number(found.sd)}."
    )


def held_in_service(hold: Hold) -> InputError:
    """For an `Announcer` that is asked for a contract that it holds back."""
    remedy = (
        "Observe one, or observe the blank round with accept=True to start from the scenario's mean"
        if hold.kind == UNREAD
        else f'Mend the log, or give accept="{hold.agent}@{hold.round}" to `Announcer.from_log`'
    )
    if hold.kind == STOCK:
        remedy = "Start again with `Announcer.from_log`, on a log that has the missing records"
    return InputError(f"agent '{hold.agent}' is held back. See {placed_reason(hold)}. {remedy}.")
