"""A row for every rule and strategy of a case, from whichever solvers suit them."""

import dataclasses
import math
from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple, TypeAlias

from inducement.cases.case import Case
from inducement.cases.diagnosis import has_formulas, refuse_undefined_formula
from inducement.cases.equilibrium_rows import with_equilibria, with_regret_of
from inducement.cases.joined_curves import with_play
from inducement.cases.joined_rows import ALONE, OfferRow, joined_row, with_quit_share
from inducement.cases.no_end import Rebuilder
from inducement.cases.rows import PRESENCE, Row
from inducement.cases.rule_checks import require_finite
from inducement.model.game import Game
from inducement.model.myopic import known_type_pairing, myopic_agent, pairing_of
from inducement.model.players import Agent, Principal
from inducement.model.protocol import Rule
from inducement.model.round import Pairing
from inducement.model.vetting import built_rule, built_strategy, is_users_own
from inducement.rules.fixed import Fixed
from inducement.rules.menu import Menu, Offer
from inducement.solvers.choice import best_response, evaluate, known_type_cost, method_for
from inducement.solvers.endless.lengths import finite_games
from inducement.solvers.exact.pairings import require_room
from inducement.solvers.interface import Accuracy, Evaluation, Job, KnownTypeCost, Match
from inducement.solvers.joining.absence import absent_game
from inducement.spec.errors import InfiniteRiskError, NoEquilibriumError, NoSolutionError, located
from inducement.strategies.forward_looking import Colluding

_MOST_REPLAYED = 10_000
_MOST_OFFERS_KEPT = 32

OfferMemory: TypeAlias = dict[tuple, "Evaluator"]
"""Recent offers' evaluators, for cases that differ only in their menus."""


class RowKey(NamedTuple):
    """A rule and a strategy by name. No strategy means myopic play, the baseline of a gain."""

    rule: str
    strategy: str | None


