"""Best responses, and what a rule and a strategy cost, behind one interface."""
