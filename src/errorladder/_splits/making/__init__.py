"""Making sets. `split` is the way in, and `folds` the way in for cross-validation."""
