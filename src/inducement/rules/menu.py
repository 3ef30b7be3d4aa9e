"""A choice among several offers, made once at the start."""

from typing import NamedTuple

from inducement.model.game import Game
from inducement.model.players import Principal
from inducement.model.protocol import Rule
from inducement.spec.checking import require_known
from inducement.spec.errors import InputError, listed
from inducement.spec.kinds import MenuSettings, SavedSettings
from inducement.spec.settings import KeyedError


class Offer(NamedTuple):
    """A rule, and the game with the offer's own numbers in it."""

    game: Game
    rule: Rule


class Menu(MenuSettings, Rule, kind="menu"):
    """The agent picks the offer with the least burden, knowing only the first type.

    Each offer has a `rule`, or the name of one in the scenario, and may `set` some parameters of
    the contract.

    Example:
        >>> offers = {
        ...     "safe": {"rule": "last_year", "set": {"commission": 0.1, "on_target": 55}},
        ...     "bold": {"rule": "slow"},
        ... }
        >>> menu = inducement.rules.Menu(offers=offers)
        >>> (row,) = inducement.audit("sales-quota", rules=menu, strategies="myopic").rows
        >>> sorted(row.shares)
        ['bold', 'safe']
    """

    def offers_in(self, game: Game) -> dict[str, Offer]:
        """Each offer, by name."""
        game.require_alone("a menu", "Audit each of its offers as a rule of its own.")
        offers = {}
        for name, offer in self.offers.items():
            if not isinstance(offer.rule, Rule) or isinstance(offer.rule, Menu):
                raise KeyedError(
                    f"offers.{name}.rule",
                    "give a rule that is not a menu. Only a scenario's rules can go by name.",
                )
            require_known(f"offers.{name}.set", offer.set, game.parameters, "a parameter")
            offers[name] = Offer(game.with_parameters(offer.set), offer.rule)
        return offers

    def build(self, game: Game) -> Principal:
        name, first = next(iter(self.offers.items()))
        remedy = (
            "Name the rule of one offer, and set its parameters. For a log, give each agent's "
            "offer with --column rule=HEADER."
        )
        if isinstance(first.rule, SavedSettings) and first.rule.offer == name:
            remedy = f'Pick one with offer = "{name}" beside `path`.'
        raise InputError(
            f"a menu is several rules ({listed(self.offers)}), and this needs one. {remedy}"
        )
