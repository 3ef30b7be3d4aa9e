"""How a scenario's figures read: as costs or as payoffs, and in which unit."""

from __future__ import annotations

import dataclasses
import re
import unicodedata
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from inducement.report.content import Estimate
from inducement.report.glossary import Glossary, with_article
from inducement.report.numbers import format_with_error, is_number
from inducement.report.wording import apart

if TYPE_CHECKING:
    from inducement.cases.case import Case

_MULTIPLE = re.compile("|k|m|mn|b|bn", re.IGNORECASE)


class Side(NamedTuple):
    """One player's figure, which is computed as a cost."""

    role: str
    payoff: str | None
    """What to call minus the cost, if the scenario states that instead."""

    @property
    def noun(self) -> str:
        return self.payoff or "cost"

    @property
    def header(self) -> str:
        return f"{self.role} {self.noun}"

    @property
    def owned(self) -> str:
        """Such as "principal's profit"."""
        return f"{self.role}'s {self.noun}"

    def shown(self, cost: Any) -> Any:
        """A cost, an array of them or a table's cell, as the reader sees it."""
        if self.payoff is None or not (is_number(cost) or hasattr(cost, "shape")):
            return cost
        if isinstance(cost, Estimate):
            return dataclasses.replace(cost, value=0.0 - cost.value)
        return 0.0 - cost


class Voice:
    """The words for a scenario's amounts, from its `wording`."""

    def __init__(self, wording: Mapping[str, Any]) -> None:
        self.labels: Mapping[str, str] = wording.get("labels", {})
        nouns = {"principal": self.labels.get("payoff", "profit"), "agent": "payoff"}
        self.principal, self.agent = (
            Side(role, noun if role in wording.get("payoffs", ()) else None)
            for role, noun in nouns.items()
        )
        self.unit = self.labels.get("unit", "")

    def side_of(self, measure: str) -> Side | None:
        return {"principal_cost": self.principal, "agent_cost": self.agent}.get(measure)

    def column(self, measure: str, cells: Iterable[Any]) -> dict[str, list[Any]]:
        """A measure's or an outcome's header, with its cells."""
        if side := self.side_of(measure):
            return {side.header: list(map(side.shown, cells))}
        header = measure.replace("_", " ")
        is_taken = header in (self.principal.header, self.agent.header)
        return {measure if is_taken else header: list(cells)}

    def amount(self, value: float, digits: int = 4, error: float | None = None) -> str:
        """Such as "$426.8k" or "3.2 ± 0.1 kWh"."""
        return self._with_unit(format_with_error(value, error, digits))

    def _with_unit(self, number: str) -> str:
        symbol, multiple = self.unit[:1], self.unit[1:]
        if symbol and unicodedata.category(symbol) == "Sc" and _MULTIPLE.fullmatch(multiple):
            return re.sub(r"\d\S*", lambda digits: symbol + digits[0] + multiple, number)
        return f"{number} {self.unit}".strip()

    def figure(self, cost: float, digits: int = 5, error: float | None = None) -> str:
        """The principal's cost or payoff."""
        return self.amount(self.principal.shown(cost), digits, error)

    def apart(self, first: float, second: float) -> tuple[str, str]:
        """Two of the principal's costs or payoffs, with enough digits to show how they differ."""
        one, other = apart(self.principal.shown(first), self.principal.shown(second))
        return self._with_unit(one), self._with_unit(other)

    def brings(self, cost: float, error: float | None = None) -> str:
        """Such as "costs the principal 3.1". The verb carries the sign."""
        size = self.amount(abs(cost), 5, error)
        if self.principal.payoff is None:
            return f"{'gains' if cost < 0 else 'costs'} the principal {size}"
        if cost > 0:
            return f"loses the principal {size}"
        return f"gives the principal {with_article(self.principal.noun)} of {size}"

    def difference(self, saving: float, digits: int = 3) -> str:
        """A fall in the principal's cost, as "2 better"."""
        return f"{self.amount(abs(saving), digits)} {'better' if saving > 0 else 'worse'}"

    @property
    def cheapest(self) -> str:
        """For a rule that comes first, with no claim that it is safe."""
        return "cheapest" if self.principal.payoff is None else "leading"

    @property
    def saving(self) -> str:
        """For an improvement in the principal's figure."""
        return "saving" if self.principal.payoff is None else "gain"

    @property
    def burden(self) -> str:
        """For the agent's cost or payoff as the agent weighs it."""
        return "burden" if self.agent.payoff is None else "worth"

    @property
    def unit_note(self) -> str:
        """A sentence to follow another in a table's note; nothing if there is no unit."""
        return f" Amounts are in {self.unit}." * bool(self.unit)

    def axis(self, what: str) -> str:
        """The label of an axis of amounts."""
        return f"{what}, {self.unit}" if self.unit else what

    @property
    def which_is_better(self) -> str:
        own, other = self.principal, self.agent
        if own.payoff is None and other.payoff is None:
            return "Lower costs are better."
        first, second = (f"{'higher' if x.payoff else 'lower'} {x.noun}" for x in (own, other))
        return f"The principal wants a {first}, and an agent a {second}."


def voice_of(case: Case) -> Voice:
    """A bare game has the model's own words."""
    return Voice(case.scenario.wording if case.scenario else {})


def glossary_of(case: Case, *more_names: str) -> Glossary:
    """The case's labels, sparing each name of the user's that a report on it may show."""
    names = case.game.names
    own = [*names.variables, *names.outcomes, *(case.scenario.parameters if case.scenario else ())]
    offers = [name for rule in case.rules.values() for name in getattr(rule, "offers", ())]
    players = [*case.rules, *case.strategies, *offers]
    return Glossary(voice_of(case).labels, [case.name, *players, *own, *more_names])
