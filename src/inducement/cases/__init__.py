"""A game with its rules and strategies, and a row of costs for each pairing."""
