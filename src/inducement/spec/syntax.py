"""Parsing a formula into a tree. Formulas are data: nothing in one is ever executed."""

import functools
import re
import unicodedata
from collections.abc import Mapping
from typing import NamedTuple, NoReturn

from inducement.spec import limits
from inducement.spec.errors import InputError

# `re` has no class for accents and vowel signs, so a name runs on through any non-ASCII character
# that is not an operator. `is_name` then says whether it is well formed.
_NAME = r"[^\W\d²³](?:[^\W²³]|[^\x00-\x7f\s²³−–×·÷≤≥≠])*"
_TOKEN = re.compile(
    rf"(?P<number>(?:[0-9]+(?:_[0-9]+)*\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)|(?P<name>{_NAME})"
    r"|(?P<symbol>\*\*|[<>=!]=|\S)"
)
_SPELLINGS = {"**": "^", "−": "-", "–": "-", "×": "*", "·": "*", "÷": "/"}
_SPELLINGS |= {"≤": "<=", "≥": ">=", "≠": "!="}
COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
_SUPERSCRIPTS = {"²": "2", "³": "3"}
_ALLOWED = "A formula holds only numbers, names, + - * / ^, comparisons and brackets."


class Expression(NamedTuple):
    """A piece of a formula.

    `kind` is number, name, call, sum, product, power or comparison. `word` is the number, the name,
    the function or the comparison; in a sum or product it has one operator for each part. `text` is
    the source.
    """

    kind: str
    word: str
    parts: tuple["Expression", ...]
    text: str

    def names(self) -> set[str]:
        """Every name in it. `estimate(x)` and `peers(x)` each count as one name, written so."""
        if self.kind == "name":
            return {self.word}
        return set().union(*(part.names() for part in self.parts))

    def renamed(self, names: Mapping[str, str]) -> "Expression":
        """The same formula, with each of these names replaced by another."""
        if self.kind == "name":
            return self._replace(word=names.get(self.word, self.word))
        return self._replace(parts=tuple(part.renamed(names) for part in self.parts))


def is_name(word: str) -> bool:
    """Whether a word is made of letters, digits and _ in any alphabet, with their marks."""
    return re.fullmatch(_NAME, word) is not None and all(
        each.isalnum() or each in "_\u200c\u200d" or unicodedata.category(each).startswith("M")
        for each in word
    )


def excerpt(text: str) -> str:
    """Text quoted for a message, on one line and cut short if long."""
    line = " ".join(text.split())
    return f"'{line if len(line) <= 60 else line[:57] + '...'}'"


@functools.lru_cache(maxsize=512)
def parse(formula: str) -> Expression:
    """The formula's tree."""
    return _Parser(formula).whole()


class _Parser:
    def __init__(self, formula: str) -> None:
        self.formula = formula
        self.tokens = list(_TOKEN.finditer(formula))
        self.at = 0
        self.depth = 0

    def whole(self) -> Expression:
        if not self.tokens:
            raise InputError("the formula is empty. Write 0 if that is what you mean.")
        tree = self.comparison()
        if self.peek():
            self.unexpected()
        return tree

    def peek(self) -> str:
        word = self.tokens[self.at][0] if self.at < len(self.tokens) else ""
        return _SPELLINGS.get(word, word)

    def take(self, *words: str) -> str:
        word = self.peek()
        if word not in words:
            return ""
        self.at += 1
        return word

    def node(self, kind: str, word: str, parts: list[Expression], first: int) -> Expression:
        text = self.formula[self.tokens[first].start() : self.tokens[self.at - 1].end()]
        return Expression(kind, word, tuple(parts), text)

    def comparison(self) -> Expression:
        first, left = self.at, self.sum()
        if not (operator := self.take(*COMPARISONS)):
            return left
        tree = self.node("comparison", operator, [left, self.sum()], first)
        if self.peek() in COMPARISONS:
            raise InputError(
                f"{excerpt(self.formula)} chains comparisons. For a < x < b, write (a < x)*(x < b)."
            )
        return tree

    def sum(self) -> Expression:
        first, signs, parts = self.at, "+", [self.product()]
        while sign := self.take("+", "-"):
            signs += sign
            parts.append(self.product())
        return parts[0] if len(parts) == 1 else self.node("sum", signs, parts, first)

    def product(self) -> Expression:
        first, operators, parts = self.at, "*", [self.signed()]
        while operator := self.take("*", "/"):
            operators += operator
            parts.append(self.signed())
        return parts[0] if len(parts) == 1 else self.node("product", operators, parts, first)

    def signed(self) -> Expression:
        self.depth += 1
        if self.depth > limits.NESTING:
            raise InputError(f"the formula nests more than {limits.NESTING} deep. Flatten it.")
        first = self.at
        sign = self.take("+", "-")
        tree = self.node("sum", sign, [self.signed()], first) if sign else self.power()
        self.depth -= 1
        return tree

    def power(self) -> Expression:
        first, base = self.at, self.atom()
        if raised := self.take(*_SUPERSCRIPTS):
            exponent = Expression("number", _SUPERSCRIPTS[raised], (), raised)
            return self.node("power", "", [base, exponent], first)
        return self.node("power", "", [base, self.signed()], first) if self.take("^") else base

    def atom(self) -> Expression:
        first, word = self.at, self.peek()
        if self.take("("):
            inner = self.comparison()
            self.close()
            return self.node(inner.kind, inner.word, list(inner.parts), first)
        kind = self.tokens[first].lastgroup if word else None
        if kind not in ("number", "name"):
            self.unexpected()
        self.at += 1
        if kind == "number" or not self.take("("):
            return self.node(kind, word, [], first)
        arguments = [self.comparison()]
        while self.take(","):
            arguments.append(self.comparison())
        self.close()
        return self.node("call", word, arguments, first)

    def close(self) -> None:
        if not self.peek():
            raise InputError(f"a bracket in {excerpt(self.formula)} is never closed. Add ')'.")
        if not self.take(")"):
            self.unexpected()

    def unexpected(self) -> NoReturn:
        word, whole = self.peek(), excerpt(self.formula)
        if not word:
            raise InputError(f"{whole} ends too early. Finish the last term.")
        token, before = self.tokens[self.at], self.tokens[self.at - 1]
        if token.lastgroup != "symbol" or word == "(":
            written = excerpt(self.formula[before.start() : token.end()])
            raise InputError(
                f"an operator is missing in {written}. To multiply, write {before[0]}*{word}."
            )
        hints = {
            ",": "Write numbers with a decimal point and no thousands separator.",
            "=": "To test for equality, write ==.",
            "%": "Write a percentage as a fraction: 0.05 for 5%.",
        }
        raise InputError(
            f"unexpected {word!r} at character {token.start() + 1} of {whole}. "
            f"{hints.get(word, _ALLOWED)}"
        )
