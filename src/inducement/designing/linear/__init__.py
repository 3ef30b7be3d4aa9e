"""The best linear rule, with terms that are free in every round, and the floors under it."""
