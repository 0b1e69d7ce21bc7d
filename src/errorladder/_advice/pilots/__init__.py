"""Each remedy, tried in small."""
