"""The two features of `audit` that the paper's sections 4 and 5 rest on."""

import itertools

import numpy as np
import pytest
from games import random_game
from pytest import approx

import inducement
from inducement.paper.printed import Paper
from inducement.paper.setting import game_for
from inducement.rules import Bayes, ExploreThenCommit
from inducement.strategies import ForwardLooking, Myopic


def default_exploration(game):
    return ExploreThenCommit().resolved(game).explore


def test_the_prototype_explores_for_64_rounds():
    assert default_exploration(inducement.load().game) == 64
    assert default_exploration(inducement.load(beta="sqrt(3)-1").game) == 1


@pytest.mark.parametrize("seed", range(6))
def test_default_exploration_minimises_equation_10(seed):
    rng = np.random.default_rng(seed)
    paper = Paper(*np.exp(rng.uniform(-2, 2, 4)).tolist(), int(rng.integers(1, 4000)))
    lengths = np.arange(1, paper.horizon + 1)
    assert default_exploration(game_for(paper)) == lengths[paper.etc_regret(lengths).argmin()]


@pytest.mark.parametrize("seed", range(10))
def test_default_exploration_is_the_best_of_all_lengths(seed):
    game = random_game(seed, horizon=14, scheme=seed % 2 == 1)
    lengths = range(1, game.clock.rounds + 1)
    rules = {str(length): ExploreThenCommit(explore=length) for length in lengths}
    rows = inducement.audit(game, rules=rules, strategies=[Myopic()]).rows
    regrets = np.array([row.values["regret"] for row in rows])
    assert default_exploration(game) == 1 + np.isclose(regrets, regrets.min(), rtol=1e-11).argmax()


def test_one_types_regret_has_the_closed_form(cli):
    paper, theta, explore = Paper(1.5, horizon=1000), 2, 64
    found = cli("audit", "--type", "theta=2", "--rule", "etc", "--json").json
    rows = {row["strategy"]: row for row in found["results"]}
    assert found["known_type_cost"] == approx(paper.stage_cost(theta, theta))
    variance = (paper.posterior_variance(explore) * paper.loading) ** 2 * explore
    bias = paper.posterior_mean(explore, paper.response(theta, 1)) - theta
    regret = paper.phi * (explore * (theta - 1) ** 2 + (1000 - explore) * (bias**2 + variance))
    assert rows["myopic"]["regret"] == approx(regret)


@pytest.mark.parametrize("seed", range(3))
def test_results_by_type_average_to_those_over_the_prior(seed):
    game = random_game(seed, scheme=True)
    players = {"rules": [ExploreThenCommit(), Bayes()], "strategies": [ForwardLooking()]}

    def results(**options):
        rows = inducement.audit(game, **players, **options).rows
        return np.array([list(row.values.values()) for row in rows])

    mean, root = game.prior.mean, np.linalg.cholesky(game.prior.covariance)
    # Costs are quadratic in the type, so these few types give the exact average.
    corners = [mean + root @ signs for signs in itertools.product((-1, 1), repeat=2)]
    both = [dict(zip(game.names.types, corner, strict=True)) for corner in corners]
    first = [{game.names.types[0]: mean[0] + sign * root[0, 0]} for sign in (-1, 1)]
    for types in (both, first):
        assert np.mean([results(given_type=each) for each in types], axis=0) == approx(results())
