"""Each metric once, with its interval."""
