"""Label suspects from labels and out-of-sample probabilities, a tenth of the labels wrong."""

import numpy as np

PEER = ["cleanlab==2.9.0"]
SHAPES = {
    "label suspects, 1M x 10": (1_000_000, 10),
    "label suspects, 50k x 1,000": (50_000, 1000),
}
GOALS = dict.fromkeys(SHAPES, 3)


def noisy(rows, classes):
    rng = np.random.default_rng(0)
    truth = rng.integers(classes, size=rows)
    probabilities = rng.standard_normal((rows, classes))
    probabilities[np.arange(rows), truth] += 1.5 + np.log(classes) / 2
    probabilities *= 2
    np.exp(probabilities, out=probabilities)
    probabilities /= probabilities.sum(axis=1, keepdims=True)
    return np.where(rng.random(rows) < 0.1, rng.integers(classes, size=rows), truth), probabilities


def ours(case):
    import errorladder as el

    labels, probabilities = noisy(*SHAPES[case])
    return lambda: el.suspects(labels, probabilities=probabilities)


def peer(case):
    from cleanlab.filter import find_label_issues

    labels, probabilities = noisy(*SHAPES[case])
    return lambda: find_label_issues(labels, probabilities)
