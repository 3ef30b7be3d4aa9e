"""Who takes part, and under which offer. It reads any solver's figures by type."""
