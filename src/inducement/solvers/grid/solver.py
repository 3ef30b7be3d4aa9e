"""The grid solver."""

import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from inducement.model.game import Game
from inducement.model.myopic import myopic_agent
from inducement.model.names import AGENT, PRINCIPAL
from inducement.model.players import Agent, Principal
from inducement.numerics.arrays import Array
from inducement.numerics.machine import cores, in_threads, one_blas_thread
from inducement.solvers.grid.by_type import TabledByType
from inducement.solvers.grid.figures import Plays, allowed_errors, meets
from inducement.solvers.grid.paths import PlayDivergesError
from inducement.solvers.grid.refinement import Play
from inducement.solvers.grid.rounds import Rounds
from inducement.solvers.grid.setting import Setting
from inducement.solvers.grid.size import is_slow, memory_of, why_too_large
from inducement.solvers.interface import Evaluation, Job, KnownTypeCost, Match, Solver
from inducement.solvers.traces import traced
from inducement.spec.errors import InfiniteRiskError, NoSolutionError, UnboundedGainError
from inducement.spec.limits import DEFAULT_TOLERANCE

_BUDGET = 8e9
"""Nanoseconds of work for one play at the default tolerance. A tighter one gets more."""
_MOST_BUDGET = 8 * _BUDGET
_MOST_NUMBERS = 1e8
"""Shared among the plays. Each holds about three times its share, so all take under 3 GB."""
_WORTH_REPORTING = 1e9
_MOST_THREADS = 4
"""Each holds a pass's tables, so more could need too much memory."""


class GridSolver(Solver):
    """Dynamic programming with a global search for each action, refined to a tolerance."""

    def __init__(self) -> None:
        self._known: weakref.WeakKeyDictionary[Job, KnownTypeCost] = weakref.WeakKeyDictionary()

    def method_for(self, match: Match) -> str:
        return "grid"

    def obstacle(self, game: Game, match: Match) -> str | None:
        if match.agent is not None and match.discount is None and not _is_posing(match.agent):
            return "the strategy is not a built-in one"
        memory = memory_of(game, match.principal)
        if not memory.is_plain:
            return "the rule draws at random, or does not say that its memory is plain numbers"
        return why_too_large(game, memory.numbers)

    def is_slow(self, game: Game, match: Match) -> bool:
        return is_slow(game, memory_of(game, match.principal).numbers)

    def best_response(self, job: Job, principal: Principal, discount: Array) -> Agent:
        work = _Work(job, [Match(principal, discount=float(discount))])
        (plays,) = work.plays
        if plays.own.plans:
            work.run()
        if isinstance(fault := work.fault(plays), UnboundedGainError):
            raise fault
        if fault:
            raise NoSolutionError("play overflows, or reaches a formula that has no value.")
        return work.found(plays) or myopic_agent(job.game, principal)

    def known_type_cost(self, job: Job) -> KnownTypeCost | None:
        if job not in self._known and not why_too_large(job.game, 0):
            work = _Work(job, [])
            work.run()
            self._remember(job, work)
        return self._known.get(job)

    def evaluate(self, job: Job, matches: Sequence[Match]) -> list[Evaluation]:
        work = _Work(job, matches)
        work.run()
        self._remember(job, work)
        return list(map(work.evaluation, work.plays))

    def _remember(self, job: Job, work: "_Work") -> None:
        if (known := work.known) not in work.faults:
            value, error = float(known.levels[PRINCIPAL]), float(known.errors[PRINCIPAL])
            self._known[job] = KnownTypeCost(value, error=error)


def _is_posing(agent: Agent) -> bool:
    """Whether it acts myopically for some type, and so never reads the rule's memory."""
    return getattr(agent, "pose", None) is not None and getattr(agent, "pushes", None) is None


