"""The floor: the lowest loss that anyone could reach, as given or as people's answers show it."""

from errorladder._diagnosis.floor.given import Floor, as_floor

__all__ = ["Floor", "as_floor"]
