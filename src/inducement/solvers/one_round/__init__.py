"""One round of a quadratic game against a myopic agent: the team optimum and the best contracts."""
