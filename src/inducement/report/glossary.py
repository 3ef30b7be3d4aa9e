"""The reader's own nouns in place of "the principal", "an agent" and "a round".

Every sentence is written once with those three nouns, and passes through here on its way out.
"""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

_NOUNS = "principal|agents?|rounds?"
_LITERAL = r"""`[^`]*`|"[^"]*"|(?<!\w)'.*?'(?!\w)"""
"""Quoted text is the user's, or something to type."""
_PHRASE = rf"(?<![\w.\-\[/=@])(?i:(?P<article>an? |the )?(?P<noun>{_NOUNS}))(?![\w\-\]/=@]|\.\w)"
"""A noun with its article, unless it is part of a key, an option or a path."""
_ARTICLE = re.compile(r"(an?|the) +(.+)", re.IGNORECASE)
_VOWEL_SOUND = re.compile(r"hour|(?!eu|u[^aeiou][aeiou])[aeiou]", re.IGNORECASE)


def with_article(noun: str) -> str:
    """Such as "a utility" or "an hour"."""
    return f"{'an' if _VOWEL_SOUND.match(noun) else 'a'} {noun}"


def _plural(noun: str) -> str:
    for ending, plural in (("person$", "people"), ("(?<=[^aeiou])y$", "ies")):
        if re.search(ending, noun):
            return re.sub(ending, plural, noun)
    return noun + ("es" if noun.endswith(("s", "x", "ch", "sh")) else "s")


class _Forms(NamedTuple):
    bare: str
    indefinite: str
    definite: str

    @classmethod
    def of(cls, label: str, may_be_name: bool = False) -> "_Forms":
        """From a label such as "a rep", "the firm", "year" or, as a name, "Medicare"."""
        article, noun = found.groups() if (found := _ARTICLE.fullmatch(label)) else ("", label)
        if may_be_name and not article and not noun[0].islower():
            return cls(noun, noun, noun)
        is_given = article.lower() in ("a", "an")
        indefinite = f"{article.lower()} {noun}" if is_given else with_article(noun)
        return cls(noun, indefinite, f"the {noun}")


class Glossary:
    """Called with a text, it gives that text in the reader's words."""

    def __init__(self, labels: Mapping[str, str], names: Iterable[str] = ()) -> None:
        """`names` are the user's own, which stay as they are even if they hold one of the nouns."""
        self._forms: dict[str, _Forms] = {}
        for key in labels.keys() & {"principal", "agent", "round"}:
            forms = self._forms[key] = _Forms.of(labels[key], may_be_name=key == "principal")
            self._forms[f"{key}s"] = _Forms.of(_plural(forms.bare))
        self._forms |= {x: _Forms.of(labels[x]) for x in labels.keys() & {"agents", "rounds"}}
        clashing = sorted({x for x in names if re.search(_PHRASE, x)}, key=len, reverse=True)
        kept = [rf"(?<!\w)(?i:an? |the )?{re.escape(name)}(?!\w)" for name in clashing]
        self._pattern = re.compile("|".join([*kept, _LITERAL, _PHRASE]))

    def __call__(self, text: str) -> str:
        return self._pattern.sub(self._replacement, text) if self._forms else text

    def each(self, texts: Iterable[str]) -> list[str]:
        return [self(text) for text in texts]

    def _replacement(self, found: re.Match[str]) -> str:
        if (forms := self._forms.get((found["noun"] or "").lower())) is None:
            return found[0]
        article = (found["article"] or "").lower()
        text = {"": forms.bare, "the ": forms.definite}.get(article, forms.indefinite)
        return text[0].upper() + text[1:] if found[0][0].isupper() else text
