"""The one place that chooses a solver."""

from collections.abc import Sequence
from numbers import Real
from typing import cast

from inducement.model.game import Game
from inducement.model.players import Agent, Principal
from inducement.numerics.arrays import Array
from inducement.solvers.endless.evaluation import endless_known_cost, evaluate_endless
from inducement.solvers.exact.solver import ExactSolver
from inducement.solvers.grid.solver import GridSolver
from inducement.solvers.groups import group_response, is_exact_for_group
from inducement.solvers.interface import Accuracy, Evaluation, Job, KnownTypeCost, Match, Solver
from inducement.solvers.search.solver import SearchSolver
from inducement.spec import limits
from inducement.spec.checking import require_known, require_whole
from inducement.spec.errors import (
    InputError,
    NoSolutionError,
    UnboundedGainError,
)

SOLVERS: dict[str, Solver] = {
    "exact": ExactSolver(),
    "grid": GridSolver(),
    "search": SearchSolver(),
}
"""By the method that forces each, the most accurate first. The last can take any match."""
METHODS = ("auto", *SOLVERS, "simulate")

_EXACT, _SAMPLING = SOLVERS["exact"], SOLVERS["search"]


def solver_for(game: Game, match: Match, method: str = "auto") -> Solver:
    """The most accurate solver that can take a match, or the one that `method` forces."""
    if game.peers is not None:
        return _EXACT if is_exact_for_group(game, match, method) else _SAMPLING
    if method in ("grid", "search") and not game.has_contract:
        raise NoSolutionError(
            f"the {method} method needs a contract, and no rule here announces one. Leave the "
            "method at auto."
        )
    if method == "simulate" or (method == "search" and match.discount is not None):
        return _SAMPLING
    if method in ("auto", "search"):
        able = (each for each in SOLVERS.values() if each.obstacle(game, match) is None)
        return next(each for each in able if not each.is_slow(game, match))
    if obstacle := SOLVERS[method].obstacle(game, match):
        raise NoSolutionError(
            f"{match.label} has no {method} answer, because {obstacle}. Leave the method at auto."
        )
    return SOLVERS[method]


def _method(job: Job, match: Match) -> str:
    """The job's method, except that a match with no exact answer is simulated to keep its paths.

    So is a group's, since no grid or search takes one.
    """
    method, needs_runs = job.accuracy.method, job.sampling.paths or job.game.peers
    if method == "auto" and needs_runs and solver_for(job.game, match) is not _EXACT:
        return "simulate"
    return method


def _solver(job: Job, match: Match) -> Solver:
    return solver_for(job.game, match, _method(job, match))


def method_for(job: Job, match: Match) -> str:
    """The word that will mark this match's row."""
    return _solver(job, match).method_for(match)


def best_response(
    game: Game,
    principal: Principal,
    discount: Array,
    job: Job | None = None,
    *,
    colludes: bool = False,
) -> Agent:
    """The agent who minimises `Σ discount^(t−1)·cost`. Raises `UnboundedGainError` if none does.

    In a group, each does so against the others, or all do for their total if it `colludes`.
    """
    if game.peers is not None:
        return group_response(game, Match(principal, discount=discount, colludes=colludes))
    solver = solver_for(game, Match(principal, discount=discount))
    return solver.best_response(job or Job(game), principal, discount)


def require_options(accuracy: Accuracy) -> None:
    """Refuse options that no solver could take."""
    sampling = accuracy.sampling
    require_known("method", [accuracy.method], METHODS, "a method")
    require_whole("runs", sampling.runs, 2, limits.RUNS)
    require_whole("seed", sampling.seed, 0, 2**63 - 1)
    require_whole("threads", 1 if sampling.threads is None else sampling.threads, 1, 4096)
    low, high = limits.TOLERANCES
    if not (isinstance(accuracy.tolerance, Real) and low <= float(accuracy.tolerance) <= high):
        raise InputError(
            f"tolerance: give a relative error from {low:g} to {high:g}, such as "
            f"{limits.DEFAULT_TOLERANCE:g}, not {accuracy.tolerance!r}."
        )
    require_whole("paths", sampling.paths, 0, sampling.runs)


def known_type_cost(job: Job, matches: Sequence[Match]) -> KnownTypeCost:
    """The benchmark for regret: exact if it can be, and otherwise as accurate as these matches."""
    used = {_solver(job, match) for match in matches}
    solvers = (each for each in SOLVERS.values() if each in used | {_EXACT, _SAMPLING})
    return next(cost for solver in solvers if (cost := _known_type_cost(job, solver)))


def _known_type_cost(job: Job, solver: Solver) -> KnownTypeCost | None:
    if not job.game.is_endless:
        return solver.known_type_cost(job)
    method = "simulated" if solver is _SAMPLING else "exact" if solver is _EXACT else "grid"
    return endless_known_cost(job, method, solver.known_type_cost)


def evaluate(job: Job, matches: Sequence[Match]) -> list[Evaluation]:
    """Each match's costs.

    "simulate" simulates every match, with the best response that "auto" would find. "search" forces
    the search for every best response. Any other method forces its solver on every match.
    """
    if (
        job.sampling.paths
        and matches
        and all(_solver(job, match) is not _SAMPLING for match in matches)
    ):
        raise InputError("sample paths come from simulation. Set the method to simulate.")
    if not job.game.is_endless:
        return _evaluate_finite(job, matches)
    return evaluate_endless(job, matches, [_slowest(job, x) for x in matches], _evaluate_finite)


def _slowest(job: Job, match: Match) -> str:
    """The method that sets a match's pace: its row's, or that which finds its best response."""
    method = method_for(job, match)
    if match.discount is None or _method(job, match) != "simulate":
        return method
    if job.game.peers is not None:
        return "simulated"
    planning = solver_for(job.game, match).method_for(match)
    return "simulated" if planning == "exact" else planning


def _evaluate_finite(job: Job, matches: Sequence[Match]) -> list[Evaluation]:
    solvers = [_solver(job, match) for match in matches]
    ready = [_ready(job, match, _method(job, match)) for match in matches]
    results = {i: each for i, each in enumerate(ready) if isinstance(each, Evaluation)}
    for solver in SOLVERS.values():
        own = {i: x for i, x in enumerate(ready) if isinstance(x, Match) and solvers[i] is solver}
        if own:
            results |= dict(zip(own, solver.evaluate(job, list(own.values())), strict=True))
    return [results[i] for i in range(len(matches))]


def _ready(job: Job, match: Match, method: str) -> Match | Evaluation:
    """The match with what a better solver knows of it, where the method forces sampling."""
    if method not in ("simulate", "search") or not match.needs_best_response:
        return match
    better = _EXACT if job.game.peers else solver_for(job.game, match)
    if better is _SAMPLING or (method == "search" and better is not _EXACT):
        return match
    try:
        given = job.game, match.principal, match.discount, job
        agent = best_response(*given, colludes=match.colludes)
    except UnboundedGainError as error:  # A search might never get far enough to see this.
        word = "searched" if method == "search" else better.method_for(match)
        return Evaluation.unbounded(word, error)
    except NoSolutionError:
        return Evaluation(better.method_for(match), diverges=True)
    timing = match.timing._replace(patience=cast(float, match.discount))
    return (
        match if method == "search" else match._replace(agent=agent, discount=None, timing=timing)
    )