class _Work:
    """The plays behind some matches. Matches share a play wherever they can."""

    def __init__(self, job: Job, matches: Sequence[Match]) -> None:
        wanted = [float(match.discount) for match in matches if match.discount is not None]
        patiences = tuple(dict.fromkeys([*job.patiences, *(x for x in wanted if x != 1)]))
        self.job, self.setting = job, Setting(job, patiences)
        self.faults: dict[Play, Exception] = {}
        self.labels: dict[Play, str] = {}
        self._myopic: dict[int, Play] = {}
        self.known = self._myopic_play(None, "the known-type cost")
        self.plays = list(map(self._plays, matches))
        self.allowed: dict[Play, Array] = {}

    def _myopic_play(self, principal: Principal | None, label: str) -> Play:
        if id(principal) not in self._myopic:
            play = Play(Rounds(self.setting, principal), self.setting.myopic)
            self._myopic[id(principal)], self.labels[play] = play, label
        return self._myopic[id(principal)]

    def _plays(self, match: Match) -> Plays:
        own = myopic = self._myopic_play(match.principal, match.label)
        rounds, game = myopic.rounds, self.job.game
        can_steer = memory_of(game, match.principal).numbers or game.names.stocks
        if match.discount and (can_steer or game.leaves_any_round) and game.horizon > 1:
            own = Play(rounds, rounds.planner(float(match.discount), self.setting.ranges), myopic)
        elif match.discount is None and match.agent is not None:
            own = Play(rounds, match.agent)
        self.labels.setdefault(own, match.label)
        column = self.setting.columns.for_burden(
            1.0 if match.discount is None else float(match.discount)
        )
        needs_burden = own is not myopic or self.job.wants_by_type
        if needs_burden:
            own.needs.add(column)
            myopic.needs.add(column)
        return Plays(own, myopic, self.known, column, needs_burden)

    def run(self) -> None:
        """Refine every play whose error is too large, until none is or none can be refined."""
        tolerance = self.job.accuracy.tolerance
        budget = min(_BUDGET * max(DEFAULT_TOLERANCE / tolerance, 1) ** 1.5, _MOST_BUDGET)
        threads = min(self.job.sampling.threads or cores(), _MOST_THREADS)
        numbers, spent = _MOST_NUMBERS / max(len(self.labels), 5), set()

        def start(myopic: Play) -> None:
            for play in self.labels:
                if play.rounds.principal is myopic.rounds.principal and myopic not in self.faults:
                    with self._working_on(play):
                        play.start()

        def refine(play: Play) -> None:
            with self._working_on(play):
                if not play.refine(self.allowed[play], budget, numbers):
                    spent.add(play)

        with one_blas_thread():
            starts = [self.known] if self.setting.tilt is None else self._myopic.values()
            list(in_threads(start, reversed(starts), threads))
            while waiting := [play for play in self._too_coarse() if play not in spent]:
                list(in_threads(refine, waiting, threads))

    def _too_coarse(self) -> list[Play]:
        matches = self.plays or [Plays(self.known, self.known, self.known, AGENT)]
        sound = [each for each in matches if not self.fault(each)]
        tolerance, by_type = self.job.accuracy.tolerance, self.job.wants_by_type
        self.allowed = allowed_errors(sound, tolerance, by_type) if sound else {}
        unmet = {play for each in sound if not meets(each, self.allowed) for play in each[:3]}
        return [
            x for x, allowed in self.allowed.items() if x in unmet and (x.errors > allowed).any()
        ]

    def fault(self, plays: Plays) -> Exception | None:
        """Why a match has no figures, if it has none."""
        if self.setting.tilt is None and plays.own is not self.known:
            return InfiniteRiskError()
        fault = next(filter(None, map(self.faults.get, plays[:3])), None)
        return fault or (InfiniteRiskError() if plays.own.grids and plays.is_too_risky else None)

    @contextmanager
    def _working_on(self, play: Play) -> Iterator[None]:
        progress = self.job.accuracy.progress
        if progress and sum(each.work for each in self.labels) > _WORTH_REPORTING:
            done = f", after {play.nodes:,} states" if play.grids else ""
            progress(f"Solving {self.labels[play]} on a grid{done}")
        try:
            with np.errstate(all="ignore"):
                yield
        except (UnboundedGainError, PlayDivergesError) as fault:
            self.faults[play] = fault

    def found(self, plays: Plays) -> Agent | None:
        return plays.own.agent() if plays.own.plans else None

    def evaluation(self, plays: Plays) -> Evaluation:
        if fault := self.fault(plays):
            diverges, is_too_risky = (
                isinstance(fault, x) for x in (PlayDivergesError, InfiniteRiskError)
            )
            return Evaluation("grid", diverges=diverges, is_too_risky=is_too_risky)
        curves = plays.curves() if self.job.wants_curves else None
        trace, breaches = traced(self.job.game, curves)
        return Evaluation(
            "grid",
            costs=plays.costs(self.job.discounts),
            errors=plays.errors(self.job.discounts),
            meets_tolerance=meets(plays, self.allowed),
            by_type=TabledByType(plays.own, self.job.discounts) if self.job.wants_by_type else None,
            presence=plays.presence(),
            breaches=breaches,
            trace=trace,
            found=self.found(plays),
        )
