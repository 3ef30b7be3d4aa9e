"""Simulating several pairings on the same random draws.

Runs are played in blocks, each with its own stream, and results are merged in the blocks' order.
So a seed gives the same numbers on any number of threads, and memory never grows with
runs × rounds.
"""

from collections.abc import Callable, Collection, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import NamedTuple

import jax
import numpy as np

from inducement.model.curves import Curves
from inducement.model.game import Game
from inducement.model.myopic import known_type_pairing
from inducement.model.names import AGENT
from inducement.model.round import Pairing, world_of
from inducement.model.tally import Tally
from inducement.numerics.arrays import Array, Tree
from inducement.numerics.machine import cores, in_threads, one_blas_thread, require_memory
from inducement.numerics.programs import Clock, finished, on_device
from inducement.simulate.blocks import Block, Place, Record, advance_block, start_block
from inducement.simulate.draws import Draws, aligned_zeros
from inducement.simulate.equivalents import Equivalents, equivalents
from inducement.simulate.groups import GroupPairing, whole_group
from inducement.simulate.recording import Recording, group_size, recorded_width

_SHOCKS_PER_STRETCH = 2**20
_SHORT_STRETCH = 32
"""Rounds. A short game would otherwise record a long stretch of nothing."""
_HELD_BY_A_MEMBER = 3
"""Copies of a round's variables, for each agent of a group that is being played."""
_LEAST_BLOCKS = 4
"""For certainty equivalents, whose error shows in the spread between blocks."""


@dataclass(frozen=True)
class Sampling:
    """How many runs to play, and what to keep besides each run's totals."""

    runs: int = 10_000
    seed: int = 0
    curves: bool = False
    paths: int = 0
    """How many runs to keep in full."""
    threads: int | None = None

    @property
    def block_size(self) -> int:
        return 1024 if self.runs > 1024 else 512 if self.runs > 128 else 64


Selection = Callable[[Array], Array]
"""From the draws behind some runs' first types, `[types, runs]`, whether to keep each run."""


class Sample(NamedTuple):
    """One pairing's runs."""

    tally: Tally
    """Its sums are indexed by sum, then run."""
    curves: Curves | None
    paths: Array | None
    """`Played.recorded`, indexed by run, round and variable. Variables are NaN after leaving."""
    selected_share: float
    """Of the runs, those that the curves cover and that the paths are the first of."""
    presence: Array | None
    """`[2, runs]`: the share of scored rounds worked, and whether the last one was."""
    equivalents: Equivalents | None
    """Of every run in whole blocks, which may be more than were asked for."""


class Simulation(NamedTuple):
    type_draws: Array
    """The standard normal draws behind each run's first type, indexed by type, then run."""
    known_type: Sample
    samples: list[Sample]


class _Results:
    """One pairing's results for one block, and then for the blocks merged into it."""

    def __init__(self, block: Block, used: int, recording: Recording, selected: int) -> None:
        self.tally, self.recording, self.selected = block.tally, recording, selected
        self.sums, self.presence = [np.stack(block.tally.sums)[:, :used]], []
        self.equivalents: list[Equivalents] = []
        if block.worked is not None:
            worked = block.worked / block.tally.mass[AGENT]
            self.presence = [np.stack([worked, block.runs.is_present])[:, :used]]

    def merge(self, other: "_Results", sampling: Sampling) -> None:
        self.sums += other.sums
        self.presence += other.presence
        self.equivalents += other.equivalents
        self.selected += other.selected
        self.recording.merge(other.recording, sampling.paths)

    def sample(self, sampling: Sampling) -> Sample:
        return Sample(
            self.tally._replace(sums=np.hstack(self.sums)),
            self.recording.curves(),
            self.recording.whole_paths(),
            self.selected / sampling.runs,
            np.hstack(self.presence) if self.presence else None,
            Equivalents.joined(self.equivalents) if self.equivalents else None,
        )


def simulate(
    game: Game,
    pairings: Sequence[Pairing],
    discounts: Array,
    sampling: Sampling,
    among: Sequence[Selection | None] | None = None,
    risky: Collection[int] = (),
) -> Simulation:
    """Play every pairing, and the known-type benchmark, on shared draws.

    `among` says, for each pairing, which runs its curves and paths are to come from. `risky` gives
    the places of the pairings that need `equivalents`, at each discount after those of the costs.
    """
    players, among = [known_type_pairing(game), *pairings], among or [None] * len(pairings)
    simulator = _Simulator(
        game, players, discounts, sampling, [None, *among], {1 + i for i in risky}
    )
    type_draws: list[Array] = []
    merged: list[_Results] = []
    with one_blas_thread() if risky else nullcontext():
        for draws, results in in_threads(simulator.play_block, simulator.blocks, simulator.threads):
            type_draws.append(draws)
            for total, result in zip(merged, results, strict=False):
                total.merge(result, sampling)
            merged = merged or results
    known, *samples = [total.sample(sampling) for total in merged]
    return Simulation(np.concatenate(type_draws, axis=1), known, samples)


