"""Which variables each formula may read, given who knows what at its place in the round."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from inducement.spec.formulas import estimate_of, own_name
from inducement.spec.settings import KeyedError
from inducement.spec.syntax import Expression


class Roles(NamedTuple):
    """A game's variables. Each method maps the names that a formula may not read to the reason."""

    types: Collection[str]
    principal_actions: Collection[str]
    agent_actions: Collection[str]
    signals: Collection[str]
    stocks: Mapping[str, Collection[str]]
    """The names that each stock's next value depends on."""

    def private_stocks(self) -> dict[str, str]:
        """The stocks that the principal cannot compute, each with an unseen name behind it."""
        unseen = {name: name for name in (*self.types, *self.agent_actions)}
        for _ in self.stocks:
            for stock, reads in self.stocks.items():
                if hidden := sorted(unseen.keys() & set(map(own_name, reads))):
                    unseen.setdefault(stock, unseen[hidden[0]])
        return {stock: unseen[stock] for stock in self.stocks if stock in unseen}

    def hidden_from_signals(self) -> dict[str, str]:
        reason = (
            "a signal cannot depend on the principal's action, an estimate or another signal. Put "
            "that term in a cost."
        )
        names = (*self.principal_actions, *self.signals, *map(estimate_of, self.types))
        return dict.fromkeys(names, reason)

    def hidden_if_absent(self) -> dict[str, str]:
        reason = "a round without the agent has only conditions and types. Use those."
        names = (*self.hidden_from_signals(), *self.agent_actions, *self.stocks)
        return dict.fromkeys(names, reason)

    def hidden_from_rules(self) -> dict[str, str]:
        reason = "the principal does not see the agent's action. Use a signal of it."
        return dict.fromkeys(self.agent_actions, reason) | {
            stock: f"the principal cannot compute this stock, as it depends on '{cause}', which "
            "only the agent sees. Build it from signals instead."
            for stock, cause in self.private_stocks().items()
        }

    def hidden_from_contracts(self) -> dict[str, str]:
        reason = "it is set by the contract itself. Put the shared part under [definitions]."
        return self.hidden_from_rules() | dict.fromkeys(self.principal_actions, reason)


def require_readable(key: str, formula: Expression, hidden: Mapping[str, str]) -> None:
    """Refuse a formula that reads a hidden name, or its mean over the other agents."""
    for name in sorted(formula.names()):
        if reason := hidden.get(own_name(name)):
            raise KeyedError(key, f"'{name}' is not allowed here: {reason}")
