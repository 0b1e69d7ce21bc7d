"""The ladder: the loss on each set, the gaps between them, and what the method says to do."""

from errorladder._diagnosis.ladder.result import Ladder, build_ladder

__all__ = ["Ladder", "build_ladder"]
