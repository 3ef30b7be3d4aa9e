"""The exact solver: a linear rule in a game that is quadratic, or is so in each of its modes.

`dynamics` says what the passes read, and `derived` finds that for any such game by differentiating
its round. `backward` has the Riccati pass, `forward` the pass over moments, and `modes` how values
mix between rounds. `pairings` turns passes into costs, and `solver` answers the common interface.
`group_dynamics` and `group_plans` do the work of `derived` and `backward` for an agent with peers.
"""
