"""The general game, one round of it, and what a rule and a strategy are."""
