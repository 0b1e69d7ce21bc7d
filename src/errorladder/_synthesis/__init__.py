"""Transforms, fitting them to dev, and the narrow-ingredient check."""
