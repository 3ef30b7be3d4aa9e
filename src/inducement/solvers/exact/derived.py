"""A round's matrices, found by differentiating the round itself.

In a conditionally quadratic game under a linear rule, `model.round` is affine in the state, the
action and the shocks. So its value and its derivatives at zero are its matrices. The costs' forms
are read from their formulas. `model.quadratic.conditional_play` defines the state and the modes.
"""

import dataclasses
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree
from jax.scipy.linalg import block_diag

from inducement.model.conditions import Chance, Stationary
from inducement.model.game import Game
from inducement.model.quadratic.conditional import cost_forms, has_degree
from inducement.model.quadratic.conditional_play import (
    ConditionalAgent,
    queue_places,
)
from inducement.model.quadratic.form import LinearRanges
from inducement.model.quadratic.linear import AffineAgent
from inducement.model.quadratic.stage import Stage, stage_from
from inducement.model.round import Pairing, Run, Situation, World
from inducement.numerics.arrays import Array, Tree, above, beside, is_traced, padded, pytree, static
from inducement.numerics.machine import require_memory
from inducement.numerics.programs import entry_at, float64
from inducement.numerics.small import covariance_root, matmul, sandwich
from inducement.numerics.steps import Moments
from inducement.solvers.exact.dynamics import MOST_ZERO_PUSHES, Dynamics, Round
from inducement.solvers.exact.modes import ConditionModes, condition_modes
from inducement.solvers.exact.type_moments import as_gaps
from inducement.spec.formulas import own_name


@pytree
class DerivedDynamics(Dynamics):
    """What the agent faces, f, is the state with the type itself in place of its gap."""

    world: World
    """Its type is affine in the deviation, and its noise and drift are the shocks themselves."""
    played_world: World
    """The game as the simulator plays it."""
    pairing: Pairing
    """Only its principal acts."""
    condition_modes: ConditionModes
    cost_forms: Array
    """As `model.quadratic.conditional.cost_forms` gives them."""
    memory_size: int = static()
    has_ranges: bool = static()
    """Whether the moments give the chances of leaving the plausible ranges."""

    @property
    def game(self) -> Game:
        return self.world.game

    @property
    def modes(self) -> ConditionModes:
        return self.condition_modes

    @property
    def size(self) -> int:
        return 1 + sum(part_sizes(self.game)) + self.memory_size

    def agent_with(self, pushes: Array | None) -> ConditionalAgent:
        return ConditionalAgent(self.played_world, pushes=pushes)

    def in_shared_shape(self, agent: AffineAgent | None) -> AffineAgent:
        pose, pushes = (agent.pose, agent.pushes) if agent else (None, None)
        agent = dataclasses.replace(self.agent_with(pushes), pose=pose)
        return agent if is_traced(self, agent) else agent.filled_in(self.zero_pushes())

    def first_state(self) -> Moments:
        gap, root = self.game.types.first_deviation, self.first_shocks()
        rest = self._first_beyond_type(jnp.zeros(root.shape[1]))
        covariance = padded(gap.covariance, 1, len(rest)) + root @ root.T
        return Moments(beside(np.ones(1), gap.mean, rest), covariance)

    def first_shocks(self) -> Array:
        root = jax.jacfwd(self._first_beyond_type)(jnp.zeros(self.game.conditions.queue_length))
        return jnp.pad(root, ((self.size - len(root), 0), (0, 0)))

    def _first_beyond_type(self, shocks: Array) -> Array:
        queues = self.game.conditions.first_queues(shocks)[self._gaussian_places]
        return beside(queues, self.game.first_stocks, ravel_pytree(self._first_memory())[0])

    def round(self, t: Array, entry: None, mode: Array) -> Round:
        game, size = self.game, self.size
        types, signals = len(game.names.types), len(game.noise_covariance)
        core, fresh = size + self.actions, np.eye(game.conditions.shocks_per_round)
        shocks = block_diag(game.noise_covariance, game.types.drift_covariance, fresh)
        # Each output, as a matrix on (f, v, shocks).
        (x, following), slope = affine_matrices(
            lambda inputs: self._play(t, mode, *jnp.split(inputs, [size - 1, core - 1])),
            core - 1 + len(shocks),
        )
        by_phase = entry_at(self.cost_forms, entry_at(self.modes.draws, mode))
        forms = entry_at(by_phase, t % len(by_phase))
        lift, noise_lift = x[:, :core], x[:, core : core + signals]
        stage, facing = self._stage(forms, slope, lift, noise_lift), self._facing(t)
        played = 1 + len(game.names.variables)  # The estimates come next.
        return Round(
            stage._replace(lift=lift[:played], noise_lift=noise_lift[:played]),
            facing=facing,
            estimate=matmul(lift[played : played + types, :size], facing),
            carry=matmul(following[:, :size], facing),
            inputs=np.eye(core)[size:],
            input_weights=following[:, size:core],
            control=following[:, size:core],
            noise=sandwich(following[:, core:], shocks),
            ranges=self._ranges(forms[:, : played + types, : played + types]),
            shocks=matmul(following[:, core:], covariance_root(shocks)) if stage.risk else None,
        )

    def _stage(self, forms: Array, slope: Array, lift: Array, noise_lift: Array) -> Stage:
        return stage_from(self.game, forms, slope, lift, noise_lift)

    def _facing(self, t: Array) -> Array:
        types = self.game.types
        rows = affine_matrices(lambda gap: (types.value(gap, t), None), len(types.trend))[0]
        return block_diag(rows, np.eye(self.size - len(rows)))

    @property
    def _gaussian_places(self) -> Array:
        return queue_places(self.game.conditions, Stationary)

    def _first_memory(self) -> Tree:
        return self.pairing.principal.start(unused_key())

    def _play(self, t: Array, mode: Array, facing: Array, action: Array, shocks: Array) -> Tree:
        """One round from f, without its leading 1.

        Returns the variables with the estimates, and the next state; then the slope.
        """
        game, world, key = self.game, self.world, unused_key()
        own_type, gaussian, stocks, memory = jnp.split(facing, np.cumsum(part_sizes(game)))
        upcoming = jnp.zeros(game.conditions.queue_length).at[self._gaussian_places].set(gaussian)
        known = entry_at(self.modes.queues, mode)
        upcoming = upcoming.at[queue_places(game.conditions, Chance)].set(known)
        situation = Situation(game.types.mean_path.gap(own_type, t), upcoming, stocks)
        run = Run(situation, ravel_pytree(self._first_memory())[1](memory), ())
        view = self.pairing.view(world, run, t, key)
        run, played = self.pairing.finish(world, run, view, action, shocks, (key, key))
        gap, upcoming, stocks = run.situation
        state = beside(gap, upcoming[self._gaussian_places], stocks, ravel_pytree(run.principal)[0])
        variables = played.recorded[: -len(game.names.costs)]
        return (variables, state), view.contract.slope

    def _ranges(self, forms: Array) -> LinearRanges | None:
        """Each quantity that has a range, as a row on x. The outcomes among them are affine."""
        plausible = self.game.plausible
        if plausible is None or not self.has_ranges:
            return None
        linear_parts = beside(forms[:, 0, :1], 2 * forms[:, 0, 1:])
        rows = above(np.eye(forms.shape[1])[1:], linear_parts)[np.array(self.game.plausible_places)]
        return LinearRanges(rows, plausible.lower, plausible.upper, plausible.names)


