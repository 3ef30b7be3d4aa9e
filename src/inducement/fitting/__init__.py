"""Fitting a scenario to a log, and testing it for gaming."""
