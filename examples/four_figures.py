"""Four figures from a notebook: which gap is worth the next month?"""

import errorladder as el

found = el.ladder(
    floor="98%",  # What people score.
    train="97.5%",
    train_dev="96.8%",
    dev="89%",
    metric="accuracy",
    n={"train": 50_000, "train_dev": 2_000, "dev": 1_000},  # Sizes give the intervals.
)
print(found)