def derived_dynamics(played_world: World, pairing: Pairing) -> DerivedDynamics:
    """The world's game must be conditionally quadratic, and the pairing's rule linear."""
    game = played_world.game
    modes = condition_modes(game.conditions)
    with float64():
        memory = jax.eval_shape(lambda: ravel_pytree(pairing.principal.start(unused_key()))[0])
    names, clock = game.names, game.clock
    size = 1 + sum(part_sizes(game)) + memory.size
    pushes = len(modes.chances) * len(names.agent_actions) * size
    # With many modes, spare rounds would take too much memory.
    capacity = min(clock.capacity, max(MOST_ZERO_PUSHES // pushes, clock.rounds))
    clock = dataclasses.replace(clock, capacity=capacity)
    require_memory(
        16.0 * (pushes * capacity + 12 * len(modes.chances) * size**2),
        f"solving {len(modes.chances):,} modes over {clock.rounds:,} rounds",
        "Shorten the horizon, the window or the notice.",
    )
    world = dataclasses.replace(
        played_world,
        game=dataclasses.replace(game, types=as_gaps(game.types), clock=clock),
        noise_root=np.eye(len(names.signals)),
        drift_root=np.eye(len(names.types)),
        has_constant_type=False,
    )
    forms, has_ranges = cost_forms(game), has_exact_ranges(game)
    return DerivedDynamics(world, played_world, pairing, modes, forms, memory.size, has_ranges)


def has_exact_ranges(game: Game) -> bool:
    """Whether all that has a plausible range is Gaussian. Random modes make play a mixture."""
    if game.plausible is None or not game.why_not_quadratic:
        return True
    if game.types.shapes or len(queue_places(game.conditions, Chance)):
        return False
    if game.has_quadratic_form and game.quadratic.plausible is None:
        return False
    first_cost = len(game.names.variables) + len(game.names.types)
    outcomes = [place - first_cost for place in game.plausible_places if place >= first_cost]
    if any(own_name(name) != name for entry in outcomes for name in game.costs.reads(entry)):
        return False
    return has_degree(game, game.costs, 1, outcomes)


def part_sizes(game: Game) -> tuple[int, int, int]:
    """How many numbers of the state are types, Gaussian conditions and stocks."""
    names = game.names
    return len(names.types), len(queue_places(game.conditions, Stationary)), len(names.stocks)


def unused_key() -> Array:
    """A key for the functions of a linear rule, which take one but draw nothing."""
    return jax.random.key(0)


def affine_matrices(function: Callable[[Array], Tree], size: int) -> Tree:
    """For each affine output y of a function of z, the matrix A with `(1, y) = A·(1, z)`.

    The function returns those outputs and some others, which are passed on as they are at z = 0.
    """

    def with_values(inputs: Array) -> Tree:
        outputs, others = function(inputs)
        return outputs, (outputs, others)

    def matrix(value: Array, jacobian: Array) -> Array:
        return above(np.eye(1, 1 + size), beside(value[:, None], jacobian))

    jacobians, (values, others) = jax.jacfwd(with_values, has_aux=True)(jnp.zeros(size))
    return jax.tree.map(matrix, values, jacobians), others
