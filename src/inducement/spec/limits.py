"""The largest inputs that are accepted."""

ROUNDS = 10_000_000
VARIABLES = 50
"""Of each kind: types, principal's actions, agent's actions, signals and outcomes."""
WINDOW = 1_000
ARMS = 1_000
OFFERS = 12
EQUILIBRIA = 8
"""That one search can tell apart: it has this many starts."""
UNCERTAIN = 16
"""Numbers with a range, in one design."""
SEARCHED_ROUNDS = 20_000
RUNS = 10_000_000
FILE_CHARACTERS = 5_000_000
NESTING = 60
SUBSTITUTED_CHARACTERS = 100_000
"""What [definitions] may add to a formula."""
LISTED_VALUES = 1_000
"""Of a type, an action or a cycle."""
NOTICE = 50
LABEL = 40
"""Characters."""
GROUP = 1_000_000_000
MAGNITUDE = 1e60
"""Costs multiply up to four of the user's numbers, and the product must not overflow."""

DEFAULT_TOLERANCE = 0.01
"""The relative error to which a grid is refined."""
TOLERANCES = 1e-6, 0.5
