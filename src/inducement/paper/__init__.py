"""The paper's results, recomputed by the general solver and compared with its formulas."""
