"""A CI gate, with a comment for the pull request and a page for a manager.

The change is more accurate, but too slow, so the script exits with status 1. As a command:

    errorladder check change.parquet --baseline main.parquet --out comment.md --summary summary.html
"""

import sys
from pathlib import Path

import numpy as np
import polars as pl

import errorladder as el

rng = np.random.default_rng(0)
urgent = rng.random(4000) < 0.3
tickets = pl.DataFrame(
    {
        "id": [f"ticket-{number}" for number in range(4000)],
        "plan": rng.choice(["free", "enterprise"], 4000, p=[0.8, 0.2]),
        "label": np.where(urgent, "urgent", "routine"),
    }
)


def write_predictions(path, error, latency_ms):
    flagged = urgent ^ (rng.random(4000) < error)
    tickets.with_columns(
        prediction=np.where(flagged, "urgent", "routine"),
        latency_ms=rng.gamma(10, latency_ms / 10, 4000),
    ).write_parquet(path)


write_predictions("main.parquet", error=0.09, latency_ms=50)
write_predictions("change.parquet", error=0.06, latency_ms=80)
Path("errorladder.toml").write_text("""
metric = "accuracy"
limits = ["p95(latency_ms) <= 100", "recall(urgent) >= 85% where plan = 'enterprise'"]
""")

gate = el.check("change.parquet", baseline="main.parquet", goal="errorladder.toml")
print(gate)
gate.save("comment.md")
gate.summary().save("summary.html")  # Totals only, so it can leave the team.

if __name__ == "__main__":
    sys.exit(gate.exit_code)
