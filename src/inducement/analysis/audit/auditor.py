"""Evaluating every pairing of a case, exactly where that is possible."""

import dataclasses
from collections.abc import Mapping
from enum import Enum, auto
from typing import NamedTuple

from inducement.analysis.audit.rows import Row, by_name, details, quit_share
from inducement.analysis.audit.sampled import sampled_row
from inducement.analysis.case import Case
from inducement.analysis.costs import costs_from
from inducement.analysis.passes import cost_by_draw, require_room, shareable
from inducement.analysis.rule_checks import require_finite
from inducement.engine.forward import moment_pass
from inducement.engine.play import Pairing
from inducement.engine.simulation import Sample, Sampling, Simulation, simulate
from inducement.engine.tally import Tally, discounts_for
from inducement.engine.vetting import built_rule, built_strategy, is_users_own
from inducement.model.benchmarks import known_type_costs
from inducement.model.linear import LinearAgent, LinearRule, myopic_agent
from inducement.model.protocol import Agent, Principal, Rule
from inducement.model.stage import AGENT
from inducement.numerics.machine import cores, in_threads
from inducement.spec.errors import InputError, NoSolutionError, UnboundedGainError, located
from inducement.strategies.forward_looking import ForwardLooking
from inducement.strategies.simple import Myopic

METHODS = ("auto", "exact", "simulate", "search")

_WORTH_A_THREAD = 200_000
"""Bytes that a pass handles. Below this, starting a thread takes longer than the pass."""
_THREADS_MEMORY = 1e9
_MOST_REPLAYED = 10_000
_LARGEST_SUM = 1e270
"""Only play that diverges gets past this, and its curves and figures would overflow."""


class Match(NamedTuple):
    """A rule and a strategy by name. No strategy means myopic play, the baseline of a gain."""

    rule: str
    strategy: str | None


class _Exact(NamedTuple):
    excess: Tally
    extras: dict


class _Unbounded(Enum):
    GAIN = auto()
    """The agent has no best response."""
    PLAY = auto()
    """Costs grow past what can be computed."""


class _Plays(NamedTuple):
    """What came of each match. Those whose outcome is a `Pairing` have a sample."""

    outcomes: dict[Match, _Exact | Pairing | _Unbounded]
    simulation: Simulation | None
    samples: dict[Match, Sample]


def _no_exact_answer(player: str) -> NoSolutionError:
    return NoSolutionError(
        f"{player} is not linear, so it has no exact answer. Leave the method at auto to simulate."
    )


