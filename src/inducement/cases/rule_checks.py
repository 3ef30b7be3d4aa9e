"""The contract that every rule and strategy must keep, as checks that users can run."""

import pickle
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from inducement.cases.case import Source, case_of
from inducement.model.game import Game
from inducement.model.group import world_for_checks
from inducement.model.myopic import myopic_agent, pairing_of
from inducement.model.protocol import Rule, Strategy, game_under
from inducement.model.quadratic.stage import stage_for
from inducement.model.round import Pairing, World
from inducement.model.vetting import built_rule, built_strategy, is_users_own
from inducement.numerics.arrays import Array, Tree, beside
from inducement.numerics.programs import compiled
from inducement.rules.filtered import Bayes
from inducement.rules.fixed import Fixed
from inducement.spec.errors import InputError, located

_ROUNDS, _RUNS = 40, 8
_RUNAWAY = 1e100


class _CheckedRuns(NamedTuple):
    """By run and round."""

    contracts: Array
    actions: Array
    convex: Array


def check_rule(rule: Rule, scenario: Source = "prototype") -> None:
    """Raise `InputError`, with the cause and the remedy, unless a rule can be played in a game.

    The rule must compile, keep its state's shape, announce finite contracts that the agent can
    answer, and take its randomness from its keys. It must also ignore signals that were not
    observed and survive an unknown cost, as it will have to on a real log.

    Args:
        rule: The rule to check.
        scenario: A scenario, a game, a file, or the name of a built-in example.

    Example:
        >>> inducement.check_rule(inducement.rules.Smoothing(rate=0.2), "sales-quota")
    """
    game = _game_for(rule, Rule, scenario)

    def pairing() -> Pairing:
        principal = built_rule(rule.resolved(game), game)
        return pairing_of(game, principal, myopic_agent(game, principal), is_myopic=True)

    with located(type(rule).__name__):
        players = pairing()
        _require_repeatable(rule, require_finite(game, players), _play(game, pairing()))
        zeros, blanks, others = (_play(game, players, gap=x).contracts for x in (0.0, np.nan, 7.0))
        if not (_same(zeros, blanks) and _same(zeros, others)):
            raise InputError(
                "update uses a signal that was not observed. A real log has gaps, so guard it: "
                "jnp.where(observation.observed.all(), new_state, state)."
            )
        costless = _play(game, players, has_cost=False).contracts
        if not rule.needs_cost and not _same(costless, _play(game, players).contracts):
            raise InputError(
                "update uses observation.cost, which a real log may lack. Say so by writing "
                "`needs_cost = True` in the class."
            )
        if not (np.isfinite(costless).all() and np.isfinite(zeros).all()):
            raise InputError(
                "the contract is not finite after a round with an unknown cost or no signal. Keep "
                "the old state in such a round, with jnp.where and jnp.isnan(observation.cost)."
            )


def check_strategy(
    strategy: Strategy, scenario: Source = "prototype", rule: Rule | None = None
) -> None:
    """Raise `InputError` unless a strategy can be played in a game.

    It must compile, keep its state's shape, take finite actions, and take its randomness from its
    keys.

    Args:
        strategy: The strategy to check.
        scenario: A scenario, a game, a file, or the name of a built-in example.
        rule: The opponent. The default is `Bayes` in a quadratic game, and `Fixed` in any other.

    Example:
        >>> inducement.check_strategy(inducement.strategies.Mimic(until=3), "sales-quota")
    """
    game = _game_for(strategy, Strategy, scenario)
    rule = rule or (Fixed() if game.why_not_quadratic or not game.names.types else Bayes())
    principal = built_rule(rule.resolved(game), game)

    def pairing() -> Pairing:
        return pairing_of(game, principal, built_strategy(strategy, game, principal))

    with located(type(strategy).__name__):
        _require_repeatable(strategy, require_finite(game, pairing()), _play(game, pairing()))


