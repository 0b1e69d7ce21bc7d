"""Weak slices of dev: parts of the data where the loss is at least twice that of the rest."""
