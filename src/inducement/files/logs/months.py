"""The names of months, in the languages that share English's alphabet and most of its stems.

A German header has Jan, Feb and Apr as English does, so Mär and Mai must be known too. Otherwise
the columns of those months would not be read.
"""

import re

_NAMES = {
    "jan": "jan(uary|uar|uari|v|vier|eiro)?|jän(ner)?|ene(ro)?|gen(naio)?",
    "feb": "feb(ruary|ruar|ruari|rero|braio)?|f[eé]v(r|rier|ereiro)?",
    "mar": "mar(ch|s|zo|ço)?|märz?|mrz|maart|mrt",
    "apr": "apr(il|ile)?|avr(il)?|abr(il)?",
    "may": "mayo?|maio?|mag(gio)?|mei|maj",
    "jun": "jun(e|i|io|ho)?|juin|giu(gno)?",
    "jul": "jul(y|i|io|ho)?|juil(l|let)?|lug(lio)?",
    "aug": "aug(ust|ustus|usti)?|ao[uû]t?|ago(sto)?",
    "sep": "sep(t|tember|tembre|tiembre)?|set(tembre|embro)?",
    "oct": "oct(ober|obre|ubre)?|okt(ober)?|ott(obre)?|out(ubro)?",
    "nov": "nov(ember|embre|iembre|embro)?",
    "dec": "dec(ember)?|déc(embre)?|dez(ember|embro)?|dic(iembre|embre)?",
}
MONTHS = tuple(_NAMES)
MONTH_NAME = "|".join(_NAMES.values())
_WORD = re.compile(r"[^\W\d_]+")
_NAMED_GROUPS = re.compile("|".join(f"(?P<{month}>{names})" for month, names in _NAMES.items()))


def with_short_months(text: str) -> str:
    """Lower-case text, in which each month's name has become one of `MONTHS`."""

    def short(word: re.Match[str]) -> str:
        month = _NAMED_GROUPS.fullmatch(word[0])
        return str(month.lastgroup) if month else word[0]

    return _WORD.sub(short, text.lower())
