"""Headers that name a period, in files with one column per period."""

import re
from collections.abc import Sequence

from inducement.files.logs.clock import ROUND_WORD
from inducement.files.logs.dates import MONTH_NAME

PLACEHOLDER = "{round}"

_GAP = r"[\s_.,:/–-]"
_DIGITS = r"\d+(?!\d)"
_PIECE = rf"({_DIGITS}|{MONTH_NAME}|[qhmwt](?={_GAP}?\d)|(?<=\d)[qh])"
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
    return found
