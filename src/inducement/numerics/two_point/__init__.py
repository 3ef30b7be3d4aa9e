"""Equations over rounds, in which a state runs forwards and a value runs backwards."""
