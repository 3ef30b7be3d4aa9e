"""Exact answers, beside QuantEcon. Both sides start from the game's numbers each time."""

from collections.abc import Iterator

import numpy as np

import inducement
from benchmarks.measure import Line, race, require_close
from benchmarks.peers import quantecon_lq

PEER = "QuantEcon's `LQ` and a NumPy moment loop"
COLUMNS = ["principal_cost", "agent_cost", "agent_gain"]
PAIRING = {"rules": "bayes", "strategies": "patient"}
_TOLERANCE = 1e-8


def best_response() -> Iterator[Line]:
    work, horizon = "One exact best response and its costs, T = 100,000", 100_000
    ours, theirs = race(
        lambda: inducement.audit(inducement.load(horizon=horizon), **PAIRING),
        lambda: quantecon_lq.costs(quantecon_lq.paper_game(1.5), horizon),
    )
    require_close(work, ours.answer.table[COLUMNS], theirs.answer, _TOLERANCE)
    yield Line(work, PEER, ours.seconds, theirs.seconds, at_least=150)


def sweep() -> Iterator[Line]:
    work, betas, step = "Sweep of 1,000 games, T = 1,000", np.linspace(0.2, 3, 1000), 25
    ours, theirs = race(
        lambda: inducement.sweep("prototype", {"beta": betas}, progress=False, **PAIRING).table,
        lambda: [quantecon_lq.costs(quantecon_lq.paper_game(beta), 1000) for beta in betas[::step]],
    )
    require_close(work, ours.answer[COLUMNS][::step], theirs.answer, _TOLERANCE)
    beside = f"{PEER}, timed on every {step}th game and scaled up"
    yield Line(work, beside, ours.seconds, step * theirs.seconds, at_least=400)


def random_game(size: int) -> quantecon_lq.Matrices:
    """A dense game with this many types, actions of each player, and signals."""
    rng = np.random.default_rng(0)

    def definite(size: int) -> np.ndarray:
        factor = rng.normal(size=(size, size))
        return factor @ factor.T / size + 0.5 * np.eye(size)

    signal, slope = rng.normal(size=(2, size, size)) / size**0.5
    costs = definite(3 * size), definite(3 * size)
    prior = rng.normal(size=size), definite(size)
    return quantecon_lq.Matrices(*costs, signal, definite(size), *prior, 0.5 * slope)


def large_game() -> Iterator[Line]:
    work, game = "Exact audit with 10 types, actions and signals, T = 1,000", random_game(10)

    def audit() -> inducement.Audit:
        ours = inducement.from_matrices(
            horizon=1000,
            prior_mean=game.prior_mean,
            prior_covariance=game.prior_covariance,
            noise_covariance=game.noise,
            principal_cost=game.principal_cost,
            agent_cost=game.agent_cost,
            signal_by_action=game.signal,
            principal_actions=10,
            slope=game.slope,
        )
        return inducement.audit(ours, **PAIRING)

    ours, theirs = race(audit, lambda: quantecon_lq.costs(game, 1000))
    require_close(work, ours.answer.table[COLUMNS], theirs.answer, _TOLERANCE)
    yield Line(work, PEER, ours.seconds, theirs.seconds, at_least=4)


def large_group() -> Iterator[Line]:
    def audit(providers: int) -> inducement.Audit:
        scenario = inducement.load("regional-benchmark", providers=providers, horizon=1000)
        return inducement.audit(scenario)

    large, small = race(lambda: audit(10_000), lambda: audit(3))
    work = "Exact audit of a group of 10,000, nine pairings, T = 1,000"
    yield Line(work, "A group of 3", large.seconds, small.seconds, at_most=1.2)
