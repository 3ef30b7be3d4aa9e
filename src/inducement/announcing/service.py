"""A rule run a step at a time. `Announcer` adds a lock and the wording."""

import copy
import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import NamedTuple

import jax
import numpy as np

from inducement.announcing.data import NextData
from inducement.announcing.expected_signals import ExpectedSignals, RecordedRounds, rows_of
from inducement.announcing.holding import UNREAD, Hold
from inducement.announcing.past_slopes import Slope, nearby, same_states, slope_matrix
from inducement.announcing.recent import RecentRecords
from inducement.announcing.refusals import RefusedError
from inducement.model.game import Game
from inducement.model.protocol import Rule
from inducement.model.quadratic.game import QuadraticGame
from inducement.numerics.programs import Clock
from inducement.replay.departures import ROUNDED
from inducement.replay.records import COST, replayable
from inducement.replay.replayer import Replayer, agent_keys, replayer_for
from inducement.replay.rounds import (
    AgentState,
    Announced,
    Logged,
    announce_to,
    implied_offsets,
    play_rounds,
    start_agents,
)
from inducement.spec import limits
from inducement.spec.checking import require_known, require_whole
from inducement.spec.errors import InputError, located

_SPAN = 64

Values = Mapping[str, float | None] | float | None
"""By name, or a bare number where there is one name. None, NaN and a name left out are blank."""


class _AgentAtRound(NamedTuple):
    """The rule's state at the start of round t, which counts from zero."""

    t: int
    state: AgentState


