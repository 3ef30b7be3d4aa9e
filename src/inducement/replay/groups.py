"""A log's groups: their sizes, and each agent's peers in each round.

An agent's peers in a round are the other members of its group who have the value on record.
"""

import dataclasses
from dataclasses import dataclass
from functools import cached_property

import jax.numpy as jnp
import numpy as np

from inducement.files.logs import Log
from inducement.files.logs.cells import shown
from inducement.files.scenario import Scenario
from inducement.model.game import Game
from inducement.model.group import MemberWorld
from inducement.model.names import Variables
from inducement.numerics.arrays import Array, pytree
from inducement.numerics.machine import require_memory
from inducement.spec.errors import InputError


def group_sizes(log: Log) -> np.ndarray:
    """`[agents]`: how many agents each one's group has in the whole log."""
    assert log.groups is not None
    sizes = np.bincount(log.groups)[log.groups]
    if (sizes == 1).any():
        alone = int(sizes.argmin())
        raise InputError(
            f"{log.source}: agent {shown(log.agent_ids[alone])} has no peers in group "
            f"{shown(log.group_names[log.groups[alone]])}. Put it in a larger group, or leave it "
            "out with --where."
        )
    return sizes


def count_key(scenario: Scenario) -> str:
    """What to set for a group of another size. Formulas may use a parameter that is the count."""
    given = scenario.document["peers"]["count"]
    is_parameter = isinstance(given, str) and given.strip() in scenario.parameters
    return given.strip() if is_parameter else "peers.count"


def with_count(game: Game, count: int) -> Game:
    """The same game, in a group of another size."""
    assert game.peers is not None
    return dataclasses.replace(game, peers=dataclasses.replace(game.peers, count=np.float64(count)))


def others_mean(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For `values[members, columns]`, each one's mean over the others with its number in `groups`.

    Blanks are left out, and the mean of none is NaN.
    """
    index = np.unique(groups, return_inverse=True)[1]
    totals, counts = _tallies(index, int(index.max(initial=-1)) + 1, values)
    return _without_own(totals[index], counts[index], values)


def _tallies(index: np.ndarray, size: int, values: np.ndarray) -> np.ndarray:
    """`[2, size, columns]`: the sum and the number of the values at each index."""
    tallies = np.zeros((2, size, values.shape[1]))
    for column, own in enumerate(values.T):
        known = ~np.isnan(own)
        tallies[:, :, column] = [np.bincount(index[known], x, size) for x in (own[known], None)]
    return tallies


def _without_own(totals: np.ndarray, counts: np.ndarray, own: np.ndarray) -> np.ndarray:
    known = ~np.isnan(own)
    others = counts - known
    return (totals - np.where(known, own, 0.0)) / np.where(others > 0, others, np.nan)


def peers_by_row(log: Log, values: np.ndarray) -> np.ndarray:
    """For `values[rows, columns]`, each row's mean over its agent's peers in its round."""
    assert log.groups is not None
    return others_mean(log.groups[log.agents] * log.round_count + log.rounds, values)


@dataclass(frozen=True, eq=False)
class PeerTable:
    """The peers' means of some columns for any agent and round, even in the agent's own gaps."""

    log: Log
    values: np.ndarray
    """`[rows, columns]`."""

    @cached_property
    def _groups(self) -> np.ndarray:
        return np.unique(np.asarray(self.log.groups), return_inverse=True)[1]

    @cached_property
    def _tallies(self) -> np.ndarray:
        """`[2, groups, rounds, columns]`. One more round, the last, has no records."""
        log, columns = self.log, self.values.shape[1]
        groups, rounds = int(self._groups.max()) + 1, log.round_count + 1
        require_memory(16.0 * groups * rounds * columns, "this log's groups", "Split it by group.")
        index = self._groups[log.agents] * rounds + log.rounds
        return _tallies(index, groups * rounds, self.values).reshape(2, groups, rounds, columns)

    def around(self, agents: np.ndarray, rounds: np.ndarray, own: np.ndarray) -> np.ndarray:
        """For agents with these `own` values in these of the log's rounds. All three broadcast."""
        rounds = np.where((rounds >= 0) & (rounds < self.log.round_count), rounds, -1)
        totals, counts = self._tallies[:, self._groups[agents], rounds]
        return _without_own(totals, counts, own)


def peer_variables(game: Game, means: Array) -> Variables:
    """From `[(y, u, estimates, stocks), ...]`. As in a contract, a type is its estimate."""
    names = game.names
    ends = np.cumsum([0, *map(len, (names.signals, names.principal_actions, names.types))])
    signals, actions, estimates = (means[ends[i] : ends[i + 1]] for i in range(3))
    return Variables(estimates, actions, None, signals, None, means[ends[-1] :], estimates)


@pytree
class RecordedPeersWorld(MemberWorld):
    """One agent's recorded round, in which the peers' means come from the log."""

    recorded: Variables

    def with_peers(self, known: Variables) -> Variables:
        """With no peers on record, their estimate is taken to be the agent's own."""
        estimates = jnp.where(jnp.isnan(self.recorded.types), known.types, self.recorded.types)
        peers = self.recorded._replace(types=estimates, estimates=estimates)
        return known._replace(peers=peers._replace(agent_actions=known.agent_actions))

    def as_compared(self, known: Variables) -> Variables:
        return known
