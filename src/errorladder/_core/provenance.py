"""The columns that say how a synthetic row was made. They are never inputs."""

ORIGINAL = "synthetic_original"
INGREDIENTS = "synthetic_ingredients"
SOURCE = "synthetic_source"
SEED = "synthetic_seed"
PROVENANCE = (ORIGINAL, INGREDIENTS, SOURCE, SEED)
