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
from inducement.solvers.grid.figures import Plays, allowed_errors, meets
from inducement.solvers.grid.refinement import Play, PlayDivergesError
from inducement.solvers.grid.rounds import Rounds, Setting
from inducement.solvers.grid.size import memory_of, why_too_large
from inducement.solvers.interface import Evaluation, Job, KnownTypeCost, Match, Solver
from inducement.solvers.traces import traced
from inducement.spec.errors import NoSolutionError, UnboundedGainError
from inducement.spec.limits import DEFAULT_TOLERANCE

_BUDGET = 4e9
"""Nanoseconds of work for one play at the default tolerance. A tighter one gets more."""
_MOST_BUDGET = 30 * _BUDGET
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

    def best_response(self, job: Job, principal: Principal, discount: Array) -> Agent:
        work = _Work(job, [Match(principal, discount=float(discount))])
        own = work.plays[0].own
        if own is not work.plays[0].myopic:
            work.run()
        if isinstance(fault := work.faults.get(own), UnboundedGainError):
            raise fault
        if fault:
            raise NoSolutionError("play overflows, or reaches a formula that has no value.")
        return work.found(work.plays[0]) or myopic_agent(job.game, principal)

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
        patiences = tuple(dict.fromkeys(x for x in (*job.discounts, *wanted) if x != 1))
        self.job, self.setting = job, Setting(job.game, patiences)
        self.faults: dict[Play, Exception] = {}
        self.labels: dict[Play, str] = {}
        self._myopic: dict[int, Play] = {}
        self.known = self._myopic_play(None, "the known-type cost")
        self.plays = list(map(self._plays, matches))
        self.allowed: dict[Play, Array] = {}

    def _myopic_play(self, principal: Principal | None, label: str) -> Play:
        if id(principal) not in self._myopic:
            play = Play(
                Rounds(self.setting, principal), self.setting.myopic, self.job.sampling.seed
            )
            self._myopic[id(principal)], self.labels[play] = play, label
        return self._myopic[id(principal)]

    def _plays(self, match: Match) -> Plays:
        own = myopic = self._myopic_play(match.principal, match.label)
        rounds, game, seed = myopic.rounds, self.job.game, self.job.sampling.seed
        can_steer = memory_of(game, match.principal).numbers or game.names.stocks
        if match.discount and can_steer and game.horizon > 1:
            own = Play(rounds, rounds.planner(float(match.discount), self.setting.ranges), seed)
        elif match.discount is None and match.agent is not None:
            own = Play(rounds, match.agent, seed)
        self.labels.setdefault(own, match.label)
        column = AGENT if match.discount is None else self.setting.column_for(float(match.discount))
        return Plays(own, myopic, self.known, column)

    def run(self) -> None:
        """Refine every play whose error is too large, until none is or none can be refined."""
        tolerance = self.job.accuracy.tolerance
        budget = min(_BUDGET * max(DEFAULT_TOLERANCE / tolerance, 1) ** 1.5, _MOST_BUDGET)
        threads = min(self.job.sampling.threads or cores(), _MOST_THREADS)
        waiting, spent = list(self.labels), set()

        def step(play: Play) -> None:
            self._report(play)
            with np.errstate(all="ignore"), self._faults_of(play):
                if not play.refine(self.allowed.get(play), budget):
                    spent.add(play)

        with one_blas_thread():
            while waiting:
                list(in_threads(step, waiting, threads))
                alone = [Plays(self.known, self.known, self.known, AGENT)] * (not self.plays)
                sound = [x for x in self.plays + alone if not self.faults.keys() & set(x[:3])]
                self.allowed = allowed_errors(sound, tolerance) if sound else {}
                unmet = {play for x in sound if not meets(x, self.allowed) for play in x[:3]}
                waiting = [
                    play
                    for play, allowed in self.allowed.items()
                    if play in unmet - spent and (play.errors > allowed).any()
                ]

    @contextmanager
    def _faults_of(self, play: Play) -> Iterator[None]:
        try:
            yield
        except (UnboundedGainError, PlayDivergesError) as fault:
            self.faults[play] = fault

    def _report(self, play: Play) -> None:
        progress = self.job.accuracy.progress
        if progress and sum(each.work for each in self.labels) > _WORTH_REPORTING:
            done = f", after {play.nodes:,} states" if play.grids else ""
            progress(f"Refining the grid for {self.labels[play]}{done}")

    def found(self, plays: Plays) -> Agent | None:
        return plays.own.agent() if plays.own.plans else None

    def evaluation(self, plays: Plays) -> Evaluation:
        for play in plays[:3]:
            if fault := self.faults.get(play):
                return Evaluation("grid", diverges=isinstance(fault, PlayDivergesError))
        curves = plays.curves() if self.job.wants_curves else None
        trace, breaches = traced(self.job.game, curves)
        return Evaluation(
            "grid",
            costs=plays.costs()[: len(self.job.discounts)],
            errors=plays.errors()[: len(self.job.discounts)],
            meets_tolerance=meets(plays, self.allowed),
            quit_share=plays.quit_share(),
            breaches=breaches,
            trace=trace,
            found=self.found(plays),
        )
