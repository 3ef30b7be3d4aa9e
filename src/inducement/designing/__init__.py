"""The rule that is hardest to game, and how close it is to the limit."""
