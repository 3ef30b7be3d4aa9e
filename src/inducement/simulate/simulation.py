"""Simulating several pairings on the same random draws.

Runs are played in blocks, each with its own stream, and results are merged in the blocks' order.
So a seed gives the same numbers on any number of threads, and memory never grows with
runs × rounds.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from inducement.model.curves import Curves
from inducement.model.game import Game
from inducement.model.myopic import known_type_pairing
from inducement.model.names import PRINCIPAL
from inducement.model.round import Pairing, world_of
from inducement.model.tally import Tally
from inducement.numerics.arrays import Array
from inducement.numerics.machine import cores, in_threads, require_memory
from inducement.numerics.programs import Clock, finished, on_device
from inducement.simulate.blocks import Place, advance_block, start_block
from inducement.simulate.draws import Draws, aligned_zeros

_SHOCKS_PER_STRETCH = 2**20
_SHORT_STRETCH = 32
"""Rounds. A short game would otherwise record a long stretch of nothing."""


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


class Sample(NamedTuple):
    """One pairing's runs."""

    tally: Tally
    """Its sums are indexed by sum, then run."""
    curves: Curves | None
    paths: Array | None
    """`Played.recorded`, indexed by run, round and variable."""


class Simulation(NamedTuple):
    type_draws: Array
    """The standard normal draws behind each run's first type, indexed by type, then run."""
    known_type: Sample
    samples: list[Sample]


class _RunningMoments:
    """The running mean and squared spread across runs of each recorded variable, by round."""

    def __init__(self, rounds: int, width: int) -> None:
        self.count = 0
        self.mean, self.squares = np.zeros((2, rounds, width))

    @np.errstate(over="ignore", invalid="ignore")  # Play that diverges is reported as unbounded.
    def merge(self, other: "_RunningMoments") -> None:
        gap, share = other.mean - self.mean, other.count / (self.count + other.count)
        self.squares += other.squares + gap**2 * self.count * share
        self.mean += gap * share
        self.count += other.count


class _BlockResult(NamedTuple):
    tally: Tally
    summary: _RunningMoments | None
    paths: Array


def simulate(
    game: Game, pairings: Sequence[Pairing], discounts: Array, sampling: Sampling
) -> Simulation:
    """Play every pairing, and the known-type benchmark, on shared draws."""
    simulator = _Simulator(game, [known_type_pairing(game), *pairings], discounts, sampling)
    type_draws, merged = [], None
    blocks = range(-(-sampling.runs // sampling.block_size))
    for draws, results in in_threads(simulator.play_block, blocks, simulator.threads):
        type_draws.append(draws)
        merged = merged or [_Merged(result) for result in results]
        for total, result in zip(merged, results, strict=True):
            total.add(result)
    assert merged is not None
    known, *samples = [total.sample(game, merged[0]) for total in merged]
    return Simulation(np.concatenate(type_draws, axis=1), known, samples)


class _Simulator:
    def __init__(
        self,
        game: Game,
        players: Sequence[Pairing],
        discounts: Array,
        sampling: Sampling,
    ) -> None:
        self.game, self.sampling = game, sampling
        self.width = len(game.names.variables) + len(game.names.types) + len(game.names.costs)
        self.ranges = len(game.plausible.names) if game.plausible else 0
        self.threads = min(sampling.threads or cores(), -(-sampling.runs // sampling.block_size))
        per_round = 2 * (2 + self.threads) * sampling.curves + 2 * sampling.paths
        kept = 2 * len(discounts) * sampling.runs + per_round * self.width * game.clock.rounds
        require_memory(
            8 * len(players) * kept,
            "this simulation",
            "Use fewer runs, paths, rounds, rules or strategies.",
        )
        self.world, self.players, self.discounts = on_device((world_of(game), players, discounts))

    def play_block(self, number: int) -> tuple[Array, list[_BlockResult]]:
        sampling, rounds, size = self.sampling, self.game.clock.rounds, self.sampling.block_size
        used = min(size, sampling.runs - number * size)
        traced = int(np.clip(sampling.paths - number * size, 0, used))
        place = Place(np.int64(sampling.seed), np.arange(number * size, (number + 1) * size))
        draws, count = Draws(sampling.seed, number), self.world.shocks_per_round
        type_draws = draws.fill(aligned_zeros(self.world.shocks_at_start, size))
        longest = max(_SHOCKS_PER_STRETCH // (count * size), 1)
        length = min(longest, _SHORT_STRETCH) if rounds <= 2 * _SHORT_STRETCH else longest
        shocks = aligned_zeros(length, count, size)
        inputs = [(self.world, players, self.discounts, place) for players in self.players]
        blocks = [start_block(*each, type_draws) for each in inputs]
        summaries = [
            _RunningMoments(rounds, self.width + self.ranges) if sampling.curves else None
            for _ in blocks
        ]
        paths = [np.zeros((traced, rounds, self.width)) for _ in blocks]
        for first in range(0, rounds, len(shocks)):
            stretch = Clock(min(len(shocks), rounds - first), 0, len(shocks))
            span = slice(first, first + stretch.rounds)
            draws.fill(shocks[: stretch.rounds])
            for i, each in enumerate(inputs):
                blocks[i], record = advance_block(
                    *each, blocks[i], first, stretch, shocks, record=sampling.curves or traced > 0
                )
                if record is not None:
                    record = finished(record)[: stretch.rounds, :, :used]
                    paths[i][:, span] = record[:, :, :traced].transpose(2, 0, 1)
                    if summary := summaries[i]:
                        self._summarise(summary, span, record)
            blocks = finished(blocks)  # They read the shocks in place, until this returns.
        tallies = [
            block.tally._replace(sums=np.stack(block.tally.sums)[:, :used]) for block in blocks
        ]
        return type_draws[: len(self.game.names.types), :used], list(
            map(_BlockResult, tallies, summaries, paths)
        )

    @np.errstate(over="ignore", invalid="ignore")
    def _summarise(self, summary: _RunningMoments, span: slice, record: Array) -> None:
        values = record
        if ranges := self.game.plausible:
            level = record[:, self.game.plausible_places]
            outside = (level < ranges.lower[:, None]) | (level > ranges.upper[:, None])
            values = np.concatenate([values, outside], axis=1)
        summary.count = values.shape[2]
        summary.mean[span] = values.mean(axis=2)
        summary.squares[span] = values.var(axis=2) * summary.count


class _Merged:
    """One pairing's results, gathered block by block."""

    def __init__(self, first: _BlockResult) -> None:
        self.tally = first.tally
        self.summary = first.summary and _RunningMoments(*first.summary.mean.shape)
        self.sums: list[Array] = []
        self.paths: list[Array] = []

    def add(self, result: _BlockResult) -> None:
        self.sums.append(result.tally.sums)
        self.paths.append(result.paths)
        if self.summary and result.summary:
            self.summary.merge(result.summary)

    def sample(self, game: Game, known_type: "_Merged") -> Sample:
        tally = self.tally._replace(sums=np.concatenate(self.sums, axis=1))
        paths, curves = np.concatenate(self.paths), None
        if self.summary and known_type.summary:
            shown = len(game.names.variables) + len(game.names.types)
            mean, costs, outside = np.split(
                self.summary.mean, [shown, shown + len(game.names.costs)], 1
            )
            regret = costs[:, PRINCIPAL] - known_type.summary.mean[:, shown + PRINCIPAL]
            variance = self.summary.squares[:, :shown] / (self.summary.count - 1)
            curves = Curves(costs, regret, mean, variance, outside)
        return Sample(tally, curves, paths if len(paths) else None)
