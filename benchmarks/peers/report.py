"""A whole report on a reference set and a current set, saved as a page."""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks.common import peer_columns

PEER = ["evidently==0.7.23", "pandas<3"]
GOALS = {"whole report, 2 x 100k rows": 5, "whole report, 2 x 1M rows": 15}
PAGE = Path(tempfile.gettempdir()) / "errorladder-peer-report.html"


def frame_for(case):
    import pandas as pd

    return pd.DataFrame(peer_columns(2_000_000 if "1M" in case else 200_000), copy=False)


def ours(case):
    import errorladder as el

    frame = frame_for(case)
    frame["split"] = np.repeat(np.array(["train", "dev"], dtype=object), len(frame) // 2)
    return lambda: el.diagnose(frame).save(PAGE)


def peer(case):
    from evidently import BinaryClassification, DataDefinition, Dataset, Report
    from evidently.presets import ClassificationPreset, DataDriftPreset

    frame = frame_for(case).drop(columns="p_0")
    definition = DataDefinition(
        numerical_columns=[name for name in frame if name.startswith("x")],
        categorical_columns=[name for name in frame if name.startswith("c")],
        classification=[
            BinaryClassification(
                target="label", prediction_labels="prediction", prediction_probas="p_1"
            )
        ],
    )
    halves = frame[len(frame) // 2 :], frame[: len(frame) // 2]

    def report():
        sets = (Dataset.from_pandas(half, data_definition=definition) for half in halves)
        Report([DataDriftPreset(), ClassificationPreset()]).run(*sets).save_html(str(PAGE))

    return report
