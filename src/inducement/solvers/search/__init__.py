"""Simulation for any pairing, and a search for the best response to any rule."""
