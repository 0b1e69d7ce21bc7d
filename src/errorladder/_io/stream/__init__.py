"""Parquet that is larger than memory, read a chunk at a time."""
