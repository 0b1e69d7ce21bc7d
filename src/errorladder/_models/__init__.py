"""Learners, their knobs, encoders and first models."""