class RunningRule:
    """Each agent's state under one rule. Rounds that callers give count from 1."""

    def __init__(self, game: Game, name: str, rule: Rule, seed: int, own_start: bool) -> None:
        self._game = replayable(game, "an `Announcer`")
        self._general, self._name, self._rule, self._seed = game, name, rule, seed
        self.agents: dict[str, _AgentAtRound] = {}
        self.holds: dict[str, Hold] = {}
        """The first on each agent who gets no contract."""
        self._recent = RecentRecords()
        self._newcomers_from, self._newcomers_are_late = 0, own_start
        self._slope_is_known = False
        """Whether anything shows that actions unlike the rule's have the rule's slope."""
        self._replayer: Replayer | None = None
        self._replayer_for(0)

    def resume(self, found: NextData) -> None:
        """Go on from the end of a log."""
        records = found.records
        leaves, structure = jax.tree.flatten(found.played.states)
        for i, agent in enumerate(records.log.agent_ids):
            state = jax.tree.unflatten(structure, [leaf[i : i + 1] for leaf in leaves])
            self.agents[agent] = _AgentAtRound(int(records.coming[i]), state)
        self.holds = {hold.agent: hold for hold in reversed(found.held_back)}
        self._recent.fill(records.log.agent_ids, rows_of(records, found.played, found.accepted))
        past = records.past_slopes
        self._slope_is_known = past is None or bool(np.isnan(past[-1]).all())
        if records.clock == "shared":
            self._newcomers_from = int(records.coming[0])

    def snapshot(self) -> "RunningRule":
        """A copy that later records do not change, without the built rule, which may not pickle."""
        other = copy.copy(self)
        other.agents, other.holds = dict(self.agents), dict(self.holds)
        other._recent, other._replayer = self._recent.copy(), None
        return other

    def announce(self, agent: str, round: int | None) -> tuple[Announced, int]:
        """The contract for the agent's next round or a later one; and that round, from zero."""
        progress = self._reach(agent, round)
        return self._announced(agent, progress), progress.t

    def observe(
        self,
        agent: str,
        values: tuple[Values, Values, float | None],
        round: int | None,
        slope: Slope | None,
        accept: bool,
    ) -> None:
        """Record a round's signals, actions and cost. If that fails, nothing changes."""
        names = self._game.names
        seen = np.array([_numbers(values[0], names.signals, "a signal")])
        paid = np.array(
            [_numbers(values[1], names.principal_actions, "one of the principal's actions")]
        )
        costs = np.array(_numbers(values[2], [COST], "the principal's cost"))
        with located("slope"):
            applied = slope_matrix(self._game, "rule" if slope is None else slope)[None]
        before = self._reach(agent, round)
        is_held = agent in self.holds and self.holds[agent].kind != UNREAD
        own = self._announced(agent, before, may_lack_value=is_held).contract
        applied = np.where(np.isnan(applied), own.slope, applied)
        place = (np.zeros(1, int), np.array([before.t]))
        record = RecordedRounds(*place, seen, paid, costs, own.offset, applied, np.zeros(1, bool))
        # An agent who is held already stays so until the log is mended.
        sequence = self._screened(agent, record, accept or is_held)
        cells, follows = np.c_[seen, paid, costs], self._follows_rule(record)
        after = self._play(agent, before, cells, None if slope is None else applied)
        with located(f"agent '{agent}', round {before.t + 1:,}"):
            if slope is None and follows is False and not self._slope_is_known:
                self._require_slope_is_irrelevant(agent, before, after, cells, applied)
            elif (applied != own.slope).any():
                _require_offsets(self._game, record)
        if after.t < self._replayer_for(before.t).rounds:
            self._announced(agent, after, may_lack_value=is_held)  # Refuses, if it has no value.
        self.agents[agent] = after
        self._recent.add(agent, sequence)
        self._slope_is_known |= slope is None and follows is True
        if not is_held:
            self._hold_while_unread(agent, after, accept)

    def _screened(self, agent: str, record: RecordedRounds, accept: bool) -> RecordedRounds:
        """The record's sequence, unless it must be refused."""
        sequence = self._recent.sequence(agent, record)
        if accept:
            return sequence._replace(accepted=np.ones(len(sequence.rounds), bool))
        if units := self._recent.wrong_units(self._game, sequence):
            raise RefusedError(f"agent '{agent}'", units)
        if found := self._recent.suspects(self._game, sequence, self._replayer_for(0).uses_actions):
            row, *why = (column.tolist()[-1] for column in found)
            hold = Hold(agent, str(sequence.rounds[row] + 1), None, *why)
            raise RefusedError(f"agent '{agent}'", hold)
        return sequence

    def _follows_rule(self, record: RecordedRounds) -> bool | None:
        """Whether the actions are those of the announced contract. None if that cannot be told."""
        gaps = abs(implied_offsets(record.slopes, record.signals, record.actions) - record.offsets)
        model = ExpectedSignals(self._game, record)
        sds = np.concatenate([model.sd(signal) for signal in range(record.signals.shape[1])])
        if (gaps > ROUNDED * abs(record.slopes) @ sds + 1e-4 * abs(record.actions)).any():
            return False
        return None if np.isnan(gaps).any() else True

    def _require_slope_is_irrelevant(
        self,
        agent: str,
        before: _AgentAtRound,
        after: _AgentAtRound,
        cells: np.ndarray,
        slope: np.ndarray,
    ) -> None:
        """Ask which slope applied, unless actions are posted or it makes no difference."""
        if slope.any():
            other = self._play(agent, before, cells, nearby(slope))
            if not same_states(after.state, other.state):
                raise InputError(
                    f"the actions are not those of '{self._name}', and the estimate depends on "
                    "which slope applied. Give the old slope as slope=NUMBER, or "
                    'slope="rule" if only the offset differed.'
                )

    def _hold_while_unread(self, agent: str, progress: _AgentAtRound, accept: bool) -> None:
        self.holds.pop(agent, None)
        if (unread := progress.state.unread[0]).any() and not accept:
            name = self._game.names.types[unread.argmax()]
            self.holds[agent] = Hold(agent, str(progress.t), None, UNREAD, name, np.nan, np.nan)

    def _reach(self, agent: str, round: int | None) -> _AgentAtRound:
        """An agent's progress at the start of a round."""
        progress = self.agents.get(agent)
        if progress is None:
            start = (agent_keys([agent]), np.array([self._newcomers_are_late]))
            progress = _AgentAtRound(0, start_agents(self._replayer_for(0).program, *start))
        if round is None:
            round = max(progress.t, 0 if agent in self.agents else self._newcomers_from) + 1
        require_whole("round", round, 1, limits.ROUNDS)
        if round <= progress.t:
            raise InputError(
                f"agent '{agent}': round {round:,} has passed, and the next is {progress.t + 1:,}. "
                "To correct a record, mend the log and start again with `Announcer.from_log`."
            )
        names = self._game.names
        blank = np.full((1, len(names.signals) + len(names.principal_actions) + 1), np.nan)
        while gap := min(round - 1 - progress.t, _SPAN):
            progress = self._play(agent, progress, blank.repeat(gap, axis=0))
        return progress

    def _play(
        self, agent: str, progress: _AgentAtRound, rows: np.ndarray, slope: np.ndarray | None = None
    ) -> _AgentAtRound:
        (t, state), cells = progress, np.full((_SPAN, 1, rows.shape[1]), np.nan)
        cells[: len(rows), 0], end = rows, t + len(rows)
        place = (agent_keys([agent]), np.array([end]), t, Clock(len(rows), 0, _SPAN))
        slopes = None if slope is None else slope[None].repeat(_SPAN, axis=0)
        state, _ = play_rounds(
            self._replayer_for(end - 1).program, state, *place, Logged(cells, slopes)
        )
        return _AgentAtRound(end, state)

    def _announced(
        self, agent: str, progress: _AgentAtRound, may_lack_value: bool = False
    ) -> Announced:
        (t, state), replayer = progress, self._replayer_for(progress.t)
        announced = announce_to(replayer.program.rule, state, np.array([t]), agent_keys([agent]))
        if not (may_lack_value or np.isfinite(announced.contract.offset).all()):
            raise replayer.no_contract(f"agent '{agent}', round {t + 1:,}")
        return announced

    def _replayer_for(self, t: int) -> Replayer:
        """The rule, built for at least round t."""
        if self._replayer is None or t >= self._replayer.rounds:
            self._replayer = replayer_for(self._general, self._name, self._rule, t + 1, self._seed)
        return self._replayer


def _require_offsets(game: QuadraticGame, record: RecordedRounds) -> None:
    """Under another slope, the rule's own offset cannot stand in for a blank action."""
    model, seen = (
        ExpectedSignals(game, record),
        np.flatnonzero(~np.isnan(record.signals[0])).tolist(),
    )
    hidden = np.isnan(implied_offsets(record.slopes, record.signals, record.actions))[0]
    if any((model.answers(signal) & hidden).any() for signal in seen):
        raise InputError(
            "the slope is not the rule's, and the signals depend on the contract's offset. Give "
            "the actions too, and every signal that they pay for."
        )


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
