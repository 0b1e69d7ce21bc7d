"""Models on the same rows: their ranking, the gate for CI, and where one loses to another."""
