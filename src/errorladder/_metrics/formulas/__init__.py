"""The arithmetic of each family of metrics."""
