"""The scenario schema, formulas and errors. Imports no JAX, so bad input fails at once."""
