"""Tuning a feedback on a few features, added to the myopic action of a quadratic game."""
