"""The largest inputs that are accepted."""

ROUNDS = 10_000_000
VARIABLES = 50
"""Of each kind: types, principal's actions, agent's actions, signals and outcomes."""
WINDOW = 1_000
ARMS = 1_000
SEARCHED_ROUNDS = 20_000
RUNS = 10_000_000
FILE_CHARACTERS = 5_000_000
NESTING = 60
MAGNITUDE = 1e60
"""Costs multiply up to four of the user's numbers, and the product must not overflow."""
