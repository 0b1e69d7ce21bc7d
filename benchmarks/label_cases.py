"""Planted label noise, with the out-of-sample probabilities of real models."""

import numpy as np
import polars as pl

from benchmarks.common import DATA

PUBLISHED = ("cifar10", "mnist", "20news", "imdb")
NOISE = [(kind, rate) for kind in ("uniform", "paired") for rate in (0.02, 0.1, 0.25)]


def published(name):
    """Labels as codes, and probabilities from a model that never saw planted noise."""
    frame = pl.read_parquet(DATA / "label_errors" / f"{name}.parquet")
    classes = [column[2:] for column in frame.columns if column.startswith("p_")]
    labels = frame["given_label"].cast(pl.String).replace_strict(classes, range(len(classes)))
    probabilities = frame.select(f"p_{name}" for name in classes).to_numpy(order="c")
    return labels.to_numpy(), probabilities / probabilities.sum(axis=1, keepdims=True)


def planted(labels, kind, rate, rng):
    """Uniform noise goes to any other class. Paired noise goes from odd classes to a neighbour."""
    classes = labels.max() + 1
    if kind == "uniform":
        wrong = (labels + rng.integers(1, classes, len(labels))) % classes
    else:
        wrong = labels - labels % 2
    return np.where(rng.random(len(labels)) < rate, wrong, labels)


def learnable():
    """Inputs and labels, for a model that is cross-fitted on the noisy labels."""
    from sklearn.datasets import load_breast_cancer, load_digits
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.preprocessing import scale

    for name, loader in (("digits", load_digits), ("breast_cancer", load_breast_cancer)):
        inputs, labels = loader(return_X_y=True)
        yield name, scale(inputs) / 4, labels
    for name in ("sentiment_sentences", "sms_spam"):
        frame = pl.read_parquet(next((DATA / name).glob("*.parquet")))
        labels = np.unique(frame["label"], return_inverse=True)[1]
        yield name, 2 * TfidfVectorizer(min_df=2).fit_transform(frame["text"]), labels


def cases(seed):
    """Yield the data's name, the noise, the noisy labels, which are wrong, and probabilities."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import StratifiedKFold, cross_val_predict

    rng = np.random.default_rng(seed)
    for name in PUBLISHED:
        labels, probabilities = published(name)
        for kind, rate in NOISE:
            noisy = planted(labels, kind, rate, rng)
            yield name, f"{kind} {rate:.0%}", noisy, noisy != labels, probabilities
    folds = StratifiedKFold(5, shuffle=True, random_state=seed)
    for name, inputs, labels in learnable():
        for kind, rate in NOISE:
            noisy = planted(labels, kind, rate, rng)
            model = LogisticRegression(max_iter=300)
            probabilities = cross_val_predict(
                model, inputs, noisy, cv=folds, method="predict_proba"
            )
            yield name, f"{kind} {rate:.0%}", noisy, noisy != labels, probabilities
