"""Estimators as users bring them: what is inside one, what it is given, how it is fitted."""
