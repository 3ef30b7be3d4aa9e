"""Finding the header, which is the first row that holds the columns we need."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from inducement.files.logs.cells import GARBLED, REPLACEMENT, shown
from inducement.spec.errors import InputError, suggest

SEARCHED_ROWS = 100


def _folded(header: str) -> str:
    return re.sub(r"[\s_\"-]+", "", unicodedata.normalize("NFKC", header).casefold())


@dataclass(frozen=True)
class Wanted:
    """The header that each of our names should have, and the names that may be absent."""

    headers: Mapping[str, str]
    optional: frozenset[str]

    def find(self, rows: Iterable[Sequence[str]]) -> tuple[int, dict[str, int]]:
        """The first row that is a header, and the position in it of each of our names."""
        required = [name for name in self.headers if name not in self.optional]
        closest: tuple[tuple[int, int], Sequence[str], list[str]] = ((0, 0), [], required)
        for index, row in enumerate(rows):
            found = self._positions(row)
            absent = [name for name in required if name not in found]
            if not absent:
                return index, self._checked(found, row)
            titles = [cell.strip() for cell in row if cell.strip()]
            if (len(found), len(titles)) > closest[0]:
                closest = ((len(found), len(titles)), titles, absent)
        raise self._absent(*closest[1:])

    def is_header(self, row: Sequence[str]) -> bool:
        return self.headers.keys() - self.optional <= self._positions(row).keys()

    def _positions(self, row: Sequence[str]) -> dict[str, list[int]]:
        """Exact matches come first, so that `x` and `X` can be different columns."""
        found = {}
        folded = [None if cell.strip() in self.headers.values() else _folded(cell) for cell in row]
        for name, header in self.headers.items():
            exact = [at for at, cell in enumerate(row) if cell.strip() == header]
            key = _folded(header)
            if positions := exact or [at for at, cell in enumerate(folded) if cell == key]:
                found[name] = positions
        return found

    def _checked(self, found: dict[str, list[int]], row: Sequence[str]) -> dict[str, int]:
        for name, positions in found.items():
            if len(positions) > 1:
                raise InputError(
                    f"columns {positions[0] + 1} and {positions[1] + 1} are both headed "
                    f"{shown(self.headers[name])}. Rename or delete one."
                )
        absent = [name for name in self.headers if name not in found]
        if absent and len(absent) < len(self.optional):
            raise InputError(
                f"a log has a column for every action or none, but {self._absent(row, absent)}"
            )
        return {name: positions[0] for name, positions in found.items()}

    def _absent(self, titles: Sequence[str], names: list[str]) -> InputError:
        if not titles:
            return InputError("it is empty. A log needs a header and a row per agent and round.")
        if re.search(f"[\0{REPLACEMENT}]", "".join(titles)):
            return InputError(f"the header {GARBLED}")
        unclaimed = [shown(title)[1:-1] for title in titles if title not in self.headers.values()]
        actions = sorted(self.optional - self._positions(titles).keys() - set(names))
        return InputError(
            f"there is no column {' or '.join(shown(self.headers[name]) for name in names)}. "
            f"{suggest(self.headers[names[0]], unclaimed)} Name the one to use with "
            f"--column {names[0]}=HEADER (columns={{'{names[0]}': 'HEADER'}} in Python)."
            + "".join(f" Do so for {shown(name)} too, if the log has it." for name in actions[:3])
        )
