"""The ladder, the floor, slices, labels and mismatch."""
