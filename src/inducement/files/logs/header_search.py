"""Finding the header, which is the first row that holds the columns we need."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from inducement.files.logs.cells import GARBLED, REPLACEMENT, composed, shown
from inducement.files.logs.computed import as_formula, require_valid
from inducement.files.logs.further_columns import START, FurtherColumns
from inducement.files.logs.header import Header, input_key
from inducement.files.logs.round_parts import unit_named_by
from inducement.files.logs.wide import PLACEHOLDER, period_columns
from inducement.spec.errors import InputError, suggest
from inducement.spec.syntax import Expression

SEARCHED_ROWS = 100
KEYS = ("agent", "round")


@dataclass(frozen=True)
class WantedColumns:
    """The headers to look for."""

    headers: Mapping[str, tuple[str, ...]]  # Only the agent and the round may have several.
    signals: Sequence[str]
    actions: Sequence[str]
    further: FurtherColumns
    named: frozenset[str]  # The names whose headers the user gave.
    filters: Sequence[str]

    @classmethod
    def from_options(
        cls,
        signals: Sequence[str],
        actions: Sequence[str],
        further: FurtherColumns,
        columns: Mapping[str, str | Sequence[str]],
        filters: Sequence[str],
    ) -> "WantedColumns":
        names = [*KEYS, *signals, *actions, *further.unasked]
        if not signals or len(set(names)) < len(names):
            raise InputError(
                "a log needs a signal, and 'agent', 'round', the signals and the actions need "
                f"different names, but they are: {', '.join(names)}. Rename or add one."
            )
        headers: dict[str, tuple[str, ...]] = {name: (composed(name),) for name in names}
        names += further.on_request
        spellings = {composed(name): name for name in names}
        named: set[str] = set()
        for typed, given in columns.items():
            if (name := spellings.get(composed(typed))) is None:
                raise InputError(
                    f"--column names {shown(typed)}, which is unknown. {suggest(typed, names)}"
                )
            several = given if isinstance(given, list | tuple) else [given]
            own = (*(headers[name] if name in named else ()), *_tidied(several))
            headers[name], named = own, named | {name}
            if not own or len(set(own)) < len(own) or (len(own) > 1 and name not in KEYS):
                raise InputError(
                    f"--column gives {shown(name)} the headers {list(own)}. Give it one. Only "
                    "the agent and the round may have several, which must differ."
                )
        return cls(headers, signals, actions, further, frozenset(named), filters)

    def find(self, rows: Sequence[Sequence[str]]) -> tuple[int, Header]:
        """The first row that is a header, and what its columns hold."""
        stripped = [_tidied(row) for row in rows]
        for wide in (False, True):
            for index, titles in enumerate(stripped):
                if self.is_header(titles, wide):
                    return index, self._header(titles, wide)

        def likeness(titles: Sequence[str]) -> tuple[int, int]:
            found = sum(self._has(titles, name) for name in self.headers)
            return found, sum(map(bool, titles))

        closest = max(stripped, key=likeness, default=())
        raise self._absent(closest, [n for n in self._required if not self._has(closest, n)])

    def is_header(self, titles: Sequence[str], wide: bool) -> bool:
        titles = _tidied(titles)
        if not wide:
            return all(self._has(titles, name) for name in self._required)
        return (
            self._has(titles, "agent")
            and ("round" not in self.named or self._has(titles, "round"))
            and all(self._is_spread(titles, name) for name in self.signals)
        )

    @property
    def _required(self) -> list[str]:
        """Naming an action's column says that the log has actions."""
        return [*KEYS, *self.signals, *(self.actions if self.named & {*self.actions} else ())]

    def _has(self, titles: Sequence[str], name: str) -> bool:
        if formula := self._formula(titles, name):
            return all(self._input(titles, each) for each in formula.names())
        return all(self._matching(titles, header) for header in self.headers[name])

    def _formula(self, titles: Sequence[str], name: str) -> Expression | None:
        """What the user gave, if it is no column's header but a formula of columns."""
        header = self.headers[name][0]
        if name not in self.named or name in (*KEYS, *self.further.labels):
            return None
        if not (formula := as_formula(header)) or self._matching(titles, header):
            return None
        # A signal's `2021` is a header that is missing, but a condition may be the same for all.
        may_be_constant = name in (*self.further.conditions, *self.further.by_type(START))
        inputs = [self._input(titles, x) or period_columns(titles, x) for x in formula.names()]
        return formula if all(inputs) and (inputs or may_be_constant) else None

    def _input(self, titles: Sequence[str], header: str) -> list[int]:
        """The columns with this header, even if some name has claimed them."""
        alike = (at for at, title in enumerate(titles) if _folded(title) == _folded(header))
        return self._matching(titles, header) or list(alike)

    def _is_spread(self, titles: Sequence[str], name: str) -> bool:
        """Whether a measure, or an input of its formula, has a column for each period."""
        if formula := self._formula(titles, name):
            return not all(self._input(titles, each) for each in formula.names())
        return bool(self._by_period(titles, name))

    def _matching(self, titles: Sequence[str], header: str) -> list[int]:
        """Exact matches come first, so that `x` and `X` can be different columns."""
        if exact := [at for at, title in enumerate(titles) if title == header]:
            return exact
        key = _folded(header)
        return [
            at
            for at, title in enumerate(titles)
            if _folded(title) == key and not self._claims(title)
        ]

    def _claims(self, title: str) -> bool:
        return any(title in headers for headers in self.headers.values())

    def _by_period(self, titles: Sequence[str], name: str) -> dict[str, list[int]]:
        """A measure's columns, if it has one for each of several periods."""
        (header,) = self.headers[name]
        free = ["" if self._claims(title) else title for title in titles]
        found = period_columns(free, header)
        if PLACEHOLDER in header:
            return found
        if self._matching(titles, header) and self._has(titles, "round"):
            return {}
        if not found and [name] == list(self.signals) and name not in self.named:
            found = period_columns(free, PLACEHOLDER)
        # Beside a column of rounds, `y1` and `y2` are more likely two measures than two periods.
        numbered = any(period.isdecimal() for period in found)
        return {} if len(found) < 2 or (numbered and self._has(titles, "round")) else found

    def _header(self, titles: tuple[str, ...], wide: bool) -> Header:
        def positions(name: str) -> tuple[int, ...]:
            found = [self._matching(titles, header) for header in self.headers[name]]
            return tuple(_only(titles, each) for each in found if each)

        names = [name for name in self.headers if name not in (*KEYS, *self.further.labels)]
        formulas = {name: tree for name in names if (tree := self._formula(titles, name))}
        singles = {name: positions(name) for name in names if name not in formulas and not wide}
        spread = {x: self._by_period(titles, x) if wide else {} for x in names if x not in formulas}
        for name, formula in formulas.items():
            require_valid(name, formula)
            for each in sorted(formula.names()):
                own = self._input(titles, each)
                singles[input_key(each)] = (_only(titles, own),) if own else ()
                spread[input_key(each)] = period_columns(titles, each) if wide and not own else {}
        periods = tuple({period: None for columns in spread.values() for period in columns})
        measures: dict[str, tuple[int | None, ...]] = {}
        for name, columns in spread.items():
            if columns:
                measures[name] = tuple(
                    _only(titles, columns[period]) if period in columns else None
                    for period in periods
                )
            elif single := singles[name] if name in singles else positions(name):
                if wide and name not in (*self.named, *singles):
                    raise InputError(
                        f"the signals have a column per period, and {shown(name)} has only one. "
                        f"If it applied in every period, say so with --column {name}={name}."
                    )
                measures[name] = single * max(len(periods), 1)
        labels = {
            x: at[0] for x in self.further.labels if x in self.headers and (at := positions(x))
        }
        present = {
            *KEYS,
            *measures,
            *labels,
            *(x for x in formulas if wide or self._has(titles, x)),
        }
        optional = {*self.actions, *self.further.optional} - self.named
        if absent := [x for x in self.headers if x not in {*present, *optional, *self.actions}]:
            raise self._absent(titles, absent)
        absent = [name for name in self.actions if name not in present]
        if absent and (len(absent) < len(self.actions) or self.named & {*absent}):
            raise InputError(
                f"a log has a column for every action or none, but {self._absent(titles, absent)}"
            )
        agent, rounds = positions("agent"), positions("round")
        if both := {*agent} & {*rounds}:
            raise InputError(f"column {shown(titles[min(both)])} cannot be both agent and round.")
        filters = {
            header: self._filtered(titles, header)
            for header in self.filters
            if not (wide and header == "round" and not rounds)
        }
        units = {unit_named_by(titles[position]) for position in rounds}
        years = [at for at, title in enumerate(titles) if unit_named_by(title) == "year"]
        lacks_year = len(units) == 1 and units <= {"month", "quarter", "week"}
        year = years[0] if lacks_year and years and years[0] not in agent else None
        return Header(titles, agent, rounds, periods, measures, formulas, labels, filters, year)

    def _filtered(self, titles: Sequence[str], header: str) -> int:
        """`where` may call a column by its header, or by our name for it."""
        for candidate in (header, *self.headers.get(header, ())[:1]):
            if found := self._input(titles, candidate):
                return _only(titles, found)
            if len(self.headers.get(header, ())) > 1:
                break
        raise InputError(
            f"--where names {shown(header)}, which is not a column. "
            + suggest(header, filter(None, titles))
        )

    def _absent(self, row: Sequence[str], names: list[str]) -> InputError:
        titles = [title for title in row if title]
        if not titles:
            return InputError("it is empty. A log needs a header and a row per agent and round.")
        if re.search(f"[\0{REPLACEMENT}]", "".join(titles)):
            return InputError(f"the header {GARBLED}")
        if not self._has(row, "round") and all(self._by_period(row, s) for s in self.signals):
            names = [name for name in names if name == "agent" or name in self.named] or names
        headers = [h for name in names for h in self.headers[name] if not self._matching(row, h)]
        inputs = formula.names() if (formula := as_formula(headers[0])) else set()
        if 0 < len(unknown := sorted(x for x in inputs if not self._input(row, x))) < len(inputs):
            return InputError(
                f"there is no column {shown(headers[0])}, nor a column {shown(unknown[0])} to "
                f"read it as a formula. {suggest(unknown[0], titles)} In a formula, write _ for a "
                "space or hyphen in a header."
            )
        unclaimed = [shown(title)[1:-1] for title in titles if not self._claims(title)]
        actions = [name for name in self.actions if name not in names and not self._has(row, name)]
        numbered = sum(bool(re.search(r"\d", title)) for title in titles)
        return InputError(
            f"there is no column {' or '.join(map(shown, headers))}. "
            f"{suggest(headers[0], unclaimed)} Name the one to use with "
            f"--column {names[0]}=HEADER (columns={{'{names[0]}': 'HEADER'}} in Python)."
            + "".join(f" Do so for {shown(name)} too, if the log has it." for name in actions[:3])
            + f" If it was the same in every row, give --column {names[0]}=NUMBER."
            * (names[0] in self.further.conditions)
            + (
                " If there is a column per period, give their pattern, as in "
                f"--column '{self.signals[0]}=Sales {PLACEHOLDER}'."
                if "round" in names and numbered > 1
                else ""
            )
        )


def _tidied(titles: Sequence[object]) -> tuple[str, ...]:
    return tuple(composed(title).strip() for title in titles)


def _folded(header: str) -> str:
    return re.sub(r"[\s_\"-]+", "", unicodedata.normalize("NFKC", header).casefold())


def _only(titles: Sequence[str], positions: list[int]) -> int:
    if len(positions) > 1:
        raise InputError(
            f"columns {positions[0] + 1} and {positions[1] + 1} are both headed "
            f"{shown(titles[positions[0]])}. Rename or delete one."
        )
    return positions[0]
