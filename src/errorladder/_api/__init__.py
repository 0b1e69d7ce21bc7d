"""The public functions: load, call, record. Their docstrings are the reference."""