class Evaluator:
    """Builds each rule once, then plays it against every strategy.

    `found` holds the best responses that were slow to find, so that a later evaluator of the same
    case need not find them again. Each offer of a menu has its own game, and so its own evaluator,
    which is made `for_choice`.
    """

    def __init__(
        self,
        case: Case,
        accuracy: Accuracy,
        found: Mapping[RowKey, Agent] | None = None,
        *,
        for_choice: bool = False,
        offers: OfferMemory | None = None,
    ) -> None:
        case = case.as_played()
        self.case, self.game, self.found = case, case.game, dict(found or {})
        patiences = {float(each.patience()) for each in case.strategies.values()}
        self.job = Job(self.game, accuracy, (1.0, *sorted(patiences - {1.0})), for_choice)
        held = len(case.rules) * len(case.strategies) if accuracy.method == "simulate" else 1
        require_room(self.game, case.rules, self.job.wants_curves, held)
        if self.game.has_contract:
            self.game.offers  # noqa: B018  A fault in the contract is no rule's, so raise it here.
        if self.game.peers is not None:
            myopic_agent(self.game, None)  # Nor is a fault in a group's round.
        self._matches: list[Match] = []
        self._rebuilder, self._offers = Rebuilder(), {} if offers is None else offers
        self.rules: dict[str, Rule] = {}
        self.principals: dict[str, Principal] = {}
        self.menus: dict[str, dict[str, Evaluator]] = {}
        self.unsolved: dict[str, NoEquilibriumError] = {}
        for name, rule in case.rules.items():
            with located(f"principal.rules.{name}"):
                self.rules[name] = resolved = rule.resolved(self.game)
                if isinstance(resolved, Menu):
                    each = resolved.offers_in(self.game).items()
                    self.menus[name] = {x: self._for_offer(name, x, offer) for x, offer in each}
                else:
                    self._build(name)

    def _build(self, name: str) -> None:
        try:
            self.principals[name] = built_rule(self.rules[name], self.game)
        except NoEquilibriumError as error:
            self.unsolved[name] = error

    def _for_offer(self, menu: str, name: str, offer: Offer) -> "Evaluator":
        rules = {f"{menu}.offers.{name}": offer.rule}
        case = dataclasses.replace(self.case, game=offer.game, rules=rules)
        key = (*rules, *offer.game.parameters.items())
        known = self._offers.pop(key, None)
        if known is None or known.case.rules != rules:
            known = Evaluator(case, self.job.accuracy, self.found, for_choice=True)
        for error in known.unsolved.values():
            raise NoSolutionError(f"offers.{name}: {error}")
        self._offers[key] = known
        for stale in list(self._offers)[:-_MOST_OFFERS_KEPT]:
            del self._offers[stale]
        return self._offers[key]

    def rows(self) -> list[Row]:
        """A row for each rule and strategy, in the line-ups' order."""
        alone = self._if_all_join
        offers: dict[RowKey, dict[str, OfferRow]] = {
            RowKey(rule, strategy): {} for rule in self.menus for strategy in self.case.strategies
        }
        for menu, evaluators in self.menus.items():
            for name, each in evaluators.items():
                with located(f"principal.rules.{menu}.offers.{name}"):
                    by_strategy = each._if_all_join
                for key, row in by_strategy.items():
                    is_refused = row.row.is_too_risky and each._has_infinite_burden(key)
                    offers[key._replace(rule=menu)][name] = row._replace(is_refused=is_refused)
                self.found |= each.found
                self._matches += each._matches
        if self._prices_staying_out:
            offers |= {key: {ALONE: row} for key, row in alone.items()}
        rows = {key: self._joined(key, each) for key, each in offers.items()}
        for key in alone.keys() - rows.keys():
            rows[key] = with_quit_share(self.game, alone[key].row, self._slot(key))
        wanted = [RowKey(rule, name) for rule in self.rules for name in self.case.strategies]
        return [self._finished(key, rows.get(key)) for key in wanted]

    def _finished(self, key: RowKey, row: Row | None) -> Row:
        if row is None:
            row = self._scored(key, Evaluation("exact", has_no_equilibrium=True))
            row = dataclasses.replace(row, equilibria_found=0)
        row = with_equilibria(row, self.principals.get(key.rule))
        return with_regret_of(row, self.rules[key.rule])

    def _has_infinite_burden(self, key: RowKey) -> bool:
        """A row is also too risky if only the myopic play behind its gain has one."""
        match = self.match(key)
        if match.needs_best_response:
            try:
                best_response(self.game, match.principal, match.discount, self.job)
            except InfiniteRiskError:
                return True
        return match.is_myopic

    @property
    def _prices_staying_out(self) -> bool:
        """Leaving in any round is priced by the solvers themselves."""
        return self.game.prices_leaving and not self.game.leaves_any_round

    @cached_property
    def _absent(self) -> Evaluation | None:
        if not self._prices_staying_out:
            return None
        game = absent_game(self.game)
        accuracy = dataclasses.replace(self.job.accuracy.keeping(curves=False), method="auto")
        match = Match(Fixed().build(game), label="the principal's outside cost")
        match = Rebuilder().prepared(match, Fixed(), None) if game.is_endless else match
        (play,) = evaluate(Job(game, accuracy, for_choice=True), [match])
        if play.diverges:
            self._refuse_undefined_outside_cost()
        return play

    def _refuse_undefined_outside_cost(self) -> None:
        game = absent_game(self.game)
        refuse_undefined_formula(game, known_type_pairing(game))

    def _joined(self, key: RowKey, offers: Mapping[str, OfferRow]) -> Row:
        known = self.known_type_cost().value
        row = joined_row(self.game, key.rule, offers, self._slot(key), self._absent, known)
        if not row.is_bounded or not (self.job.wants_curves or self.job.sampling.paths):
            return row
        pairings = {}
        for name, offer in offers.items():
            evaluator = self.menus[key.rule][name] if key.rule in self.menus else self
            if not offer.is_refused:
                pairings[name] = evaluator.playable(offer.row)
        return with_play(self.job, row, pairings, known)

    def playable(self, row: Row) -> tuple[Game, Pairing]:
        """The rounds to simulate of a bounded row that is not a menu's, and its players."""
        key = RowKey(row.rule, row.plays_as or row.strategy)
        game, match = self.game, self.match(key)
        if row.longest_played:
            (game,) = finite_games(game, [row.longest_played])
            match = match.played_in(game)
        agent = match.agent or self.found.get(key)
        if agent is None and match.needs_best_response:
            job = dataclasses.replace(self.job, game=game)
            agent = best_response(
                game, match.principal, match.discount, job, colludes=match.colludes
            )
        agent = agent or myopic_agent(game, match.principal)
        pairing = pairing_of(game, match.principal, agent, match.is_myopic)
        rounds = game.clock.history + row.rounds_shown(self.game)
        return dataclasses.replace(
            game, clock=dataclasses.replace(game.clock, rounds=rounds)
        ), pairing

    def _slot(self, key: RowKey) -> int:
        """The place of the strategy's discount among the job's."""
        return self.job.discounts.index(float(self.case.strategies[str(key.strategy)].patience()))

    @cached_property
    def _if_all_join(self) -> dict[RowKey, OfferRow]:
        wanted = [RowKey(rule, name) for rule in self.principals for name in self.case.strategies]
        matches = {key: self.match(key) for key in map(self._played, wanted)}
        is_chosen = self.job.for_choice or self._prices_staying_out
        for key, match in list(matches.items()):
            # Myopic play is a rival to any search, and its choices are the baseline of a gain.
            if is_chosen or method_for(self.job, match) == "searched":
                matches.setdefault(rival := RowKey(key.rule, None), self.match(rival))
        self._matches = list(matches.values())
        plays = dict(zip(matches, evaluate(self.job, self._matches), strict=True))
        self.found |= {key: play.found for key, play in plays.items() if play.found}
        myopic = {key.rule: play.by_type for key, play in plays.items() if key.strategy is None}
        return {key: OfferRow(self._row(key, plays), myopic.get(key.rule)) for key in wanted}

    def match(self, key: RowKey) -> Match:
        """The players behind a row."""
        strategy = None if key.strategy is None else self.case.strategies[key.strategy]
        return self._rebuilder.prepared(self._match(key), self.rules[key.rule], strategy)

    def _match(self, key: RowKey) -> Match:
        principal, label = self.principals[key.rule], f"'{key.rule}' against '{key.strategy}'"
        if key.strategy is None or (strategy := self.case.strategies[key.strategy]).is_myopic:
            return Match(principal, label=f"the rule '{key.rule}'")
        with located(f"agent.strategies.{key.strategy}"):
            if isinstance(strategy, Colluding):
                strategy.require_group(self.game)
            if strategy.plans_ahead:
                found, patience = self.found.get(key), float(strategy.patience())
                return Match(principal, found, patience, label, colludes=strategy.colludes)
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
        strategy, slot = str(key.strategy), self._slot(key)
        values, stderrs, errors = (
            by_discount[slot].by_name(self.game.names) if by_discount else {}
            for by_discount in (play.costs, play.stderrs, play.errors)
        )
        presence = play.presence or ()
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
            presence=dict(zip(PRESENCE, presence[:2], strict=False)),
            presence_errors=dict(zip(PRESENCE, presence[2:], strict=False)),
            by_type=play.by_type,
            breaches=play.breaches,
            trace=play.trace,
            paths=play.paths,
            diverges=play.diverges,
            longest_played=play.longest_played,
            has_regret=not (self.game.is_endless and self.game.principal_discount == 1),
            is_too_risky=play.is_too_risky,
            has_no_equilibrium=play.has_no_equilibrium,
        )

    def _refuse_mistakes(self, key: RowKey) -> None:
        """A NaN from a formula, or from a user's own code, is a mistake and not a divergence."""
        game, match = self.game, self.match(key)
        if game.leaves_any_round:
            self._refuse_undefined_outside_cost()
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
        return self._known

    @cached_property
    def _known(self) -> KnownTypeCost:
        if not self.game.has_contract:
            return KnownTypeCost(math.nan)
        known = known_type_cost(self.job, self._matches)
        if not math.isfinite(known.value):
            with located("with the type known"):
                refuse_undefined_formula(self.game, known_type_pairing(self.game))
        return known
