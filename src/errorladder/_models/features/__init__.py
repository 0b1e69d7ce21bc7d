"""Turning a table's columns into numbers that a model can read."""
