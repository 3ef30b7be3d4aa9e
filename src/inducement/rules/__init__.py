"""How the principal learns, a family of rules to a file."""
