"""Evaluating a rule against a strategy, exactly or by simulation."""