class Auditor:
    """Builds each rule once, then plays it against every strategy.

    `found` holds what earlier searches found, or None for an unbounded gain. They are not repeated.
    """

    def __init__(
        self,
        case: Case,
        method: str,
        sampling: Sampling,
        found: Mapping[Match, Agent | None] | None = None,
    ) -> None:
        self.case, self.game, self.method = case, case.game, method
        self.found = dict(found or {})
        self.curves = sampling.curves or self.game.plausible is not None
        self.sampling = dataclasses.replace(sampling, curves=self.curves)
        held = len(case.rules) * len(case.strategies) if method == "simulate" else 1
        self.bytes = require_room(self.game, case.rules, self.curves, held)
        self.known = known_type_costs(self.game)
        patiences = {name: float(each.patience()) for name, each in case.strategies.items()}
        others = sorted(set(patiences.values()) - {1.0})
        self.discounts = discounts_for(self.game, others)
        self.slots = {
            name: AGENT if patience == 1 else len(self.known) + others.index(patience)
            for name, patience in patiences.items()
        }
        self.rules: dict[str, Rule] = {}
        self.principals: dict[str, Principal] = {}
        for name, rule in case.rules.items():
            with located(f"principal.rules.{name}"):
                self.rules[name] = rule.resolved(self.game)
                self.principals[name] = built_rule(self.rules[name], self.game)

    def rows(self) -> list[Row]:
        """A row for each rule and strategy, in the line-ups' order."""
        wanted = [Match(rule, name) for rule in self.rules for name in self.case.strategies]
        matches = list(dict.fromkeys(m for each in wanted for m in self._needed_for(each)))
        for name, principal in self.principals.items():
            if self.method == "exact" and not isinstance(principal, LinearRule):
                raise _no_exact_answer(f"the rule '{name}'")
        threads = min(self.sampling.threads or cores(), int(_THREADS_MEMORY // self.bytes))
        slow = self.bytes > _WORTH_A_THREAD or any(map(self._is_searched, matches))
        threads = threads if slow else 1
        outcomes = dict(zip(matches, in_threads(self._try_exact, matches, threads), strict=True))
        plays = self._with_samples(outcomes)
        return [self._row(match, plays) for match in wanted]

    def _is_searched(self, match: Match) -> bool:
        linear = isinstance(self.principals[match.rule], LinearRule)
        plans = isinstance(self.case.strategies.get(match.strategy or ""), ForwardLooking)
        return plans and self.method != "exact" and (self.method == "search" or not linear)

    def _needed_for(self, match: Match) -> tuple[Match, Match]:
        """The myopic play and the own play behind a row. For a myopic row they are one."""
        myopic = Match(match.rule, None)
        is_myopic = isinstance(self.case.strategies[str(match.strategy)], Myopic)
        return myopic, myopic if is_myopic else match

    def _agent(self, match: Match) -> Agent:
        principal = self.principals[match.rule]
        if match.strategy is None:
            return myopic_agent(self.game, principal)
        strategy = self.case.strategies[match.strategy]
        with located(f"agent.strategies.{match.strategy}"):
            if not (isinstance(strategy, ForwardLooking) and self._is_searched(match)):
                return built_strategy(strategy, self.game, principal)
            if match not in self.found:
                self.found[match] = None
                self.found[match] = strategy.searched(self.game, principal, self.sampling.seed)
        if (agent := self.found[match]) is None:
            raise UnboundedGainError
        return agent

    def _try_exact(self, match: Match) -> _Exact | Pairing | _Unbounded:
        """The exact sums, or the players if they must be simulated."""
        game, principal = self.game, self.principals[match.rule]
        try:
            agent = self._agent(match)
        except UnboundedGainError:
            return _Unbounded.GAIN
        linear = isinstance(principal, LinearRule) and isinstance(agent, LinearAgent)
        if self.method == "exact" and not linear:
            raise _no_exact_answer(f"the strategy '{match.strategy}'")
        if self.method == "simulate" or not linear:
            return Pairing(principal, agent)
        assert isinstance(principal, LinearRule) and isinstance(agent, LinearAgent)
        agent = shareable(agent, principal)
        excess, curves = moment_pass(
            principal, agent, game.family.known_costs, self.discounts, curves=self.curves
        )
        if not (abs(excess.sums) < _LARGEST_SUM).all():
            return _Unbounded.PLAY
        extras = details(game, curves)
        if game.outside_cost is not None:
            extras["quit_share"] = quit_share(game, cost_by_draw(principal, agent))
        return _Exact(excess, extras)

    def _with_samples(self, outcomes: dict[Match, _Exact | Pairing | _Unbounded]) -> _Plays:
        """Simulate what has no exact answer, and myopic play beside it, on the same draws."""
        pairings = {match: each for match, each in outcomes.items() if isinstance(each, Pairing)}
        if not pairings:
            if self.sampling.paths and self.method != "simulate":
                raise InputError("sample paths come from simulation. Set the method to simulate.")
            return _Plays(outcomes, None, {})
        for baseline in dict.fromkeys(Match(match.rule, None) for match in pairings):
            pairings[baseline] = Pairing(self.principals[baseline.rule], self._agent(baseline))
        simulation = simulate(self.game, list(pairings.values()), self.discounts, self.sampling)
        return _Plays(outcomes, simulation, dict(zip(pairings, simulation.samples, strict=True)))

    def _row(self, match: Match, plays: _Plays) -> Row:
        myopic, own = self._needed_for(match)
        row = self._scored(match, own, plays)
        if not row.is_bounded and isinstance(pairing := plays.outcomes[own], Pairing):
            self._blame_own_code(match, pairing)
        if not (row.is_bounded and row.method == "searched"):
            return row
        # The agent is free to copy any play in the table, so each competes with the search's.
        others = [other for other in plays.outcomes if other.rule == match.rule]
        rivals = dict.fromkeys(other for other in (myopic, *others) if other != own)
        candidates = [row, *(self._scored(match, rival, plays) for rival in rivals)]
        return max((each for each in candidates if each.is_bounded), key=lambda r: r.agent_gain)

    def _scored(self, match: Match, played: Match, plays: _Plays) -> Row:
        """The row of `match` if the agent plays as in `played`, under the row's own discount."""
        baseline, strategy = Match(match.rule, None), str(match.strategy)
        own, myopic = plays.outcomes[played], plays.outcomes[baseline]
        method = "simulated" if isinstance(own, Pairing) else "exact"
        row, slot = Row(match.rule, strategy, method), self.slots[strategy]
        if match in self.found:
            copied = None if played == match else played.strategy
            row = dataclasses.replace(row, method="searched", plays_as=copied)
        if plays.simulation and isinstance(own, Pairing):
            samples = plays.samples[played], plays.samples[baseline]
            return sampled_row(row, self.game, self.known, plays.simulation, *samples, slot)
        if not (isinstance(own, _Exact) and isinstance(myopic, _Exact)):
            return dataclasses.replace(row, diverges=_Unbounded.PLAY in (own, myopic))
        costs = costs_from(self.known, own.excess, myopic.excess, slot)
        values = {name: float(value) for name, value in by_name(self.game, costs).items()}
        stderrs = dict.fromkeys(values, 0.0) if match in self.found else {}
        return dataclasses.replace(row, values=values, stderrs=stderrs, **own.extras)

    def _blame_own_code(self, match: Match, pairing: Pairing) -> None:
        """A NaN from a user's own rule or strategy is a mistake, not an unbounded cost."""
        strategy = self.case.strategies[str(match.strategy)]
        if is_users_own(self.rules[match.rule]) or is_users_own(strategy):
            with located(f"'{match.rule}' against '{match.strategy}'"):
                require_finite(self.game, pairing, _MOST_REPLAYED)
