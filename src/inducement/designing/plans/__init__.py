"""A plan: the user's own scheme, with better numbers in it."""
