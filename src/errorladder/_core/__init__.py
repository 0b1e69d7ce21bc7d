"""The types and small statistics that every layer shares."""
