"""Headers that name a period, in files with one column per period."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import pairwise

import numpy as np

from inducement.files.logs.cells import option, shown
from inducement.files.logs.header import Header
from inducement.files.logs.months import MONTH_NAME, MONTHS, with_short_months
from inducement.files.logs.rounds import ROUND_WORD
from inducement.spec.errors import InputError

PLACEHOLDER = "{round}"

_GAP = r"[\s_.,:/–-]"
_DIGITS = r"\d+(?!\d)"
_PIECE = rf"({_DIGITS}|{MONTH_NAME}|[qhmwt](?={_GAP}?\d)|(?<=\d)[qh]|(?<=\d)-?s(?=\d))"
_PERIOD = rf"(?P<period>({ROUND_WORD}(?=\d))?{_PIECE}({_GAP}{{0,2}}{_PIECE}){{0,8}})"
# As in "2021 [YR2021]", "2023 (est.)", "2023*" and "2023p".
_FOOTNOTE = r"(\s*(\[YR\d+\]|\((e|p|r|est\w*|prov\w*|prelim\w*)\.?\)|\*+)|(?<=\d{4})\s?[epr])?"


def period_columns(titles: Sequence[str], header: str) -> dict[str, list[int]]:
    """The positions of each period's columns, for a measure's header.

    A header with `{round}` in it is a pattern. Any other is a stem, which the period may follow
    or precede.
    """
    if PLACEHOLDER in header:
        before, _, after = map(re.escape, header.partition(PLACEHOLDER))
        patterns = [before + _PERIOD + after]
    else:
        stem = f"{_GAP}*".join(map(re.escape, re.split(r"[\s_-]+", header)))
        patterns = [rf"{stem}{_GAP}*[(\[]?{_PERIOD}[)\]]?", rf"{_PERIOD}{_GAP}+{stem}"]
    found: dict[str, list[int]] = {}
    for position, title in enumerate(titles):
        for pattern in patterns:
            if match := re.fullmatch(pattern + _FOOTNOTE, title, re.IGNORECASE):
                period = match["period"].replace("_", "-").removesuffix(" 00:00:00")
                found.setdefault(period, []).append(position)
                break
    # On its own, a header such as `set` or `out` is a word, and not a month.
    months = [period for period in found if with_short_months(period) in MONTHS]
    if len(months) == 1 and len(found) > 1 and not any(map(_month_in, found.keys() - months)):
        del found[months[0]]
    return found


def _month_in(period: str) -> bool:
    return "M" in _form(period)


def _form(period: str) -> str:
    """A period without its values or punctuation: `Mar-24` is `M9`, and `Q1 2024` is `q99`."""
    months = re.sub("|".join(MONTHS), "M", with_short_months(period))
    return re.sub(r"\W", "", re.sub(r"\d+", "9", months))


def refuse_mixed_periods(header: Header) -> None:
    """A quarter's column among those of its months holds their totals."""
    forms = Counter(map(_form, header.periods))
    if len(forms) > 1:
        usual = next(each for each in header.periods if _form(each) == forms.most_common(1)[0][0])
        odd = next(each for each in header.periods if _form(each) != _form(usual))
        raise InputError(
            f"the periods {shown(usual)} and {shown(odd)} are of different kinds. Head them alike, "
            f"or if one is a total, leave it out with {option('where', f'round!={odd}')}."
        ) from None


def refuse_skipped_columns(
    header: Header,
    unread: Collection[int],
    periods: np.ndarray,
    rounds: np.ndarray,
    as_written: Collection[str],
) -> None:
    """A column that stands where a period is missing is that period, under a misspelt header.

    `periods` and `rounds` have an entry for each record.
    """
    round_of = np.full(len(header.periods), -1)
    round_of[periods] = rounds
    for positions in header.measures.values():
        placed = sorted(
            (at, index) for at, index in zip(positions, round_of, strict=True) if at is not None
        )
        neighbours = list(pairwise(placed))
        spacing = min((right - left for (left, _), (right, _) in neighbours), default=0)
        for (left, earlier), (right, later) in neighbours:
            if 0 < spacing < right - left and abs(later - earlier) > 1 and min(earlier, later) >= 0:
                title = header.titles[left + spacing]
                if left + spacing in unread and title not in as_written:
                    raise InputError(
                        f"column {left + spacing + 1}, {shown(title)}, stands where a period is "
                        "missing, but is not headed as one. Head it as the others are, or if it "
                        f"is something else, give {option('as_written', title)}."
                    )


def periods_read(header: Header) -> tuple[str, ...]:
    """A phrase that names the first and last of the periods' columns, if there are any."""
    if not header.periods:
        return ()
    first, last = (shown(header.titles[header.numeric[at]]) for at in (0, -1))
    return (f"a column per period, from {first} to {last}",)


def unread_periods(header: Header, as_written: Collection[str]) -> tuple[str, ...]:
    """A header such as `2024 budget`, among plain years, may be a period or something else."""
    if not header.periods:
        return ()
    stem = re.split(r"\d", header.titles[header.numeric[0]])[0]
    start = re.escape(stem) + (r"\d" if stem else r"(19|20)\d\d")
    titles = (header.titles[position] for position in sorted(header.unread))
    unread = [shown(each) for each in titles if re.match(start, each) and each not in as_written]
    return (f"these columns were not read as periods: {', '.join(unread[:5])}.",) if unread else ()
