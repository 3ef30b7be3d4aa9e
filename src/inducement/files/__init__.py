"""Scenarios, built-in examples, logs and saved rules."""
