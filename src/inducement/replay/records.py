"""A log, placed on a game's clock."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa

from inducement.files.logs import Log, read_log
from inducement.model.conditions import Conditions
from inducement.model.game import Game
from inducement.model.names import PRINCIPAL
from inducement.replay.conditions import LoggedConditions, checked_conditions, cycle_names
from inducement.spec import limits
from inducement.spec.checking import require_known, require_whole
from inducement.spec.errors import InputError
from inducement.spec.formulas import own_name

if TYPE_CHECKING:
    import pandas as pd

LogSource: TypeAlias = "str | Path | pd.DataFrame"

CLOCKS = ("shared", "own")
COST = "principal_cost"
_YEARS_FROM = 1000


@dataclass(frozen=True, eq=False)
class Records:
    """A log's rows, sorted by agent and round. Rounds count from zero, history included."""

    log: Log
    signals: np.ndarray
    """`[rows, signals]`, with NaN for a blank."""
    costs: np.ndarray | None
    """The principal's realised cost in each row, if it had to be read from the log."""
    starts: np.ndarray
    """For each agent, the game's round at the log's first round. It is negative for an agent whose
    own clock starts later."""
    clock: str
    options: dict[str, Any]
    """How the log was read."""
    past_slopes: np.ndarray | None = None
    """`[rounds, actions, signals]`, as they applied. NaN, or None, is the rule's own."""
    own_start: bool = False
    """Whether even the agents who were there from the first round count as late entrants."""
    stocks: np.ndarray | None = None
    """`[rows, stocks]` as each round began, where the log gives them. Elsewhere they are NaN."""
    ends_in_coming: bool = False
    """Whether the log's last round is still to be played, and only gives its conditions."""

    @cached_property
    def rounds(self) -> np.ndarray:
        """Each row's round in the game."""
        return self.log.rounds + self.starts[self.log.agents]

    @cached_property
    def coming(self) -> np.ndarray:
        """For each agent, the game's round that follows the log."""
        return self.starts + self.log.round_count - self.ends_in_coming

    @cached_property
    def edges(self) -> np.ndarray:
        """Agent i has the rows from `edges[i]` up to `edges[i + 1]`."""
        return edges_of(self.log.agents)

    @cached_property
    def entrants(self) -> np.ndarray:
        """Which agents joined after the log's first round."""
        return (self.log.rounds[self.edges[:-1]] > 0) | self.own_start

    @cached_property
    def has_signal(self) -> np.ndarray:
        """Which rows have any signal."""
        return np.asarray(~np.isnan(self.signals).all(axis=1))

    @cached_property
    def conditions(self) -> LoggedConditions:
        return LoggedConditions(self.log)

    def upcoming(self, conditions: Conditions) -> np.ndarray:
        """`View.upcoming` for each row, with NaN for a later round that the log does not show."""
        longest = max((each.queue_length for each in conditions.each), default=0)
        later = [self.conditions.later(ahead) for ahead in range(longest)]
        queues = [
            x[:, i] for i, each in enumerate(conditions.each) for x in later[: each.queue_length]
        ]
        return np.column_stack([np.zeros((len(self.log), 0)), *queues])

    def of_agents(self, agents: np.ndarray) -> Records:
        """The records of these agents, whose indices are in order."""
        rows = np.flatnonzero(np.isin(self.log.agents, agents))
        costs, stocks = (None if each is None else each[rows] for each in (self.costs, self.stocks))
        log, signals, starts = self.log.of_agents(agents), self.signals[rows], self.starts[agents]
        return replace(self, log=log, signals=signals, costs=costs, stocks=stocks, starts=starts)

    def label(self, t: int) -> str:
        """What the user calls a round of the game."""
        return str(t + 1) if self.clock == "own" else self.log.round_label(t - self.starts[0])


class MarkedRows(NamedTuple):
    """Some of a log's rows, in brief."""

    total: int
    first: int


def marked_rows(marks: np.ndarray) -> MarkedRows | None:
    """None if the mask marks no row."""
    return MarkedRows(int(marks.sum()), int(marks.argmax())) if marks.any() else None


def edges_of(agents: np.ndarray) -> np.ndarray:
    """Where each run of equal values starts, and then the length."""
    return np.flatnonzero(np.r_[True, agents[1:] != agents[:-1], True])


def read_records(
    game: Game,
    source: LogSource,
    *,
    with_cost: bool = False,
    clock: str = "shared",
    first_round: int | None = None,
    **options: Any,
) -> Records:
    """Read a log of a game's signals and actions. The options are those of `read_log`."""
    require_known("clock", [clock], CLOCKS, "a clock")
    if first_round is not None:
        require_whole("the first round", first_round, 1, limits.ROUNDS)
    names, count = game.names, len(game.names.signals)
    if taken := {"agent", "round"} & {*logged_names(game)}:
        raise InputError(f"a log has its own '{min(taken)}' column. Rename that variable.")
    extra = (COST,) if with_cost and cost_inputs(game) is None else ()
    private, named = game.roles.private_stocks(), options.get("columns") or {}
    stocks = [name for name in names.stocks if name in named and name not in private]
    log = read_log(
        source,
        signals=names.signals + extra,
        actions=names.principal_actions,
        conditions=[*names.conditions, *stocks],
        optional_conditions=[*cycle_names(game), *stocks],
        types=names.types,
        **{"grouped": game.peers is not None, **options},
    )
    pa.default_memory_pool().release_unused()  # The cells' text outweighs their numbers.
    if first_round is None:
        # Years, or other numbers past the game's end, are only labels.
        number = log.first_round_number or 1
        fits = 1 < number < _YEARS_FROM and number - 1 + log.round_count <= game.clock.rounds
        first_round = number if fits and clock == "shared" else 1
    if first_round - 1 + log.round_count > limits.ROUNDS:
        raise InputError(
            f"{log.source}: it spans {log.round_count:,} rounds ({log.calendar}), and the limit is "
            f"{limits.ROUNDS:,}. Check the rounds, or give a longer --round-step."
        )
    starts = np.full(len(log.agent_ids), first_round - 1)
    if clock == "own":
        starts -= log.rounds[edges_of(log.agents)[:-1]]
    costs = log.signals[:, count] if extra else None
    options |= {"clock": clock, "first_round": first_round}
    logged_stocks = None
    if stocks and log.conditions is not None:
        logged_stocks = np.full((len(log), len(names.stocks)), np.nan)
        logged_stocks[:, [*map(names.stocks.index, stocks)]] = log.conditions[:, -len(stocks) :]
    if names.conditions or stocks:
        rounds = log.rounds + starts[log.agents]
        log = replace(log, conditions=checked_conditions(game, log, rounds))
    signals = log.signals[:, :count]
    return Records(log, signals, costs, starts, clock, options, stocks=logged_stocks)


def logged_names(game: Game) -> tuple[str, ...]:
    """The variables that may have a column. Their names win over `rule`, `weight` and `group`."""
    return (*game.names.signals, *game.names.principal_actions, *game.names.conditions)


def group_key(game: Game) -> str:
    """The name of the column of groups."""
    return "agent.group" if "group" in logged_names(game) else "group"


def cost_inputs(game: Game) -> np.ndarray | None:
    """Which of (u, y) enter the principal's cost; None if something unseen does too."""
    names, reads = game.names, set(map(own_name, game.costs.reads(PRINCIPAL)))
    if reads & {*names.types, *game.roles.hidden_from_rules()}:
        return None
    return np.array([name in reads for name in names.principal_actions + names.signals])
