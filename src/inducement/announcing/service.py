"""A rule run a step at a time, for use inside a service."""

import math
import threading
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple, Self

import jax
import numpy as np

from inducement.announcing import wording
from inducement.announcing.announcement import Announcement, announcement_at
from inducement.announcing.expectation import Expectation, Rows, rows_of
from inducement.announcing.holding import UNREAD, Hold
from inducement.announcing.past_slopes import Slope, nearby, same_states, slope_matrix
from inducement.announcing.recent import RecentRecords
from inducement.announcing.records import COST, LogSource, replayable
from inducement.announcing.replay import (
    ROUNDED,
    Announced,
    Player,
    agent_keys,
    announce_to,
    built_for,
    chosen_rule,
    implied_offsets,
    no_contract,
    play_rounds,
    player_for,
    start_agents,
)
from inducement.announcing.run import next_contracts
from inducement.cases.case import Source, case_of
from inducement.model.protocol import Rule
from inducement.model.quadratic.game import QuadraticGame
from inducement.numerics.arrays import Tree
from inducement.numerics.programs import Clock
from inducement.spec import limits
from inducement.spec.checking import require_known, require_whole
from inducement.spec.errors import InputError, located

_SPAN = 64

Values = Mapping[str, float | None] | float | None
"""By name, or a bare number where there is one name. None, NaN and a name left out are blank."""


class _Progress(NamedTuple):
    """The rule's state at the start of round t, which counts from zero."""

    t: int
    state: Tree


