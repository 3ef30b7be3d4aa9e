"""The contracts to announce next, from a log or a step at a time."""