def require_finite(game: Game, players: Pairing, rounds: int = _ROUNDS) -> _CheckedRuns:
    """Play a few runs, and refuse a NaN that is not the end of an explosion."""
    trial = _play(game, players, rounds)
    for t in range(trial.convex.shape[1]):
        contracts, actions = trial.contracts[:, t], trial.actions[:, t]
        if not np.isfinite(contracts).all():
            _refuse_nan("contract", t)
        if not trial.convex[:, t].all():
            raise InputError(
                f"under the slope announced in round {t + 1}, the agent's cost has no single "
                "minimum. Keep the slope closer to the scenario's."
            )
        if not np.isfinite(actions).all():
            _refuse_nan("action", t)
        if max(abs(contracts).max(), abs(actions).max()) > _RUNAWAY:
            break
    return trial


def _refuse_nan(what: str, t: int) -> None:
    raise InputError(
        f"the {what} in round {t + 1} is not finite. Look for a division by zero (t starts at 0), "
        "or the log or root of a negative number."
    )


def _game_for(player: Rule | Strategy, role: type, scenario: Source) -> Game:
    if not isinstance(player, role):
        raise InputError(f"expected an instance of a {role.__name__} class, not {player!r}.")
    game = case_of(scenario).game
    return game_under(game, [player]) if isinstance(player, Rule) else game


def _same(first: Array, second: Array) -> bool:
    return np.array_equal(first, second, equal_nan=True)


def _require_repeatable(player: Rule | Strategy, first: _CheckedRuns, second: _CheckedRuns) -> None:
    if not all(map(_same, first, second)):
        raise InputError(
            "the same seed gave different play. Draw with jax.random and the key that each "
            "function is given, never with numpy.random or random, and keep memory in the state."
        )
    try:
        pickle.dumps(dict(player) if is_users_own(player) else player)
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        raise InputError(
            f"its settings cannot be sent to another process ({error}). Hold only numbers and "
            "text in settings, and make functions in build."
        ) from error


def _play(
    game: Game,
    players: Pairing,
    rounds: int = _ROUNDS,
    gap: float | None = None,
    has_cost: bool = True,
) -> _CheckedRuns:
    """A few runs. With a `gap`, a third of the signals are unobserved and hold that value."""
    world, random, rounds = (
        world_for_checks(game),
        np.random.default_rng(0),
        min(rounds, game.clock.rounds),
    )
    types = random.normal(size=(_RUNS, world.shocks_at_start))
    shocks = random.normal(size=(_RUNS, rounds, world.shocks_per_round))
    observed = (random.random((_RUNS, rounds, len(game.names.signals))) > 1 / 3) | (gap is None)
    return _trial(world, players, types, shocks, observed, gap or 0.0, has_cost)


@compiled()
def _trial(
    world: World,
    players: Pairing,
    types: Array,
    shocks: Array,
    observed: Array,
    gap: Array,
    has_cost: Array,
) -> _CheckedRuns:
    game, principal = world.game, players.principal
    is_quadratic = game.has_quadratic_form and not game.bounds

    def step(carried: Tree, entry: Tree) -> Tree:
        (run, ledger), (t, shocks, observed, key) = carried, entry
        following, played = players.play(world, run, t, shocks, key)
        was_present = True if run.is_present is None else run.is_present
        full, contract = world.observation(t, played), played.contract
        signal, cost = jnp.where(observed, full.signal, gap), jnp.where(has_cost, full.cost, np.nan)
        partial = full._replace(signal=signal, observed=observed, cost=cost)
        state, ledger = principal.update_on_record(run.principal, ledger, partial, key)
        return (following._replace(principal=state), ledger), _CheckedRuns(
            beside(*map(jnp.ravel, contract)),
            jnp.where(was_present, played.variables.agent_actions, 0.0),
            stage_for(game.quadratic, contract.slope).convex if is_quadratic else np.True_,
        )

    def one_run(draws: Array, shocks: Array, observed: Array, key: Array) -> _CheckedRuns:
        keys = jax.random.split(key, len(shocks) + 1)
        run = players.start(world.first_situation(draws), keys[0])
        entries = (jnp.arange(len(shocks)), shocks, observed, keys[1:])
        return jax.lax.scan(step, (run, principal.first_ledger()), entries)[1]

    return jax.vmap(one_run)(types, shocks, observed, jax.random.split(jax.random.key(0), _RUNS))
