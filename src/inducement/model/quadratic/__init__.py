"""The matrices of a quadratic game, and what only such a game has: best offsets and filters."""
