"""The sentences, tables and figures of `solve`."""
