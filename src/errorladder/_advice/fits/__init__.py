"""Fitting a model many times: what to fit, in what time, and what is kept."""
