"""Speed-ups that lean on the insides of XLA and JAX. `switch` turns them all on or off."""
