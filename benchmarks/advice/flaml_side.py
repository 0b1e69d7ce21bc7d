"""FLAML on one table, in its own environment: FILE METRIC SECONDS. It prints JSON."""

import json
import sys
import time
import warnings

import pandas as pd
from flaml import AutoML

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    time.time = time.process_time  # Its budget then counts CPU time, as ours does.
    rows, metric, seconds = pd.read_parquet(sys.argv[1]), sys.argv[2], float(sys.argv[3])
    train, dev, test = (
        rows[rows.split == name].drop(columns="split") for name in ("train", "dev", "test")
    )
    search, start = AutoML(), time.process_time()
    search.fit(
        train.drop(columns="label"),
        train.label,
        X_val=dev.drop(columns="label"),
        y_val=dev.label,
        task="regression" if metric == "rmse" else "classification",
        metric="rmse" if metric == "rmse" else "accuracy",
        time_budget=seconds,
        n_jobs=1,
        seed=0,
        verbose=0,
    )
    took = time.process_time() - start
    predicted = search.predict(test.drop(columns="label")).tolist()
    print("\n" + json.dumps([took, search.time_to_find_best_model, predicted]))
