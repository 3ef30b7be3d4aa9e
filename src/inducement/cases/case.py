"""What a command is asked about, however the user gave it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

from inducement.cases.no_end import rules_with_no_limit
from inducement.files.players import players_of
from inducement.files.scenario import Scenario, load
from inducement.model.game import Game
from inducement.model.protocol import Rule, Strategy, game_under
from inducement.spec import kinds
from inducement.spec.errors import InputError, located, suggest
from inducement.spec.formulas import Scope
from inducement.spec.schema import default_rules, default_strategies

Source: TypeAlias = Scenario | Game | str | Path
"""A scenario, a bare game, a scenario file, or the name of a built-in example."""

LineUp: TypeAlias = Mapping[str, Any] | Sequence[Any] | str | Rule | Strategy | None
"""Rules or strategies: a mapping from names, or a list of objects and of the scenario's names."""


@dataclass(frozen=True, eq=False)
class Case:
    """A game, with the rules and strategies chosen for it."""

    name: str
    game: Game
    rules: dict[str, Rule]
    strategies: dict[str, Strategy]
    scenario: Scenario | None
    given_type: Mapping[str, float]
    left_out: tuple[str, ...] = ()
    """Rules of the scenario's line-up that have no meaning without a last round."""

    @property
    def notes(self) -> tuple[str, ...]:
        return self.scenario.notes if self.scenario else ()

    def as_played(self) -> "Case":
        """The same case, without the game's contract if none of its rules announces one."""
        game = game_under(self.game, self.rules.values())
        return self if game is self.game else replace(self, game=game)

    def provenance(self) -> dict[str, str]:
        """The labelled texts that reproduce this case."""
        facts = {"Scenario": self.scenario.to_toml()} if self.scenario else {}
        for label, players in (("Rules", self.rules), ("Strategies", self.strategies)):
            facts[label] = "\n".join(f"{name} = {player!r}" for name, player in players.items())
        if self.given_type:
            facts["Type"] = ", ".join(f"{name} = {x}" for name, x in self.given_type.items())
        return facts


def case_of(
    source: Source,
    rules: LineUp = None,
    strategies: LineUp = None,
    given_type: Mapping[str, float] | None = None,
) -> Case:
    """Resolve a command's arguments. A bare game gets the default line-ups."""
    if isinstance(source, str | Path):
        source = load(source)
    if isinstance(source, Scenario):
        name, game, scenario = source.name, source.game, source
        known: Any = source.rules, source.strategies
    elif isinstance(source, Game):
        name, game, scenario = "game", source, None
        has_peers = game.peers is not None
        known = default_rules(bool(game.names.types), has_peers), default_strategies(has_peers)
    else:
        raise InputError(f"expected a scenario, a game or a path, not a {type(source).__name__}.")
    with located(name):
        given_type = _numbers(given_type or {}, scenario)
        chosen = _line_up(rules, known[0], Rule, kinds.RULES)
        chosen = scenario.resolving(chosen) if scenario else chosen
        left_out = rules_with_no_limit(game, chosen) if rules is None else ()
        return Case(
            name,
            game.given_type(given_type) if given_type else game,
            {key: rule for key, rule in chosen.items() if key not in left_out},
            _line_up(strategies, known[1], Strategy, kinds.STRATEGIES),
            scenario,
            given_type,
            left_out,
        )


def _numbers(given_type: Mapping[str, Any], scenario: Scenario | None) -> dict[str, float]:
    """Each value of the type, which may be a formula of the scenario's parameters."""
    if not isinstance(given_type, Mapping):
        raise InputError(f"give the type as a mapping from names to values, not {given_type!r}.")
    scope, numbers = Scope(scenario.parameters if scenario else {}), {}
    for name, value in given_type.items():
        with located(f"type {name}"):
            numbers[name] = scope.number(value)
    return numbers


def _not_listed(
    name: str, what: str, known: Mapping[str, Any], catalogue: Mapping[str, Any]
) -> str:
    advice = suggest(name, known)
    if name in catalogue or name.endswith(".json"):
        table = "principal.rules" if what == "rule" else "agent.strategies"
        entry = f'kind = "{name}"' if name in catalogue else f'kind = "saved", path = "{name}"'
        advice = f"Add it under [{table}], as in: mine = {{ {entry} }}."
    return f"'{name}' is not a {what} of this scenario. {advice}"


def _line_up(
    chosen: LineUp, known: Mapping[str, Any], role: type, catalogue: dict[str, kinds.Kind]
) -> dict[str, Any]:
    what = role.__name__.lower()
    if chosen is None or isinstance(chosen, Mapping):
        entries = dict(known if chosen is None else chosen)
    else:
        entries = {}
        listed: Sequence[Any] = chosen if isinstance(chosen, list | tuple) else [chosen]
        for entry in listed:
            if isinstance(entry, str):
                if entry not in known:
                    raise InputError(_not_listed(entry, what, known, catalogue))
                entries[entry] = known[entry]
            else:
                name = kinds.kind_of(entry)
                entries[f"{name} {len(entries) + 1}" if name in entries else name] = entry
    if not entries:
        raise InputError(f"give at least one {what}.")
    players: dict[str, Any] = {}
    for name, entry in entries.items():
        with located(f"{what} '{name}'"):
            players |= players_of({name: kinds.choose(entry, catalogue)})
            if not isinstance(players[name], role):
                raise InputError(f"expected a {role.__name__}, not {entry!r}.")
    return players
