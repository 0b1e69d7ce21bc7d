"""The average of two models."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from errorladder._models.estimators.fitting import fitted_copy


class _Blend(BaseEstimator):
    """Unlike scikit-learn's voting estimators, it hands weights on to Pipelines."""

    def __init__(self, first: Any, second: Any, share: float = 0.5) -> None:
        self.first = first
        self.second = second
        self.share = share

    @property
    def reads_polars(self) -> bool:
        return all(getattr(part, "reads_polars", False) for part in (self.first, self.second))

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        self.fitted_ = [fitted_copy(one, X, y, sample_weight) for one in (self.first, self.second)]
        return self

    def _mixed(self, method: str, X: Any) -> Any:
        first, second = (np.asarray(getattr(part, method)(X), float) for part in self.fitted_)
        return (1 - self.share) * first + self.share * second


class BlendClassifier(ClassifierMixin, _Blend):
    """The mean of two classifiers' probabilities, with `share` of it from the second."""

    @property
    def classes_(self) -> Any:
        return self.fitted_[0].classes_

    def predict_proba(self, X: Any) -> Any:
        return self._mixed("predict_proba", X)

    def predict(self, X: Any) -> Any:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


class BlendRegressor(RegressorMixin, _Blend):
    """The mean of two regressors' predictions, with `share` of it from the second."""

    def predict(self, X: Any) -> Any:
        return self._mixed("predict", X)
