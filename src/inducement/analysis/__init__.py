"""The questions that users ask: audit, solve, design, fit, next, sweep and the paper."""
