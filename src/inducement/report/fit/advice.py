"""What a log settled, what is still a guess, and what the choice of rule turns on."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

from inducement.cases.guesses import Guess
from inducement.files.tables import Columns
from inducement.fitting.data import FitData
from inducement.fitting.knowledge import shapes_play
from inducement.fitting.sensitivity import BestRule, MovedGuess
from inducement.fitting.unknowns import DISCOUNT, nameable
from inducement.report.content import Table
from inducement.report.numbers import format_number
from inducement.report.voice import Voice
from inducement.report.wording import listed, roughly


def called(name: str) -> str:
    """A number's name in a sentence."""
    return "the agents' discount" if name == DISCOUNT else name


def _names(guesses: Iterable[Guess]) -> str:
    return listed([called(each.name) for each in guesses])


def sources_finding(fit: FitData) -> str:
    """Every number that describes the world, by where it came from."""
    known = fit.knowledge
    parts = [
        ("From the log", listed(list(map(called, known.from_log))) if known.from_log else ""),
        ("From the log, but only loosely", _names(known.loose) if known.loose else ""),
        ("From the log, given your guesses", listed(known.following) if known.following else ""),
        ("Still your guesses", _names(known.guesses) if known.guesses else ""),
    ]
    doubt = " The search did not converge, so treat all of these as guesses." * (not fit.converged)
    return " ".join(f"{label}: {names}." for label, names in parts if names) + doubt


def choice_finding(fit: FitData) -> Iterator[str]:
    """A paragraph on the best rule, or on why none is named."""
    if (best := fit.best_rule) is None:
        if fit.open_numbers and fit.wants_advice is None and not fit.gives_advice:
            yield (
                f"To see whether the choice of rule turns on {_names(fit.open_numbers)}"
                f"{', and what pilot would help' * bool(fit.knowledge.loose)}, add --advice."
            )
        elif fit.open_numbers and fit.gives_advice:
            yield (
                "The scenario has one rule, so there is no choice for these numbers to change. "
                "`design` seeks a better one, and says which of them that turns on."
                if len(fit.scenario.rules) == 1
                else "The rules are too slow to audit here, or have no finite cost. `sweep` shows "
                "whether the choice among them turns on these numbers."
            )
        return
    agents = f"a discount of {format_number(best.discount)}" if best.discount else "myopic agents"
    every = len(best.compared) == len(fit.scenario.rules)
    among = "the scenario's rules" if every else listed(best.compared)
    keeping = " that keep the agents" * bool(best.passed_over)
    tied = f", level with {listed(best.tied)}" if best.tied else ""
    cheapest = Voice(fit.stated.wording).cheapest
    lead = f"With these numbers and {agents}, the {cheapest} one of {among}{keeping} is "
    lead += f"{best.name}{tied}."
    rough = ["That is from coarse grids, so confirm it with `audit`."] * (best.method != "exact")
    yield " ".join([lead, *rough, *_what_it_turns_on(fit, best)])


def _what_it_turns_on(fit: FitData, best: BestRule) -> Iterator[str]:
    deciding = [each for each in best.moved if each.matters]
    if deciding:
        yield (
            f"The choice turns on {_names(x.guess for x in deciding)}: another rule is better if "
            f"{', or if '.join(map(_switches, deciding))}."
        )
    known = nameable(fit.stated)
    unasked = [
        name
        for name in (each.guess.name for each in deciding)
        if name in known and name not in fit.found and shapes_play(fit.stated, name)
    ]
    if unasked:
        options = " ".join(f"--estimate {name}" for name in unasked)
        yield f"To ask this log, add {options}."
    steady = [x.guess for x in best.moved if not x.matters and all(end.best for end in x.ends)]
    if steady:
        subject = "any one of " * (len(steady) > 1) + _names(steady)
        yield f"The choice holds with {subject} moved to either end of the table."
    if untried := [x for x in fit.open_numbers if x not in [each.guess for each in best.moved]]:
        yield f"To save time, this did not move {_names(untried)}: `sweep` can."


def _switches(moved: MovedGuess) -> str:
    guess, places = moved.guess, []
    for side, end in zip(("below", "above"), moved.ends, strict=True):
        if end.switch is not None:
            places.append(f"{side} about {roughly(end.switch, guess[1:])}")
        elif end.saving:
            places.append(format_number(end.value))
    return f"{called(guess.name)} is {' or '.join(places)}"


def guess_tables(fit: FitData) -> list[Table]:
    if (best := fit.best_rule) is None or not best.moved:
        return []
    lines = [(each.guess, end) for each in best.moved for end in each.ends]
    lines = [(guess, end) for guess, end in lines if end.value != guess.value]
    columns: dict[str, list[object]] = {
        "Number": [guess.name for guess, _ in lines],
        "Now": [format_number(guess.value) for guess, _ in lines],
        "Moved to": [format_number(end.value) for _, end in lines],
        "Best rule": [end.best for _, end in lines],
        "Its lead": [
            format_number(x.saving, 3) if 0 < x.saving < math.inf else None for _, x in lines
        ],
    }
    note = f"One number moves at a time. The lead is per round, over {best.name}."
    note += Voice(fit.stated.wording).unit_note
    if any(end.saving == math.inf for _, end in lines):
        note += f" With none shown, {best.name} would lose agents or have no bound."
    return [Table("The best rule if a guess is wrong", columns, note, naming_columns=1)]


def guess_columns(moved: list[MovedGuess]) -> Columns:
    """A line for each end of each guess's range."""
    lines = [(each.guess, end) for each in moved for end in each.ends]
    return {
        "name": [guess.name for guess, _ in lines],
        "now": [float(guess.value) for guess, _ in lines],
        "moved_to": [float(end.value) for _, end in lines],
        "best_rule": [end.best or "" for _, end in lines],
        "saving": [end.saving for _, end in lines],
        "switch": [math.nan if end.switch is None else end.switch for _, end in lines],
    }


def advice_record(fit: FitData) -> dict[str, Any]:
    """The same, for JSON."""
    known, best = fit.knowledge, fit.best_rule
    moved = {each.guess.name: each for each in best.moved} if best else {}
    guesses = {}
    for guess in fit.open_numbers:
        tried = moved.get(guess.name)
        guesses[guess.name] = {
            "value": guess.value,
            "source": "log, loosely" if guess in known.loose else "guess",
            "changes_best_rule": tried and tried.matters,
            "ends": tried and [end._asdict() for end in tried.ends],
        }
    choice = best and {key: x for key, x in best._asdict().items() if key != "moved"}
    return {"from_log": known.from_log, "guesses": guesses, "best_rule": choice}
