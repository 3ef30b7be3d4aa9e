"""Linear rules, and menus of them, as versioned JSON files."""

import functools
import json
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from inducement.files.guard import Guard
from inducement.files.rule_documents import RuleDocument, document_of, table_in
from inducement.model.game import Game
from inducement.model.protocol import Rule
from inducement.numerics.machine import require_memory
from inducement.rules.menu import Menu
from inducement.rules.tabulated import RuleTable, Tabulated, TabulatedRule
from inducement.spec import limits
from inducement.spec.checking import require_known
from inducement.spec.errors import InputError, listed, located
from inducement.spec.kinds import OfferSettings, SavedSettings
from inducement.spec.settings import KeyedError, Settings

RULE_KIND, MENU_KIND = "inducement-rule", "inducement-menu"
FORMATS = {RULE_KIND: 1, MENU_KIND: 1}

_REMEDY = "Write one with `inducement design SCENARIO --save FILE`."


class SavedRule(SavedSettings, Rule, kind="saved"):
    """The rule or the menu in a file that `design` wrote. `offer` picks one of a menu's rules."""

    @property
    def offers(self) -> tuple[str, ...]:
        """Those that the agent picks among. A single rule has none."""
        saved = _read(self.path)
        return tuple(saved) if isinstance(saved, dict) and self.offer is None else ()

    @property
    def tables(self) -> list[RuleTable]:
        """The one that it plays, or one for each of its offers."""
        return [read_rule(self.path, offer) for offer in self.offers or [self.offer]]

    def resolved(self, game: Game) -> Any:
        offers = {x: OfferSettings(rule=self.model_copy(update={"offer": x})) for x in self.offers}
        return Menu(offers=offers) if offers else self

    def memory_size(self, game: Game) -> int:
        return max(len(table.first_memory) for table in self.tables)

    def build(self, game: Game) -> TabulatedRule:
        with located(str(self.path)):
            table = read_rule(self.path, self.offer)
            if not game.has_quadratic_form:  # Bounds alone are no obstacle to playing it.
                game.require_quadratic(
                    "a saved rule", "Write the rule as a `formula` rule instead."
                )
            return table.build(game.quadratic)


def write_rule(
    table: RuleTable, path: str | Path, about: Mapping[str, Any], guard: Guard | None = None
) -> None:
    """Save a rule. `about` says what it was designed for, and never affects its play."""
    _write(RULE_KIND, {"about": about, **document_of(table)}, path, guard)


def write_menu(
    menu: Menu, path: str | Path, about: Mapping[str, Any], guard: Guard | None = None
) -> None:
    """Save a menu whose offers are tables, as `write_rule` saves one of them."""
    offers = {}
    for name, offer in menu.offers.items():
        if not isinstance(offer.rule, Tabulated) or offer.set:
            raise InputError(f"{path}: the offer '{name}' is not a designed linear rule.")
        offers[name] = document_of(offer.rule.table)
    _write(MENU_KIND, {"about": about, "offers": offers}, path, guard)


def _write(kind: str, contents: dict[str, Any], path: str | Path, guard: Guard | None) -> None:
    def lines(document: dict[str, Any], depth: int, is_opened: bool = False) -> str:
        entries = (
            f"{'  ' * depth}{json.dumps(key)}: "
            + (
                lines(value, depth + 1, not is_opened)
                if is_opened or key == "offers"
                else json.dumps(value, allow_nan=False)
            )
            for key, value in document.items()
        )
        return "{\n" + ",\n".join(entries) + "\n" + "  " * (depth - 1) + "}"

    document = {"kind": kind, "format": FORMATS[kind], **contents}
    (guard or Guard("design")).write_text(path, lines(document, 1) + "\n")


def read_rule(path: str | Path, offer: str | None = None) -> RuleTable:
    """Read and check a saved rule, or one offer of a saved menu."""
    saved = _read(path)
    with located(str(path)):
        if not isinstance(saved, dict):
            if offer is not None:
                raise InputError("offer: this file holds one rule, not a menu. Remove `offer`.")
            return saved
        if offer is None:
            raise InputError(
                f"this file is a menu of several rules ({listed(saved)}), and this needs one. "
                f'Pick one with offer = "{next(iter(saved))}" beside `path`.'
            )
        require_known("offer", [offer], saved, "an offer of this menu")
        return saved[offer]


def read_about(path: str | Path) -> dict[str, Any]:
    """What a file that `SavedRule` accepts says about itself. Its entries are unchecked."""
    about = json.loads(Path(path).read_bytes()).get("about")
    return about if isinstance(about, dict) else {}


def _read(path: str | Path) -> RuleTable | dict[str, RuleTable]:
    with located(str(path)):
        try:
            status = Path(path).stat()
            require_memory(10.0 * status.st_size, "reading this file", _REMEDY)
            return _saved_in(Path(path).read_bytes())
        except OSError as error:
            raise InputError(f"cannot read this saved rule ({error.strerror}). {_REMEDY}") from None


class _MenuDocument(Settings):
    offers: Any


@functools.lru_cache(maxsize=4)  # A sweep builds the same rule many times.
def _saved_in(content: bytes) -> RuleTable | dict[str, RuleTable]:
    try:
        given = json.loads(content, object_pairs_hook=_without_repeats)
    except InputError:
        raise
    except (ValueError, RecursionError) as error:
        raise InputError(f"this is not JSON, or it is cut short ({error}). {_REMEDY}") from None
    if not isinstance(given, dict) or given.get("kind") not in (RULE_KIND, MENU_KIND):
        raise InputError(
            f'this is not a saved rule: its "kind" is not "{RULE_KIND}" or "{MENU_KIND}". {_REMEDY}'
        )
    kind = given.pop("kind")
    _require_format(given.pop("format", None), FORMATS[kind])
    given.pop("about", None)
    try:
        if kind == RULE_KIND:
            return table_in(RuleDocument(**given))
        return _offers_in(_MenuDocument(**given).offers)
    except KeyedError as error:
        raise InputError(f"{error} If the file is damaged, design the rule again.") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """An offer that is pasted in under another's name would otherwise replace it unseen."""
    offers = Counter(key for key, value in pairs if isinstance(value, dict) and "modes" in value)
    for name, count in offers.items():
        if count > 1:
            raise InputError(f"offers: '{name}' is given twice. Rename one.")
    return dict(pairs)


def _require_format(given: Any, known: int) -> None:
    if given == known:
        return
    if type(given) in (int, float) and given > known:
        raise InputError(
            f"format: this version of Inducement reads format {known}, and the file has "
            f"{given!r:.40}. Upgrade Inducement, or design the rule again."
        )
    found = "none" if given is None else f"{json.dumps(given):.40}"
    raise InputError(
        f'format: the file has {found}. Write "format": {known}, a number in no quotes.'
    )


def _offers_in(offers: Any) -> dict[str, RuleTable]:
    if not isinstance(offers, dict) or not 1 <= len(offers) <= limits.OFFERS:
        raise KeyedError("offers", f"expected from 1 to {limits.OFFERS} rules, each by its name.")
    tables = {}
    for name, given in offers.items():
        if not name.strip() or not isinstance(given, dict):
            raise KeyedError(f"offers.{name}", "expected a name, with the keys of a rule.")
        try:
            tables[name] = table_in(RuleDocument(**given))
        except KeyedError as error:
            raise KeyedError(f"offers.{name}.{error.key}", error.cause) from None
    return tables
