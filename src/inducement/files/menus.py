"""Turning a menu's references to its scenario into the rules and numbers that they stand for."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from inducement.files.players import players_of
from inducement.numerics.arrays import is_traced
from inducement.rules.menu import Menu
from inducement.spec.checking import check, check_offer
from inducement.spec.documents import Document, overridden
from inducement.spec.errors import located
from inducement.spec.kinds import OfferSettings


def with_offers_resolved(
    rules: Mapping[str, Any], document: Document, folder: Path, parameters: Mapping[str, Any]
) -> dict[str, Any]:
    """The same rules, where each offer holds its rule and every parameter that it changes.

    A parameter, or a rule's setting, may be a formula of one that the offer sets.
    """

    def resolved(key: str, offer: OfferSettings) -> OfferSettings:
        check_offer(key, offer, document)
        with located(key):
            own = check(overridden(document, offer.set), folder)
        changed = {
            name: value
            for name, value in own.parameters.items()
            if is_traced(value) or value != parameters[name]
        }
        rule = offer.rule
        if isinstance(rule, str):
            rule = players_of({rule: own.spec.principal.rules[rule]})[rule]
        return OfferSettings.model_construct(rule=rule, set=changed)

    def menu(name: str, rule: Menu) -> Menu:
        key = f"principal.rules.{name}.offers"
        offers = {each: resolved(f"{key}.{each}", x) for each, x in rule.offers.items()}
        return rule.model_copy(update={"offers": offers})

    return {name: menu(name, x) if _needs_scenario(x) else x for name, x in rules.items()}


def _needs_scenario(rule: Any) -> bool:
    return isinstance(rule, Menu) and any(
        x.set or isinstance(x.rule, str) for x in rule.offers.values()
    )
