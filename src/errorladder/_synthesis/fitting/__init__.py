"""Choosing transforms and strengths so that train looks like dev. `fit` is the way in."""
