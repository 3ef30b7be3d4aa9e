"""How the agent plays."""
