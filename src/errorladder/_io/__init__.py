"""Formats in and out: files and frames become one validated table."""
