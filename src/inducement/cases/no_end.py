"""A case's players in a game with no last round, which solvers play at many lengths."""

import dataclasses
import math
from collections.abc import Mapping

from inducement.model.game import Game
from inducement.model.players import Principal
from inducement.model.protocol import Rule, Strategy
from inducement.model.vetting import built_rule, built_strategy, is_users_own
from inducement.numerics.arrays import is_traced
from inducement.rules.explore import ExploreThenCommit
from inducement.rules.menu import Menu
from inducement.solvers.interface import Match, Timing
from inducement.spec import kinds
from inducement.spec.errors import located

NO_LIMIT = (
    "left out. With no last round and no discount, a longer exploration is always better, so set "
    "`explore`."
)


def timing_of(rule: Rule, strategy: Strategy | None) -> Timing:
    """What the settings say of when play starts to repeat. The rule must be resolved."""
    if isinstance(rule, Menu):
        each = [
            timing_of(x.rule, strategy) for x in rule.offers.values() if isinstance(x.rule, Rule)
        ]
        period, start = math.lcm(*(x.period for x in each)), max((x.start for x in each), default=0)
        return Timing(period, start, strategy.patience() if strategy else 1.0)
    period = rule.every if isinstance(rule, kinds.EverySettings | kinds.WindowSettings) else 1
    starts = [
        rule.explore if isinstance(rule, kinds.ExploreSettings) else None,
        strategy.until if isinstance(strategy, kinds.MimicSettings) else None,
    ]
    start = max((each for each in starts if each is not None and not is_traced(each)), default=0)
    return Timing(period, start, strategy.patience() if strategy else 1.0)


def rules_with_no_limit(game: Game, rules: Mapping[str, Rule]) -> tuple[str, ...]:
    """Those that would explore for ever. They may be left out of a line-up that has others."""
    names = [
        name
        for name, rule in rules.items()
        if isinstance(rule, ExploreThenCommit) and rule.explores_for_ever(game)
    ]
    return tuple(names) if len(names) < len(rules) else ()


class Rebuilder:
    """Builds players again for each length. Matches under one rule share its principal."""

    def __init__(self) -> None:
        self._built: dict[int, tuple[Game, Principal]] = {}

    def prepared(self, match: Match, rule: Rule, strategy: Strategy | None) -> Match:
        """The match, able to be played at any length. No strategy means myopic play."""

        def rebuilt(game: Game) -> Match:
            with located(match.label):
                built_for, principal = self._principal(rule, game)
                agent = None
                if strategy is not None and not (strategy.is_myopic or strategy.plans_ahead):
                    agent = built_strategy(strategy, built_for, principal)
            return Match(principal, agent, match.discount, match.label, colludes=match.colludes)

        return match._replace(rebuilt=rebuilt, timing=timing_of(rule, strategy))

    def _principal(self, rule: Rule, game: Game) -> tuple[Game, Principal]:
        if is_users_own(rule):  # Each build would need new programs, so one serves many lengths.
            clock = dataclasses.replace(game.clock, rounds=game.clock.capacity)
            game = dataclasses.replace(game, clock=clock)
        last = self._built.get(id(rule))
        if (
            not last
            or vars(last[0].clock) != vars(game.clock)
            or last[0].plausible is not game.plausible
        ):
            last = self._built[id(rule)] = game, built_rule(rule, game)
        return last
