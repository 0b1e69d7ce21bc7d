"""The cases: a table, a model, a size and a dev set, with rows that the adviser never sees."""

import itertools
import zlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import ensemble, linear_model, neighbors, neural_network, tree
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.advice.tables import SOURCES, table

FITS = ("underfit", "overfit", "well-fit")
UNSEEN_ROWS = 4000
TRAIN_DEV_ROWS = 300

# A classifier, a regressor, and their settings for each of FITS.
FAMILIES = {
    "tree": (
        tree.DecisionTreeClassifier,
        tree.DecisionTreeRegressor,
        [{"max_depth": 2}, {}, {"max_depth": 7, "min_samples_leaf": 8}],
    ),
    "forest": (
        ensemble.RandomForestClassifier,
        ensemble.RandomForestRegressor,
        [
            {"n_estimators": 25, "max_depth": 2},
            {"n_estimators": 3},
            {"n_estimators": 40, "min_samples_leaf": 2, "max_features": 0.3},
        ],
    ),
    "neighbours": (
        neighbors.KNeighborsClassifier,
        neighbors.KNeighborsRegressor,
        [{"n_neighbors": 100}, {"n_neighbors": 1}, {"n_neighbors": 10}],
    ),
    "linear": (
        linear_model.LogisticRegression,
        linear_model.Ridge,
        [{"C": 1e-3}, {"C": 1e4}, {"C": 0.3}],
    ),
    "boosting": (
        LGBMClassifier,
        LGBMRegressor,
        [
            {"n_estimators": 10, "num_leaves": 3},
            {"n_estimators": 40, "num_leaves": 40, "min_child_samples": 2, "learning_rate": 0.5},
            {"n_estimators": 60, "num_leaves": 10, "min_child_samples": 10},
        ],
    ),
    "network": (
        neural_network.MLPClassifier,
        neural_network.MLPRegressor,
        [
            {"hidden_layer_sizes": (2,), "max_iter": 15, "learning_rate_init": 0.003},
            {"hidden_layer_sizes": (48,), "max_iter": 50, "learning_rate_init": 0.02, "alpha": 0.0},
            {"hidden_layer_sizes": (24,), "max_iter": 40, "learning_rate_init": 0.01, "alpha": 0.3},
        ],
    ),
}


@dataclass(frozen=True)
class Case:
    source: str
    family: str
    fit: str
    rows: int
    shifted: bool
    metric: str

    def __str__(self):
        dev = "shifted" if self.shifted else "matched"
        return f"{self.source}-{self.family}-{self.fit}-{self.rows}-{dev}-{self.metric}"

    @property
    def model(self):
        classifier, regressor, settings = FAMILIES[self.family]
        settings = dict(settings[FITS.index(self.fit)])
        if self.metric == "rmse" and "C" in settings:
            settings = {"alpha": 3 / settings["C"]}
        if self.family == "boosting":
            settings |= {"verbose": -1, "n_jobs": 1}
        model = (regressor if self.metric == "rmse" else classifier)(**settings)
        if "random_state" in model.get_params():
            model.set_params(random_state=0)
        scaled = self.family in ("neighbours", "linear", "network")
        return make_pipeline(StandardScaler(), model) if scaled else model

    @property
    def parts(self):
        """Disjoint frames: train, `more` for 4 times train, dev, `added` target rows, `unseen`."""
        return {name: rows for name, rows in self._dealt.items() if name != "spare"}

    @property
    def spare(self):
        """As many other rows like train as `more` has, where the table has them."""
        return self._dealt["spare"]

    @cached_property
    def _dealt(self):
        spec, frame = SOURCES[self.source], table(self.source)
        frame = frame[np.random.default_rng(zlib.crc32(str(self).encode())).permutation(len(frame))]
        spare = {"spare": 3 * self.rows}
        from_source = {"train": self.rows, "more": 3 * self.rows}
        from_target = {"dev": spec.dev, "added": spec.target_rows, "unseen": UNSEEN_ROWS}
        if not self.shifted:
            return _dealt(frame, from_source | from_target | spare)
        from_source |= {"train_dev": TRAIN_DEV_ROWS} | spare
        sides = frame.filter(~pl.col("target")), frame.filter("target")
        return _dealt(sides[0], from_source) | _dealt(sides[1], from_target)

    @property
    def shown(self):
        """All that the adviser is given."""
        names = [name for name in ("train", "train_dev", "dev") if name in self.parts]
        return pl.concat(self.parts[name].with_columns(split=pl.lit(name)) for name in names)


def _dealt(frame, sizes):
    starts = np.cumsum([0, *sizes.values()])
    return {
        n: frame.drop("target").slice(at, sizes[n]) for n, at in zip(sizes, starts, strict=False)
    }


def cases(sources=SOURCES):
    """Each model meets each table twice: at both sizes, once matched and once shifted."""
    for name in sources:
        spec, offset = SOURCES[name], list(SOURCES).index(name)
        for number, (family, fit) in enumerate(itertools.product(FAMILIES, FITS)):
            for size, rows in enumerate(spec.sizes):
                shifted = (number + size + offset) % 2 == 1
                metric = spec.metrics[number // 2 % len(spec.metrics)]
                yield Case(name, family, fit, rows, shifted, metric)