class Announcer:
    """Announces contracts and records outcomes, one agent and round at a time.

    It gives what `next_contracts` would give for the log of what it has observed, and refuses a
    record that would hold back a contract there. It can be pickled, and threads may share it.
    Rounds count from 1, history included.
    """

    def __init__(
        self,
        scenario: Source,
        rule: str | Rule | None = None,
        *,
        seed: int = 0,
        own_start: bool = False,
    ) -> None:
        require_whole("seed", seed, 0, 2**63 - 1)
        self._name, self._rule = chosen_rule(scenario, rule)
        self._general, self._seed = case_of(scenario).game, seed
        self._game = replayable(self._general, "an `Announcer`")
        self._agents: dict[str, _Progress] = {}
        self._holds: dict[str, Hold] = {}
        self._recent = RecentRecords()
        self._newcomers_from, self._newcomers_are_late = 0, own_start
        self._slope_is_known = False
        """Whether anything shows that actions unlike the rule's have the rule's slope."""
        self._prepare()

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
        """Go on from the end of a log. The options are those of `next_contracts`."""
        announcer = cls(scenario, rule, seed=seed, own_start=True)
        found = next_contracts(scenario, log, rule=rule, seed=seed, **options)
        records = found.records
        leaves, structure = jax.tree.flatten(found.played.states)
        for i, agent in enumerate(records.log.agent_ids):
            state = jax.tree.unflatten(structure, [leaf[i : i + 1] for leaf in leaves])
            announcer._agents[agent] = _Progress(int(records.coming[i]), state)
        announcer._holds = {hold.agent: hold for hold in reversed(found.held_back)}
        announcer._recent.fill(
            records.log.agent_ids, rows_of(records, found.played, found.accepted)
        )
        past = records.past_slopes
        announcer._slope_is_known = past is None or bool(np.isnan(past[-1]).all())
        if records.clock == "shared":
            announcer._newcomers_from = int(records.coming[0])
        return announcer

    @property
    def agents(self) -> list[str]:
        """The agents with any record."""
        return list(self._agents)

    @property
    def held_back(self) -> dict[str, Hold]:
        """The agents who get no contract, each with the first reason."""
        with self._lock:
            return dict(self._holds)

    def announce(self, agent: object, *, round: int | None = None) -> Announcement:
        """The contract for an agent's next round, or for a later one. It changes nothing."""
        with self._lock:
            name = str(agent).strip()
            if hold := self._holds.get(name):
                raise InputError(wording.held_in_service(hold))
            return self._announcement(name, self._reach(name, round))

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
            signals: What was seen. None records a gap.
            actions: The principal's actions, if they may differ from the announced contract's.
            cost: The principal's realised cost, for a rule that learns from it.
            round: By default the agent's next one. Any that are skipped count as gaps.
            slope: The slope that applied, if it may differ from the announced contract's.
            accept: Take the record as true, even if it is wild or implausible.
        """
        names = self._game.names
        seen = np.array([_numbers(signals, names.signals, "a signal")])
        paid = np.array(
            [_numbers(actions, names.principal_actions, "one of the principal's actions")]
        )
        costs = np.array(_numbers(cost, [COST], "the principal's cost"))
        with located("slope"):
            applied = slope_matrix(self._game, "rule" if slope is None else slope)[None]
        with self._lock:
            name = str(agent).strip()
            before = self._reach(name, round)
            own = self._announced(name, before).contract
            applied = np.where(np.isnan(applied), own.slope, applied)
            place = (np.zeros(1, int), np.array([before.t]))
            record = Rows(*place, seen, paid, costs, own.offset, applied, np.zeros(1, bool))
            spell = self._screened(name, record, accept)
            cells, follows = np.c_[seen, paid, costs], self._follows_rule(record)
            after = self._play(name, before, cells, None if slope is None else applied)
            with located(f"agent '{name}', round {before.t + 1:,}"):
                if slope is None and follows is False and not self._slope_is_known:
                    self._require_slope_is_idle(name, before, after, cells, applied)
                elif (applied != own.slope).any():
                    _require_offsets(self._game, record)
            if after.t < self._rounds:  # Refuse a record that leaves the rule with no contract.
                self._announcement(name, after)
            self._agents[name] = after
            self._recent.add(name, spell)
            self._slope_is_known |= slope is None and follows is True
            self._hold_while_unread(name, after, accept)

    def _screened(self, agent: str, record: Rows, accept: bool) -> Rows:
        """The record's spell, unless it must be refused."""
        spell = self._recent.spell(agent, record)
        hold = self._holds.get(agent)
        if accept or (hold and hold.kind != UNREAD):
            # An agent who is held already stays so until the log is mended.
            return spell._replace(accepted=np.ones(len(spell.rounds), bool))
        if units := self._recent.wrong_units(self._game, spell):
            raise InputError(wording.refused_units(agent, self._game.names, units))
        if found := self._recent.suspects(self._game, spell, self._rule.needs_cost):
            row, *why = (column.tolist()[-1] for column in found)
            hold = Hold(agent, str(spell.rounds[row] + 1), None, *why)
            raise InputError(wording.refused_record(hold))
        return spell

    def _follows_rule(self, record: Rows) -> bool | None:
        """Whether the actions are those of the announced contract. None if that cannot be told."""
        gaps = abs(implied_offsets(record.slopes, record.signals, record.actions) - record.offsets)
        model = Expectation(self._game, record)
        sds = np.concatenate([model.sd(signal) for signal in range(record.signals.shape[1])])
        if (gaps > ROUNDED * abs(record.slopes) @ sds + 1e-4 * abs(record.actions)).any():
            return False
        return None if np.isnan(gaps).any() else True

    def _require_slope_is_idle(
        self, agent: str, before: _Progress, after: _Progress, cells: np.ndarray, slope: np.ndarray
    ) -> None:
        """Ask which slope applied, unless actions are posted or it makes no difference."""
        if slope.any():
            other = self._play(agent, before, cells, nearby(slope))
            if not same_states(after.state, other.state):
                raise InputError(wording.slope_question_in_service(self._name))

    def _hold_while_unread(self, agent: str, progress: _Progress, accept: bool) -> None:
        if agent in self._holds and self._holds[agent].kind != UNREAD:
            return
        self._holds.pop(agent, None)
        if (unread := progress.state.unread[0]).any() and not accept:
            name = self._game.names.types[unread.argmax()]
            self._holds[agent] = Hold(agent, str(progress.t), None, UNREAD, name, np.nan, np.nan)

    def _reach(self, agent: str, round: int | None) -> _Progress:
        """An agent's progress at the start of a round."""
        progress = self._agents.get(agent)
        if progress is None:
            start = (agent_keys([agent]), np.array([self._newcomers_are_late]))
            progress = _Progress(0, start_agents(self._player_for(0), *start))
        if round is None:
            round = max(progress.t, 0 if agent in self._agents else self._newcomers_from) + 1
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
        self, agent: str, progress: _Progress, rows: np.ndarray, slope: np.ndarray | None = None
    ) -> _Progress:
        (t, state), cells = progress, np.full((_SPAN, 1, rows.shape[1]), np.nan)
        cells[: len(rows), 0], end = rows, t + len(rows)
        place = (agent_keys([agent]), np.array([end]), t, Clock(len(rows), 0, _SPAN))
        slopes = None if slope is None else slope[None].repeat(_SPAN, axis=0)
        state, _ = play_rounds(self._player_for(end - 1), state, *place, cells, slopes)
        return _Progress(end, state)

    def _announced(self, agent: str, progress: _Progress) -> Announced:
        t, state = progress
        announced = announce_to(self._player_for(t), state, np.array([t]), agent_keys([agent]))
        if not np.isfinite(announced.contract.offset).all():
            raise no_contract(f"agent '{agent}', round {t + 1:,}")
        return announced

    def _announcement(self, agent: str, progress: _Progress) -> Announcement:
        announced = self._announced(agent, progress)
        return announcement_at(self._game.names, announced, 0, agent, progress.t)

    def _player_for(self, t: int) -> Player:
        """The rule, built for at least round t."""
        if t >= self._rounds:
            self._build(t + 1)
        return self._player

    def _build(self, rounds: int) -> None:
        principal = built_for(self._general, self._name, self._rule, rounds)
        self._player, self._rounds = player_for(self._general, principal, self._seed), rounds

    def _prepare(self) -> None:
        self._lock = threading.Lock()
        self._build(self._game.clock.rounds)

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:
            kept = {key: x for key, x in vars(self).items() if key not in ("_lock", "_player")}
            return kept | {key: kept[key].copy() for key in ("_agents", "_holds", "_recent")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._prepare()


def _require_offsets(game: QuadraticGame, record: Rows) -> None:
    """Under another slope, the rule's own offset cannot stand in for a blank action."""
    model, seen = Expectation(game, record), np.flatnonzero(~np.isnan(record.signals[0])).tolist()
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
