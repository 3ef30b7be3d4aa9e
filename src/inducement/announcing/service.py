"""A rule run a step at a time. `Announcer` adds a lock and the wording."""

import copy
from typing import NamedTuple

import jax
import numpy as np

from inducement.announcing.coming import ByAgent, condition_values
from inducement.announcing.contracts import ComingContracts
from inducement.announcing.data import ReplayedArm
from inducement.announcing.expected_signals import RecordedRounds, rows_of
from inducement.announcing.holding import STOCK, UNREAD, Hold
from inducement.announcing.observed import (
    Observed,
    Values,
    follows_rule,
    numbers_in,
    require_offsets,
)
from inducement.announcing.past_slopes import nearby, same_states, slope_matrix
from inducement.announcing.recent import RecentRecords
from inducement.announcing.refusals import RefusedError, require_slopes_apply
from inducement.announcing.screening import unexplained_by
from inducement.announcing.usual_signals import ScreeningModels, has_linear_signals
from inducement.model.game import Game
from inducement.model.protocol import Rule
from inducement.numerics.arrays import Array
from inducement.numerics.programs import Clock
from inducement.replay.records import COST, Records
from inducement.replay.replayer import Replayer, agent_keys, replayer_for
from inducement.replay.rounds import (
    AgentState,
    Announced,
    Logged,
    announce_to,
    play_rounds,
    republished,
    start_agents,
)
from inducement.spec import limits
from inducement.spec.checking import require_whole
from inducement.spec.errors import InputError, located

_SPAN = 64


class _AgentAtRound(NamedTuple):
    """The rule's state at the start of round t, which counts from zero."""

    t: int
    state: AgentState


class _Settled(NamedTuple):
    """What is known of round t before it is played. NaN is a blank."""

    t: int
    conditions: np.ndarray
    estimate: np.ndarray


