"""Games with no last round, as the limit of longer and longer finite ones."""
