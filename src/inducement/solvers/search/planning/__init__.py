"""Fitted value iteration: a best response to any rule in any game, learned from simulated runs."""
