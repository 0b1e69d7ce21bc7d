"""Auditing sets. `audit` is the way in, `checks` sets the order, and the rest find faults."""
