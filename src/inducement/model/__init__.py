"""The game, its contracts and one-round solutions, and the rule and strategy protocols."""
