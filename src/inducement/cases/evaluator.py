"""A row for every rule and strategy of a case, from whichever solvers suit them."""

import dataclasses
import math
from collections.abc import Mapping
from typing import NamedTuple

from inducement.cases.case import Case
from inducement.cases.diagnosis import has_formulas, refuse_undefined_formula
from inducement.cases.no_end import Rebuilder
from inducement.cases.rows import Row
from inducement.cases.rule_checks import require_finite
from inducement.model.myopic import known_type_pairing, myopic_agent, pairing_of
from inducement.model.players import Agent, Principal
from inducement.model.protocol import Rule
from inducement.model.vetting import built_rule, built_strategy, is_users_own
from inducement.solvers.choice import evaluate, known_type_cost, method_for
from inducement.solvers.exact.pairings import require_room
from inducement.solvers.interface import Accuracy, Evaluation, Job, KnownTypeCost, Match
from inducement.spec.errors import located

_MOST_REPLAYED = 10_000


class RowKey(NamedTuple):
    """A rule and a strategy by name. No strategy means myopic play, the baseline of a gain."""

    rule: str
    strategy: str | None


class Evaluator:
    """Builds each rule once, then plays it against every strategy.

    `found` holds the best responses that were slow to find, so that a later evaluator of the same
    case need not find them again.
    """

    def __init__(
        self, case: Case, accuracy: Accuracy, found: Mapping[RowKey, Agent] | None = None
    ) -> None:
        self.case, self.game, self.found = case, case.game, dict(found or {})
        patiences = {float(each.patience()) for each in case.strategies.values()}
        self.job = Job(self.game, accuracy, (1.0, *sorted(patiences - {1.0})))
        held = len(case.rules) * len(case.strategies) if accuracy.method == "simulate" else 1
        require_room(self.game, case.rules, self.job.wants_curves, held)
        self.game.offers  # noqa: B018  A fault in the contract is no rule's, so raise it here.
        self._matches: list[Match] = []
        self._rebuilder = Rebuilder()
        self.rules: dict[str, Rule] = {}
        self.principals: dict[str, Principal] = {}
        for name, rule in case.rules.items():
            with located(f"principal.rules.{name}"):
                self.rules[name] = rule.resolved(self.game)
                self.principals[name] = built_rule(self.rules[name], self.game)

    def rows(self) -> list[Row]:
        """A row for each rule and strategy, in the line-ups' order."""
        wanted = [RowKey(rule, name) for rule in self.rules for name in self.case.strategies]
        matches = {key: self.match(key) for key in map(self._played, wanted)}
        for key, match in list(matches.items()):
            if method_for(self.job, match) == "searched":  # Myopic play is always a rival.
                matches.setdefault(rival := RowKey(key.rule, None), self.match(rival))
        self._matches = list(matches.values())
        plays = dict(zip(matches, evaluate(self.job, self._matches), strict=True))
        self.found |= {key: play.found for key, play in plays.items() if play.found}
        return [self._row(key, plays) for key in wanted]

    def match(self, key: RowKey) -> Match:
        """The players behind a row."""
        strategy = None if key.strategy is None else self.case.strategies[key.strategy]
        return self._rebuilder.prepared(self._match(key), self.rules[key.rule], strategy)

    def _match(self, key: RowKey) -> Match:
        principal, label = self.principals[key.rule], f"'{key.rule}' against '{key.strategy}'"
        if key.strategy is None or (strategy := self.case.strategies[key.strategy]).is_myopic:
            return Match(principal, label=f"the rule '{key.rule}'")
        if strategy.plans_ahead:
            return Match(principal, self.found.get(key), float(strategy.patience()), label)
        with located(f"agent.strategies.{key.strategy}"):
            return Match(principal, built_strategy(strategy, self.game, principal), label=label)

    def _played(self, key: RowKey) -> RowKey:
        """All myopic strategies share one play."""
        is_myopic = self.case.strategies[str(key.strategy)].is_myopic
        return RowKey(key.rule, None) if is_myopic else key

    def _row(self, key: RowKey, plays: Mapping[RowKey, Evaluation]) -> Row:
        own = self._played(key)
        row = self._scored(key, plays[own])
        if row.diverges and row.method != "exact":
            self._refuse_mistakes(key)
        if not (row.is_bounded and row.method == "searched"):
            return row
        # The agent is free to copy any play in the table, so each competes with the search's.
        rivals = [other for other in plays if other.rule == key.rule and other != own]
        for rival in sorted(rivals, key=lambda other: other.strategy is not None):
            copy = self._scored(key, plays[rival])
            if copy.is_bounded and copy.agent_gain > row.agent_gain:
                stderrs = copy.stderrs or copy.errors or dict.fromkeys(copy.values, 0.0)
                row = dataclasses.replace(
                    copy, method="searched", stderrs=stderrs, errors={}, plays_as=rival.strategy
                )
        return row

    def _scored(self, key: RowKey, play: Evaluation) -> Row:
        """The row of `key` if the agent plays in this way, under the row's own discount."""
        strategy = str(key.strategy)
        slot = self.job.discounts.index(float(self.case.strategies[strategy].patience()))
        values, stderrs, errors = (
            by_discount[slot].by_name(self.game.names) if by_discount else {}
            for by_discount in (play.costs, play.stderrs, play.errors)
        )
        return Row(
            key.rule,
            strategy,
            play.method,
            values,
            stderrs,
            errors,
            meets_tolerance=play.meets_tolerance,
            quantiles=play.quantiles,
            extra_cost_stderr=play.extra_cost_stderr,
            quit_share=play.quit_share,
            breaches=play.breaches,
            trace=play.trace,
            paths=play.paths,
            diverges=play.diverges,
            longest_played=play.longest_played,
            has_regret=not (self.game.is_endless and self.game.principal_discount == 1),
        )

    def _refuse_mistakes(self, key: RowKey) -> None:
        """A NaN from a formula, or from a user's own code, is a mistake and not a divergence."""
        game, match = self.game, self.match(key)
        agent = match.agent or myopic_agent(game, match.principal)
        pairing = pairing_of(game, match.principal, agent)
        strategy = self.case.strategies[str(key.strategy)]
        with located(f"'{key.rule}' against '{key.strategy}'"):
            if has_formulas(pairing.principal) or game.why_not_quadratic:
                refuse_undefined_formula(game, pairing)
            if is_users_own(self.rules[key.rule]) or is_users_own(strategy):
                require_finite(game, pairing, _MOST_REPLAYED)

    def known_type_cost(self) -> KnownTypeCost:
        """The benchmark for regret. Call `rows` first."""
        known = known_type_cost(self.job, self._matches)
        if not math.isfinite(known.value):
            with located("with the type known"):
                refuse_undefined_formula(self.game, known_type_pairing(self.game))
        return known
