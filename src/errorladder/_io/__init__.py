"""Files and frames in, one validated table out; and tables back to files and frames."""

from errorladder._io.frames import add_columns, like_input
from errorladder._io.loading import load
from errorladder._io.sets import require_dev, require_labels
from errorladder._io.sources import read_frame
from errorladder._io.writing import write_frame

__all__ = [
    "add_columns",
    "like_input",
    "load",
    "read_frame",
    "require_dev",
    "require_labels",
    "write_frame",
]
