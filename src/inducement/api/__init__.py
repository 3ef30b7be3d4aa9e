"""The Python twin of each command: it checks arguments, computes, and gives a result to show."""
