"""The likelihood of any game that a grid can solve, with the type integrated out over nodes."""
