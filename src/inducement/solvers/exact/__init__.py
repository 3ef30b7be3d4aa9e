"""Riccati and moment passes, for a linear rule in a quadratic game."""
