"""The linear equilibria of a quadratic game in which the principal cannot commit."""
