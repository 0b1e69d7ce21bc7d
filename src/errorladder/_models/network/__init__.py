"""PyTorch networks as estimators. `estimator` and `transferred` import without PyTorch."""
