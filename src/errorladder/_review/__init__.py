"""The local page for tagging mistakes and checking labels."""
