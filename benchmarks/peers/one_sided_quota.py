"""The audit of tests/grid/one-sided-quota.toml as textbooks teach it, in JAX and in QuantEcon.

The state is (territory, its estimate) on an even grid, with linear interpolation. Each function
returns a row for each rule and strategy: the principal's cost, the agent's, the gain, the effort
and the chance of making quota. `fineness` multiplies every number of nodes.
"""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.ndimage import map_coordinates
from quantecon.markov import DiscreteDP, backward_induction
from scipy import sparse
from scipy.stats import norm

HORIZON, DISCOUNT, NOISE, DRIFT = 8, 0.85, 60.0, 30.0
RULES = {
    "one_for_all": lambda estimate, sales: estimate + 0 * sales,
    "last_year": lambda estimate, sales: sales + 0 * estimate,
    "slow": lambda estimate, sales: 0.75 * estimate + 0.25 * sales,
    "never_down": lambda estimate, sales: (estimate + sales + abs(estimate - sales)) / 2,
}


def _axes(rule: str, fineness: int) -> tuple[np.ndarray, ...]:
    """Territories, estimates, efforts and standard normal shocks. 1,000 is always an estimate."""
    reach = np.linspace(-1, 1, 16 * fineness + 1)
    estimates = np.array([1000.0]) if rule == "one_for_all" else 1100 + 800 * reach
    shocks = np.linspace(-4, 4, 12 * fineness + 1)
    return 1000 + 700 * reach, estimates, np.linspace(0, 400, 10 * fineness + 1), shocks


def _chances(places: np.ndarray, mean: np.ndarray, sd: float) -> np.ndarray:
    density = norm.pdf(places, mean, sd)
    density *= density > 1e-4 * density.max(axis=-1, keepdims=True)
    return density / density.sum(axis=-1, keepdims=True)


def _rows(myopic: np.ndarray, patient: np.ndarray) -> list[np.ndarray]:
    """From the sums of the four figures, and of the agent's discounted cost."""
    mass = (DISCOUNT ** np.arange(HORIZON)).sum()
    return [np.insert(x[:4] / HORIZON, 2, (myopic[4] - x[4]) / mass) for x in (myopic, patient)]


@functools.cache
def _jax_play(rule: str, fineness: int):
    territories, estimates, efforts, shocks = _axes(rule, fineness)
    chances, drift = _chances(shocks, 0, 1), _chances(territories, territories[:, None], DRIFT)
    step = np.diff(estimates)[0] if len(estimates) > 1 else 1.0
    discounts = np.array([1, 1, 1, 1, DISCOUNT])

    def outcome(territory, estimate, ahead, effort, shock):
        sales = territory + effort + NOISE * shock
        above = sales - 1.05 * estimate
        bonus = 15 * (above >= 0) + jnp.clip(0.2 * above, 0, 80)
        cost = effort**2 / 1200 - bonus
        place = (RULES[rule](estimate, sales) - estimates[0]) / step
        later = jax.vmap(lambda row: map_coordinates(row, [place], 1, "nearest"))(ahead)
        return jnp.array([bonus - 0.4 * sales, cost, effort, bonus > 0, cost]), later

    def state(territory, estimate, ahead, patience, is_scored):
        def expected(effort, ahead):
            each = jax.vmap(functools.partial(outcome, territory, estimate, ahead, effort))(shocks)
            return chances @ each[0], chances @ each[1]

        now, later = jax.vmap(expected, (0, None))(efforts, ahead[4:])
        now, later = expected(
            jnp.asarray(efforts)[(now[:, 4] + patience * later[:, 0]).argmin()], ahead
        )
        return jnp.where(is_scored, now + discounts * later, later)

    def one_round(values, terms):
        def row(given):
            return jax.vmap(lambda x: state(given[0], x, given[1].T, *terms))(estimates)

        return jax.lax.map(row, (territories, jnp.tensordot(drift, values, 1))), None

    @jax.jit
    def play(patience):
        is_scored = np.arange(HORIZON + 1) < HORIZON
        last = jnp.zeros((len(territories), len(estimates), 5))
        values = jax.lax.scan(one_round, last, (patience * is_scored, is_scored))[0]
        return _chances(territories, 1000, 150) @ values[:, abs(estimates - 1000).argmin()]

    return play


def nested_vmap(fineness: int) -> np.ndarray:
    with jax.enable_x64():
        plays = [[np.asarray(_jax_play(x, fineness)(by)) for by in (0.0, DISCOUNT)] for x in RULES]
    return np.vstack([_rows(*each) for each in plays])


def _discrete_dp(rule: str, fineness: int) -> list[np.ndarray]:
    territories, estimates, efforts, shocks = _axes(rule, fineness)
    grids = np.meshgrid(territories, estimates, efforts, indexing="ij")
    territory, estimate, effort = (grid.ravel() for grid in grids)
    z = (territory + effort - 1.05 * estimate) / NOISE

    def excess(z: np.ndarray) -> np.ndarray:
        return NOISE * (norm.pdf(z) + z * norm.cdf(z))

    bonus = 15 * norm.cdf(z) + 0.2 * (excess(z) - excess(z - 400 / NOISE))
    cost = effort**2 / 1200 - bonus
    figures = np.stack([bonus - 0.4 * (territory + effort), cost, effort, norm.cdf(z), cost], 1)

    count, pairs = len(estimates), np.arange(len(effort))
    following = RULES[rule](estimate[:, None], (territory + effort)[:, None] + NOISE * shocks)
    place = np.interp(following, estimates, np.arange(count))
    below, chances = place.astype(np.int32), _chances(shocks, 0, 1)
    row = (pairs // len(efforts) // count * count)[:, None]
    columns = np.hstack([row + below, row + np.minimum(below + 1, count - 1)])
    shares = np.hstack([chances * (1 - place + below), chances * (place - below)])
    starts, states = np.arange(len(pairs) + 1) * shares.shape[1], len(territories) * count
    learning = sparse.csr_matrix((shares.ravel(), columns.ravel(), starts), (len(pairs), states))
    learning.sum_duplicates()
    drift = sparse.csr_matrix(_chances(territories, territories[:, None], DRIFT))
    moves = learning @ sparse.kron(drift, sparse.identity(count), format="csr")
    problem = DiscreteDP(-cost, moves, DISCOUNT, *np.divmod(pairs, len(efforts)))
    myopic = problem.compute_greedy(np.zeros(states))

    def sums(policies: np.ndarray) -> np.ndarray:
        first = np.outer(_chances(territories, 1000, 150), abs(estimates - 1000) < 1e-6).ravel()
        shares, total = first @ problem.RQ_sigma(myopic)[1], np.zeros(5)
        for t, policy in enumerate(policies):
            chosen = np.arange(states) * len(efforts) + policy
            total += shares @ figures[chosen] * [1, 1, 1, 1, DISCOUNT**t]
            shares = shares @ moves[chosen]
        return total

    return _rows(sums([myopic] * HORIZON), sums(backward_induction(problem, HORIZON)[1]))


def discrete_dp(fineness: int) -> np.ndarray:
    return np.vstack([_discrete_dp(rule, fineness) for rule in RULES])
