"""Wrong labels: ranking the suspects, and estimating from a checked sample what they cost."""