class _Simulator:
    def __init__(
        self,
        game: Game,
        players: Sequence[Pairing],
        discounts: Array,
        sampling: Sampling,
        among: Sequence[Selection | None],
        risky: Collection[int],
    ) -> None:
        self.game, self.sampling, self.among, self.risky = game, sampling, among, risky
        self.patiences = discounts[len(game.names.costs) :]
        self.blocks = range(
            max(-(-sampling.runs // sampling.block_size), _LEAST_BLOCKS * bool(risky))
        )
        self.threads = min(sampling.threads or cores(), len(self.blocks))
        members = group_size(game)
        per_round = 3 * (2 + self.threads) * sampling.curves + 2 * sampling.paths * members
        kept = (8 if risky else 2) * len(discounts) * sampling.runs
        kept += per_round * recorded_width(game) * game.clock.rounds
        kept += (members - 1) * _HELD_BY_A_MEMBER * recorded_width(game) * sampling.block_size
        require_memory(
            8 * len(players) * kept,
            "this simulation",
            "Use fewer runs, paths, rounds, rules or strategies.",
        )
        played: Tree
        if game.peers is None:
            played = world_of(game), players
        else:
            if risky:
                remedy = "Use a linear rule and quadratic costs and outcomes, with the method auto."
                game.require_alone("simulating a dislike of risk", remedy)
            played = whole_group(game, keeps_all=sampling.paths > 0), [*map(GroupPairing, players)]
        (self.world, self.players), self.discounts = on_device((played, discounts))

    def play_block(self, number: int) -> tuple[Array, list[_Results]]:
        sampling, rounds, size = self.sampling, self.game.clock.rounds, self.sampling.block_size
        used = int(np.clip(sampling.runs - number * size, 0, size))
        place = Place(np.int64(sampling.seed), np.arange(number * size, (number + 1) * size))
        draws, count = Draws(sampling.seed, number), self.world.shocks_per_round
        first_draws = draws.fill(aligned_zeros(self.world.shocks_at_start, size))
        type_draws = first_draws[: len(self.game.names.types), :used]
        longest = max(_SHOCKS_PER_STRETCH // (count * size), 1)
        length = min(longest, _SHORT_STRETCH) if rounds <= 2 * _SHORT_STRETCH else longest
        shocks = aligned_zeros(length, count, size)
        inputs = [(self.world, players, self.discounts, place) for players in self.players]
        blocks = [start_block(*each, first_draws) for each in inputs]
        kept = [self._recording(number, type_draws, each) for each in self.among]
        is_recorded = sampling.curves or any(len(each.paths[0]) for each, _ in kept)
        visited: dict[int, list[Record]] = {i: [] for i in self.risky}
        for first in range(0, rounds, len(shocks)):
            stretch = Clock(min(len(shocks), rounds - first), 0, len(shocks))
            span = slice(first, first + stretch.rounds)
            draws.fill(shocks[: stretch.rounds])
            for i, each in enumerate(inputs):
                blocks[i], record = advance_block(
                    *each,
                    blocks[i],
                    first,
                    stretch,
                    shocks,
                    record=is_recorded,
                    states=i in visited,
                )
                if i in visited:
                    self._keep(visited[i], record._replace(played=None).cut(stretch.rounds, size))
                record = record.cut(stretch.rounds, used)
                if i == 0:
                    benchmark = record.played
                if record.played is not None:
                    kept[i][0].add(span, record.played, record.is_worked, benchmark)
            blocks = finished(blocks)  # They read the shocks in place, until this returns.
        results = [_Results(block, used, *each) for block, each in zip(blocks, kept, strict=True)]
        for i in self.risky:
            results[i].equivalents.append(self._equivalents(visited.pop(i)))
        return type_draws, results

    def _keep(self, records: list[Record], record: Record) -> None:
        """A block's states are held until its last round, since the estimate works backwards."""
        if not records and record.states is not None:
            held = (len(self.risky) + 1) * self.threads * self.game.clock.rounds
            remedy = "Use fewer rounds, threads, rules or strategies."
            require_memory(held * record.states[0].nbytes, "simulating risk aversion", remedy)
        records.append(record)

    def _equivalents(self, records: list[Record]) -> Equivalents:
        _, is_worked, states = jax.tree.map(lambda *parts: np.concatenate(parts), *records)
        costs = states[:, -1]
        is_worked = np.ones(costs.shape, bool) if is_worked is None else is_worked
        return equivalents(self.game, self.patiences, states[:, :-1], costs, is_worked)

    def _recording(
        self, number: int, type_draws: Array, among: Selection | None
    ) -> tuple[Recording, int]:
        """An empty recording for a block, and how many of its runs are selected."""
        sampling = self.sampling
        selected: Array = slice(None)
        count, paths = type_draws.shape[1], sampling.paths - number * sampling.block_size
        if among is not None:
            selected = np.asarray(among(type_draws.astype(float)), bool)
            count, paths = int(selected.sum()), sampling.paths
        paths = int(np.clip(paths, 0, count))
        return Recording(self.game, selected, paths, curves=sampling.curves), count