class RunningRule:
    """Each agent's state under one rule. Rounds that callers give count from 1."""

    def __init__(
        self, game: Game, name: str, rule: Rule, seed: int, own_start: bool, newcomers_from: int
    ) -> None:
        self._game, self._name, self._rule, self._seed = game, name, rule, seed
        self._starts: dict[str, np.ndarray] = {}
        """Each agent's opening estimate, or else the last one that a log gave."""
        self._settled: dict[str, _Settled] = {}
        """What a log said of the round that follows it."""
        self.agents: dict[str, _AgentAtRound] = {}
        self.holds: dict[str, Hold] = {}
        """The first on each agent who gets no contract."""
        self._recent = RecentRecords()
        self._newcomers_from, self._newcomers_are_late = newcomers_from, own_start
        self._slope_is_known = False
        """Whether anything shows that actions unlike the rule's have the rule's slope."""
        self._replayer: Replayer | None = None
        self._replayer_for(0)
        self._model_of = ScreeningModels(game)

    def enrol(self, agent: str, start: Values) -> None:
        """Give a newcomer an opening estimate."""
        estimate = np.array(numbers_in(start, self._game.names.types, "a type"))
        if not np.isnan(estimate).all():
            self._replayer_for(0).require_starts(f"agent '{agent}'")
        self._starts[agent] = estimate

    def resume(self, found: ReplayedArm) -> None:
        """Go on from the end of a log."""
        records, coming = found.records, found.contracts
        if records.ends_in_coming or coming.conditions.size:
            for i, at in enumerate(np.searchsorted(found.arm.agents, found.served)):
                known = (coming.conditions[i], coming.contract.estimate[i])
                self._settled[records.log.agent_ids[at]] = _Settled(records.coming[at], *known)
        if (given := records.log.given_estimates) is not None:
            self._starts |= zip(records.log.agent_ids, given[records.edges[1:] - 1], strict=True)
        leaves, structure = jax.tree.flatten(found.played.states)
        for i, agent in enumerate(records.log.agent_ids):
            state = jax.tree.unflatten(structure, [leaf[i : i + 1] for leaf in leaves])
            self.agents[agent] = _AgentAtRound(int(records.coming[i]), state)
        self.holds = {hold.agent: hold for hold in reversed(found.holds)}
        self._recent.fill(records.log.agent_ids, rows_of(records, found.played, found.accepted))
        past = records.past_slopes
        self._slope_is_known = past is None or bool(np.isnan(past[-1]).all())

    def snapshot(self) -> "RunningRule":
        """A copy that later records do not change, without the built rule, which may not pickle."""
        other = copy.copy(self)
        other.agents, other.holds = dict(self.agents), dict(self.holds)
        other._starts, other._settled = dict(self._starts), dict(self._settled)
        other._recent, other._replayer = self._recent.copy(), None
        return other

    def announce(
        self, agent: str, round: int | None, conditions: ByAgent | None, estimate: Values
    ) -> tuple[ComingContracts, int]:
        """The contract for the agent's next round or a later one; and that round, from zero."""
        progress, settled = self._opened(agent, round, conditions, estimate)
        announced = self._announced(agent, progress, settled.estimate)
        stocks = _stocks_in(progress)
        contracts = ComingContracts(self._game, *announced, settled.conditions[None], stocks)
        for name, value in zip(self._game.names.stocks, stocks[0], strict=True):
            if np.isnan(value) and name in contracts.reads:
                hold = Hold(agent, str(progress.t), None, STOCK, name, np.nan, np.nan)
                raise RefusedError(f"agent '{agent}'", hold)
        contracts.require_values([agent])
        return contracts, progress.t

    def observe(self, agent: str, given: Observed, round: int | None, accept: bool) -> None:
        """Record a round. If that fails, nothing changes."""
        names, slope, is_linear = self._game.names, given.slope, has_linear_signals(self._game)
        seen = np.array([numbers_in(given.signals, names.signals, "a signal")])
        paid = np.array(
            [numbers_in(given.actions, names.principal_actions, "one of the principal's actions")]
        )
        costs = np.array(numbers_in(given.cost, [COST], "the principal's cost"))
        applied = np.full((1, paid.size, seen.size), np.nan)
        with located("slope"):
            if not is_linear:
                require_slopes_apply(self._game, slope)
                slope = None
            elif slope is not None:
                applied = slope_matrix(self._game.quadratic, slope)[None]
        before, settled = self._opened(agent, round, given.conditions, given.estimate)
        if (lacking := np.isnan(settled.conditions)).any() and not np.isnan(seen).all():
            name = names.conditions[lacking.argmax()]
            raise InputError(f"give the round's {name}, as conditions={{'{name}': VALUE}}.")
        is_held = agent in self.holds and self.holds[agent].kind not in (UNREAD, STOCK)
        own = self._announced(agent, before, settled.estimate, may_lack_value=is_held).contract
        applied = np.where(np.isnan(applied), own.slope, applied)
        place = (np.zeros(1, int), np.array([before.t]))
        public = (settled.conditions[None], _stocks_in(before), np.ones(1))
        contract = (own.offset, applied, np.zeros(1, bool))
        record = RecordedRounds(*place, seen, paid, costs, *contract, *public)
        # An agent who is held already stays so until the log is mended.
        sequence = self._screened(agent, record, settled.estimate, accept or is_held)
        follows = follows_rule(self._game.quadratic, record) if is_linear else None
        cells = Logged(np.c_[seen, paid, costs], None, public[0], None, settled.estimate[None])
        after = self._play(agent, before, cells._replace(slope=None if slope is None else applied))
        with located(f"agent '{agent}', round {before.t + 1:,}"):
            if slope is None and follows is False and not self._slope_is_known:
                self._require_slope_is_irrelevant(agent, before, after, cells, applied)
            elif (applied != own.slope).any():
                require_offsets(self._game.quadratic, record)
        if after.t < self._replayer_for(before.t).rounds:
            self._announced(agent, after, np.nan, is_held)  # Refuses, if it has no value.
        self.agents[agent] = after
        self._recent.add(agent, sequence)
        self._slope_is_known |= slope is None and follows is True
        if not is_held:
            self._hold_while_unread(agent, after, accept)

    def _screened(
        self, agent: str, record: RecordedRounds, estimate: np.ndarray, accept: bool
    ) -> RecordedRounds:
        """The record's sequence, unless it must be refused."""
        sequence = self._recent.sequence(agent, record)
        if accept:
            return sequence._replace(accepted=np.ones(len(sequence.rounds), bool))
        if units := self._recent.wrong_units(self._model_of, sequence):
            raise RefusedError(f"agent '{agent}'", units)
        uses_actions = self._replayer_for(0).uses_actions
        if found := self._recent.suspects(self._model_of, sequence, uses_actions):
            known = _filled(estimate, self._starts.get(agent, estimate))
            known = np.tile(known, (len(sequence.rounds), 1))
            found = unexplained_by(known, self._model_of(sequence), found)
        if found and len(found.rows):
            row, *why = (column.tolist()[-1] for column in found)
            hold = Hold(agent, str(sequence.rounds[row] + 1), None, *why)
            raise RefusedError(f"agent '{agent}'", hold)
        return sequence

    def _require_slope_is_irrelevant(
        self,
        agent: str,
        before: _AgentAtRound,
        after: _AgentAtRound,
        cells: Logged,
        slope: np.ndarray,
    ) -> None:
        """Ask which slope applied, unless actions are posted or it makes no difference."""
        if slope.any():
            other = self._play(agent, before, cells._replace(slope=nearby(slope)))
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

    def _opened(
        self, agent: str, round: int | None, conditions: ByAgent | None, estimate: Values
    ) -> tuple[_AgentAtRound, _Settled]:
        """An agent's progress as a round begins, with the round's conditions and estimate."""
        game, progress = self._game, self._reach(agent, round)
        (values,) = condition_values(game, conditions or {}, [agent], np.array([progress.t]))
        stated = np.array(numbers_in(estimate, game.names.types, "a type"))
        if (logged := self._settled.get(agent)) and logged.t == progress.t:
            values, stated = _filled(values, logged.conditions), _filled(stated, logged.estimate)
        if agent not in self.agents:  # As in a log, a first estimate is a start.
            start = self._starts.get(agent, stated)
            start, stated = _filled(start, stated), _filled(stated, start)
            if not np.isnan(start).all():
                cells = self._gaps(1)._replace(start=start[None])
                progress = self._play(agent, progress, cells, rounds=0)
        return progress, _Settled(progress.t, values, stated)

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
        while gap := min(round - 1 - progress.t, _SPAN):
            progress = self._play(agent, progress, self._gaps(gap), gap)
        return progress

    def _gaps(self, rounds: int) -> Logged:
        names = self._game.names
        widths = (len(names.signals) + len(names.principal_actions) + 1, len(names.conditions))
        row, conditions, estimate = (
            np.full((rounds, x), np.nan) for x in (*widths, len(names.types))
        )
        return Logged(row, None, conditions, None, estimate)

    def _play(
        self, agent: str, progress: _AgentAtRound, rows: Logged, rounds: int = 1
    ) -> _AgentAtRound:
        """Play some rounds. With none, the first row only corrects the state."""

        def padded(values: np.ndarray) -> np.ndarray:
            cells = np.full((_SPAN, 1, *values.shape[1:]), np.nan)
            cells[: len(values), 0] = values
            return cells

        (t, state), end = progress, progress.t + rounds
        place = (agent_keys([agent]), np.array([end]), t, Clock(len(rows.row), 0, _SPAN))
        program = self._replayer_for(max(end - 1, t)).program
        return _AgentAtRound(
            end, play_rounds(program, state, *place, jax.tree.map(padded, rows))[0]
        )

    def _announced(
        self, agent: str, progress: _AgentAtRound, estimate: Array, may_lack_value: bool = False
    ) -> Announced:
        """The contract for this estimate, or where it is NaN for the rule's own."""
        (t, state), replayer = progress, self._replayer_for(progress.t)
        own, sd = announce_to(replayer.program.rule, state, np.array([t]), agent_keys([agent]))
        own = own if np.isnan(estimate).all() else republished(self._game.offers, own, estimate)
        if not (may_lack_value or np.isfinite(np.c_[own.offset, own.estimate]).all()):
            raise replayer.no_contract(f"agent '{agent}', round {t + 1:,}")
        return Announced(own, sd)

    def _replayer_for(self, t: int) -> Replayer:
        """The rule, built for at least round t."""
        if self._replayer is None or t >= self._replayer.rounds:
            self._replayer = replayer_for(self._game, self._name, self._rule, t + 1, self._seed)
        return self._replayer


def newcomers_round(records: Records) -> int:
    """The round, from zero, in which an agent who joins after this log starts."""
    return int(records.coming[0]) if records.clock == "shared" else 0


def _filled(values: np.ndarray, others: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(values), others, values)


def _stocks_in(progress: _AgentAtRound) -> np.ndarray:
    return np.zeros((1, 0)) if progress.state.stocks is None else progress.state.stocks
