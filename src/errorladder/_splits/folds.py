"""The name under which version 0.1.0 pickled `cv`'s folds, as inside a fitted search."""

from errorladder._splits.making.folds import Folds as Folds
