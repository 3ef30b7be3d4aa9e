"""`next`, a step at a time, for use inside a service."""

import threading
from collections.abc import Sequence
from typing import Any, Self

from inducement.announcing.coming import ByAgent
from inducement.announcing.holding import Hold
from inducement.announcing.observed import Observed, Values
from inducement.announcing.past_slopes import Slope
from inducement.announcing.refusals import require_replayable
from inducement.announcing.service import RunningRule, newcomers_round
from inducement.api.next_contracts import next_contracts
from inducement.cases.case import Case, Source, case_of
from inducement.cases.designed_for import mismatches
from inducement.model.protocol import Rule
from inducement.replay.arms import offer_named, offers_of
from inducement.replay.records import LogSource, Records
from inducement.replay.replayer import case_with_one_rule
from inducement.report.next.announcement import Announcement, announcements
from inducement.report.next.refusals import held_in_service, refusals_in_words
from inducement.report.wording import other_numbers
from inducement.spec.checking import require_whole
from inducement.spec.errors import InputError, located


class Announcer:
    """Announces contracts and records outcomes, one agent and round at a time.

    It gives what `next_contracts` would give for the log of what it has observed, and refuses a
    record that would hold back a contract there. It can be pickled, and threads may share it.
    Rounds count from 1, history included.

    Args:
        scenario: A scenario, a game, a file, or the name of a built-in example.
        rule: A rule, or the name of one of the scenario's. It is needed if there are several.
            Under a menu or a list of rules, `enrol` says which each agent is under.
        seed: With each agent's id and the round, it fixes the draws of a random rule.
        own_start: Start every agent's average of a raw signal from the agent's own first reading.

    Example:
        >>> announcer = inducement.Announcer("shared-savings", "slow")
        >>> announcer.announce("north").actions({"spend": 10_100})
        {'bonus': 200.0}
        >>> announcer.observe("north", {"spend": 10_100})
        >>> print(announcer.announce("north"))
        bonus = 5255 - 0.5*spend
    """

    warnings: list[str]
    """Says if the rule is a saved one that was designed for other numbers."""

    def __init__(
        self,
        scenario: Source,
        rule: str | Rule | Sequence[str | Rule] | None = None,
        *,
        seed: int = 0,
        own_start: bool = False,
    ) -> None:
        require_whole("seed", seed, 0, 2**63 - 1)
        case = case_with_one_rule(scenario, rule) if rule is None else case_of(scenario, rule)
        self._begin(case, seed, own_start, None)

    def _begin(self, case: Case, seed: int, own_start: bool, records: Records | None) -> None:
        self._names, self._offers = case.game.names, offers_of(case)
        self._settings = seed, own_start, 0 if records is None else newcomers_round(records)
        self._running: dict[str, RunningRule] = {}
        self._rule_of: dict[str, str] = {}
        self.warnings = [other_numbers(*found) for found in mismatches(case).items()]
        self._lock = threading.Lock()
        with located(case.name):
            require_replayable(case.game, "an `Announcer`")
            case.game.require_alone("an `Announcer`", "Use `next_contracts` on the whole log.")
            for name in self._offers if len(self._offers) == 1 else ():
                self._under(name)

    def _under(self, name: str) -> RunningRule:
        if name not in self._running:
            game, rule = self._offers[name]
            self._running[name] = RunningRule(game, name, rule, *self._settings)
        return self._running[name]

    def _rule_for(self, agent: str) -> str:
        if agent not in self._rule_of and len(self._offers) > 1:
            raise InputError(
                f"say which rule agent '{agent}' is under, with enrol(agent, rule). Choose from: "
                f"{', '.join(self._offers)}."
            )
        return self._rule_of.get(agent) or next(iter(self._offers))

    @classmethod
    def from_log(
        cls,
        scenario: Source,
        log: LogSource,
        rule: str | Rule | None = None,
        *,
        seed: int = 0,
        **options: Any,
    ) -> Self:
        """Go on from the end of a log.

        Args:
            scenario: As for `Announcer`.
            log: A file or DataFrame with a row for each agent and round.
            rule: As for `Announcer`.
            seed: As for `Announcer`.
            **options: Those of `next_contracts`.

        Returns:
            An announcer that has observed the log. Any new agent is a late entrant.
        """
        found = next_contracts(scenario, log, rule=rule, seed=seed, **options)
        announcer = cls.__new__(cls)
        announcer._begin(found.case, seed, True, found.records)
        for each in found.arms:
            announcer._under(each.arm.name).resume(each)
            announcer._rule_of |= dict.fromkeys(each.records.log.agent_ids, each.arm.name)
        announcer.warnings = [other_numbers(*each) for each in found.mismatches.items()]
        return announcer

    @property
    def agents(self) -> list[str]:
        """The agents with any record."""
        with self._lock:
            return [agent for each in self._running.values() for agent in each.agents]

    @property
    def held_back(self) -> dict[str, Hold]:
        """The agents who get no contract, each with the first reason."""
        with self._lock:
            return {x: hold for each in self._running.values() for x, hold in each.holds.items()}

    def enrol(self, agent: object, rule: str | None = None, *, start: Values = None) -> None:
        """Set up an agent who has no record yet. It is needed only for these two settings.

        Args:
            agent: An id, which is compared as text.
            rule: The name of the agent's rule, or offer of a menu, if there are several.
            start: The agent's opening estimate, by type, in place of the scenario's mean.
        """
        name = str(agent).strip()
        with self._lock:
            if any(name in each.agents for each in self._running.values()):
                raise InputError(f"agent '{name}' has records already, and so has started.")
            chosen = self._rule_for(name) if rule is None else offer_named(str(rule), self._offers)
            self._under(chosen).enrol(name, start)
            self._rule_of[name] = chosen

    def announce(
        self,
        agent: object,
        *,
        round: int | None = None,
        conditions: ByAgent | None = None,
        estimate: Values = None,
    ) -> Announcement:
        """An agent's contract. Asking changes nothing.

        Args:
            agent: An id, which is compared as text. One that is held back raises `InputError`.
            round: By default the agent's next one. Any before it count as gaps.
            conditions: The round's, by name. One that is left out stays in the formulas.
            estimate: One to publish in place of the rule's. Give it to `observe` too.

        Returns:
            The estimate and the contract, by name.
        """
        name = str(agent).strip()
        with self._lock, refusals_in_words(self._names, of_log=False):
            running = self._under(rule := self._rule_for(name))
            if hold := running.holds.get(name):
                raise held_in_service(hold)
            contracts, t = running.announce(name, round, conditions, estimate)
        return announcements(contracts, rule, [name], [t])[0]

    def observe(
        self,
        agent: object,
        signals: Values,
        actions: Values = None,
        *,
        conditions: ByAgent | None = None,
        estimate: Values = None,
        cost: float | None = None,
        round: int | None = None,
        slope: Slope | None = None,
        accept: bool = False,
    ) -> None:
        """Record an agent's round. If that fails, nothing changes.

        Args:
            agent: An id, which is compared as text.
            signals: What was seen. None records a gap.
            actions: The principal's actions, if they may differ from the announced contract's.
            conditions: The round's, by name. Cycles follow from the round.
            estimate: The one that was published, if it was not the rule's.
            cost: The principal's realised cost, for a rule that learns from it.
            round: By default the agent's next one. Any that are skipped count as gaps.
            slope: The slope that applied, if it may differ from the announced contract's.
            accept: Take the record as true, even if it is wild or implausible.
        """
        name = str(agent).strip()
        given = Observed(signals, actions, cost, conditions, estimate, slope)
        with self._lock, refusals_in_words(self._names, of_log=False):
            self._under(self._rule_for(name)).observe(name, given, round, accept)

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:
            running = {name: each.snapshot() for name, each in self._running.items()}
            return vars(self) | {"_running": running, "_rule_of": {**self._rule_of}, "_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.Lock())
