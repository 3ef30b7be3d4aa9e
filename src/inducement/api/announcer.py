"""`next`, a step at a time, for use inside a service."""

import threading
from typing import Any, Self

from inducement.announcing.holding import Hold
from inducement.announcing.past_slopes import Slope
from inducement.announcing.service import RunningRule, Values
from inducement.api.next_contracts import next_contracts
from inducement.cases.case import Source
from inducement.cases.designed_for import mismatches
from inducement.model.protocol import Rule
from inducement.replay.records import LogSource
from inducement.replay.replayer import case_with_one_rule
from inducement.report.next.announcement import Announcement, announcement_at
from inducement.report.next.refusals import held_in_service, refusals_in_words
from inducement.report.wording import other_numbers
from inducement.spec.checking import require_whole
from inducement.spec.errors import located


class Announcer:
    """Announces contracts and records outcomes, one agent and round at a time.

    It gives what `next_contracts` would give for the log of what it has observed, and refuses a
    record that would hold back a contract there. It can be pickled, and threads may share it.
    Rounds count from 1, history included.

    Args:
        scenario: A scenario, a game, a file, or the name of a built-in example. The game must be
            quadratic, with no conditions or stocks.
        rule: A rule, or the name of one of the scenario's. It is needed if there are several.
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
        rule: str | Rule | None = None,
        *,
        seed: int = 0,
        own_start: bool = False,
    ) -> None:
        require_whole("seed", seed, 0, 2**63 - 1)
        case = case_with_one_rule(scenario, rule)
        ((self._rule, chosen),), self._names = case.rules.items(), case.game.names
        with located(case.name):
            self._running = RunningRule(case.game, self._rule, chosen, seed, own_start)
        self.warnings = [other_numbers(*found) for found in mismatches(case).items()]
        self._lock = threading.Lock()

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
        announcer = cls(scenario, rule, seed=seed, own_start=True)
        announcer._running.resume(next_contracts(scenario, log, rule=rule, seed=seed, **options))
        return announcer

    @property
    def agents(self) -> list[str]:
        """The agents with any record."""
        with self._lock:
            return list(self._running.agents)

    @property
    def held_back(self) -> dict[str, Hold]:
        """The agents who get no contract, each with the first reason."""
        with self._lock:
            return dict(self._running.holds)

    def announce(self, agent: object, *, round: int | None = None) -> Announcement:
        """An agent's contract. Asking changes nothing.

        Args:
            agent: An id, which is compared as text. One that is held back raises `InputError`.
            round: By default the agent's next one. Any before it count as gaps.

        Returns:
            The estimate and the contract, by name.
        """
        name = str(agent).strip()
        with self._lock:
            if hold := self._running.holds.get(name):
                raise held_in_service(hold)
            announced, t = self._running.announce(name, round)
        return announcement_at(self._names, announced, 0, name, t)

    def observe(
        self,
        agent: object,
        signals: Values,
        actions: Values = None,
        *,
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
            cost: The principal's realised cost, for a rule that learns from it.
            round: By default the agent's next one. Any that are skipped count as gaps.
            slope: The slope that applied, if it may differ from the announced contract's.
            accept: Take the record as true, even if it is wild or implausible.
        """
        with self._lock, refusals_in_words(self._rule, self._names, of_log=False):
            self._running.observe(
                str(agent).strip(), (signals, actions, cost), round, slope, accept
            )

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:
            return vars(self) | {"_running": self._running.snapshot(), "_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.Lock())
