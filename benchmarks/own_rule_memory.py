"""Resident memory over many audits of a user's own rule: `python -m benchmarks.own_rule_memory`."""

import gc
import sys

import jax.numpy as jnp
import psutil

import inducement


class Capped(inducement.Rule):
    """Moves the estimate towards each reading, by at most `cap` a round."""

    cap: float

    def build(self, game):
        def update(estimate, observation, key):
            return estimate + jnp.clip(game.reading(observation) - estimate, -self.cap, self.cap)

        return inducement.RuleFunctions(
            lambda key: game.prior.mean,
            lambda estimate, t, key: game.contract_for(estimate),
            update,
        )


def main(audits: int = 300) -> None:
    scenario = inducement.load(horizon=20)
    for count in range(1, audits + 1):
        inducement.audit(scenario, rules=Capped(cap=count / audits), strategies="myopic", runs=64)
        if count % (audits // 10) == 0:
            gc.collect()
            print(
                f"{count:4} audits: {psutil.Process().memory_info().rss / 1e6:,.0f} MB", flush=True
            )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
