"""Data mismatch: what differs between train-dev and dev, and what each difference costs."""

from errorladder._diagnosis.mismatch.explain import explain_mismatch
from errorladder._diagnosis.mismatch.result import Cause, Difference, Mismatch

__all__ = ["Cause", "Difference", "Mismatch", "explain_mismatch"]
