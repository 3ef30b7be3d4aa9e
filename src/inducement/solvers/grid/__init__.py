"""Dynamic programming on a grid of states, for games that are not quadratic."""
