"""A rule run a step at a time, for use inside a service."""

import math
import threading
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple, Self

import jax
import numpy as np

from inducement.analysis.case import Source, case_of
from inducement.analysis.next.announcement import Announcement, announcement_at
from inducement.analysis.next.records import COST, LogSource
from inducement.analysis.next.replay import (
    Player,
    agent_keys,
    announce_to,
    built_for,
    chosen_rule,
    no_contract,
    play_rounds,
    player_for,
    start_agents,
)
from inducement.analysis.next.run import next_contracts
from inducement.model.protocol import Rule
from inducement.numerics.arrays import Tree
from inducement.numerics.programs import Clock
from inducement.spec import limits
from inducement.spec.checking import require_known, require_whole
from inducement.spec.errors import InputError

_SPAN = 64

Values = Mapping[str, float | None] | float | None
"""By name, or a bare number where there is one name. None, NaN and a name left out are blank."""


class _Progress(NamedTuple):
    """The rule's state at the start of round t, which counts from zero."""

    t: int
    state: Tree


class Announcer:
    """Announces contracts and records outcomes, one agent and round at a time.

    It gives what `next_contracts` would give for the log of what it has observed. It can be
    pickled, and threads may share it. Rounds count from 1, history included.
    """

    def __init__(self, scenario: Source, rule: str | Rule | None = None, *, seed: int = 0) -> None:
        require_whole("seed", seed, 0, 2**63 - 1)
        self._name, self._rule = chosen_rule(scenario, rule)
        self._game, self._seed = case_of(scenario).game, seed
        self._agents: dict[str, _Progress] = {}
        self._newcomers_from = 0
        self._prepare()

    @classmethod
    def from_log(
        cls,
        scenario: Source,
        log: LogSource,
        rule: str | Rule | None = None,
        *,
        seed: int = 0,
        **log_options: Any,
    ) -> Self:
        """Go on from the end of a log. The options are those of `next_contracts`."""
        announcer = cls(scenario, rule, seed=seed)
        found = next_contracts(scenario, log, rule=rule, seed=seed, **log_options)
        records = found.records
        leaves, structure = jax.tree.flatten(found.states)
        for i, agent in enumerate(records.log.agent_ids):
            state = jax.tree.unflatten(structure, [leaf[i : i + 1] for leaf in leaves])
            announcer._agents[agent] = _Progress(int(records.coming[i]), state)
        if records.clock == "shared":
            announcer._newcomers_from = int(records.coming[0])
        return announcer

    @property
    def agents(self) -> list[str]:
        """The agents with any record."""
        return list(self._agents)

    def announce(self, agent: object, *, round: int | None = None) -> Announcement:
        """The contract for an agent's next round, or for a later one. It changes nothing."""
        with self._lock:
            name = str(agent).strip()
            return self._announcement(name, self._reach(name, round))

    def observe(
        self,
        agent: object,
        signals: Values,
        actions: Values = None,
        *,
        cost: float | None = None,
        round: int | None = None,
    ) -> None:
        """Record an agent's round. If that fails, nothing changes.

        Args:
            signals: What was seen. None records a gap.
            actions: Her actions, if they may differ from those of the announced contract.
            cost: Her realised cost, for a rule that learns from it.
            round: By default his next one. Any that are skipped count as gaps.
        """
        names = self._game.names
        row = [
            *_numbers(signals, names.signals, "a signal"),
            *_numbers(actions, names.principal_actions, "one of her actions"),
            *_numbers(cost, [COST], "her cost"),
        ]
        with self._lock:
            name = str(agent).strip()
            progress = self._play(name, self._reach(name, round), np.array([row]))
            if progress.t < self._rounds:  # Refuse a record that leaves the rule with no contract.
                self._announcement(name, progress)
            self._agents[name] = progress

    def _reach(self, agent: str, round: int | None) -> _Progress:
        """An agent's progress at the start of a round."""
        progress = self._agents.get(agent)
        if progress is None:
            progress = _Progress(0, start_agents(self._player_for(0), agent_keys([agent])))
        if round is None:
            round = max(progress.t, 0 if agent in self._agents else self._newcomers_from) + 1
        require_whole("round", round, 1, limits.ROUNDS)
        if round <= progress.t:
            raise InputError(
                f"agent '{agent}': round {round:,} has passed, and his next is {progress.t + 1:,}. "
                "To correct a record, mend the log and start again with `Announcer.from_log`."
            )
        names = self._game.names
        blank = np.full((1, len(names.signals) + len(names.principal_actions) + 1), np.nan)
        while gap := min(round - 1 - progress.t, _SPAN):
            progress = self._play(agent, progress, blank.repeat(gap, axis=0))
        return progress

    def _play(self, agent: str, progress: _Progress, rows: np.ndarray) -> _Progress:
        (t, state), cells = progress, np.full((_SPAN, 1, rows.shape[1]), np.nan)
        cells[: len(rows), 0], end = rows, t + len(rows)
        place = (agent_keys([agent]), np.array([end]), t, Clock(len(rows), 0, _SPAN))
        return _Progress(end, play_rounds(self._player_for(end - 1), state, *place, cells)[0])

    def _announcement(self, agent: str, progress: _Progress) -> Announcement:
        t, state = progress
        announced = announce_to(self._player_for(t), state, np.array([t]), agent_keys([agent]))
        if not np.isfinite(announced.contract.offset).all():
            raise no_contract(f"agent '{agent}', round {t + 1:,}")
        return announcement_at(self._game.names, announced, 0, agent, t)

    def _player_for(self, t: int) -> Player:
        """The rule, built for at least round t."""
        if t >= self._rounds:
            self._build(t + 1)
        return self._player

    def _build(self, rounds: int) -> None:
        principal = built_for(self._game, self._name, self._rule, rounds)
        self._player, self._rounds = player_for(self._game, principal, self._seed), rounds

    def _prepare(self) -> None:
        self._lock = threading.Lock()
        self._build(self._game.clock.rounds)

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:
            kept = {key: x for key, x in vars(self).items() if key not in ("_lock", "_player")}
            return kept | {"_agents": dict(self._agents)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._prepare()


def _numbers(given: Values, names: Sequence[str], what: str) -> list[float]:
    if given is not None and not isinstance(given, Mapping):
        if len(names) > 1:
            raise InputError(f"give a dictionary with the keys {', '.join(names)}.")
        given = {names[0]: given}
    values = given or {}
    require_known("", values, names, what)
    for name, value in values.items():
        if value is not None and (not isinstance(value, Real) or math.isinf(value)):
            raise InputError(f"{name} must be a finite number or None, not {value!r}.")
    return [math.nan if (x := values.get(name)) is None else float(x) for name in names]
