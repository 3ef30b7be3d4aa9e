"""Many runs of the round, on shared random draws."""
