"""Simulated runs, as the principal would have recorded them."""

import numpy as np

from inducement.model.game import Game
from inducement.numerics.arrays import Array
from inducement.replay.records import COST, group_key, logged_names
from inducement.spec.errors import InputError


def simulated_log(
    game: Game, paths: Array, with_cost: bool = False, offers: np.ndarray | None = None
) -> dict[str, np.ndarray]:
    """Only what the principal saw, from the first round of history until the agent left.

    `paths` is `[runs, rounds, Played.recorded]`, and `offers` has each run's choice from a menu.
    With peers, each run is one agent, and the members of a group come one after another.
    """
    names, values = game.names, paths.reshape(-1, paths.shape[2])
    runs, rounds = np.indices(paths.shape[:2]).reshape(2, -1)
    seen = {name: values[:, names.variables.index(name)] for name in logged_names(game)}
    cost = {COST: values[:, len(names.variables) + len(names.types)]} if with_cost else {}
    if taken := seen.keys() & {"agent", "round", *cost}:
        raise InputError(f"a log has its own column '{min(taken)}'. Rename that variable.")
    chosen = {} if offers is None else {"offer": offers[runs]}
    if game.peers is not None:
        chosen[group_key(game)] = runs // int(game.peers.count) + 1
    columns = {"agent": runs + 1, "round": rounds + 1, **chosen, **seen, **cost}
    is_worked = ~np.isnan(seen[names.signals[0]])
    return {name: column[is_worked] for name, column in columns.items()}
