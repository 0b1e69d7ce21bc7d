"""The three choices on real data: `python -m benchmarks.choices [transfer|multitask|pipeline]`."""

import sys
import time

import numpy as np
import polars as pl
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import LogisticRegression

import errorladder as el
from benchmarks.common import DATA
from errorladder._io.media import decode_image
from errorladder._models.samples import resized

DIGIT, CANVAS = 14, 24


def digits(source):
    frame = pl.read_parquet(DATA / "digits" / "digits.parquet").filter(source=source)
    return frame.select("image", "label").sample(fraction=1, shuffle=True, seed=0)


def transfer():
    """A network trained on MNIST, carried over to USPS; and a hub model on review sentences."""
    mnist, usps = digits("mnist").head(8_000), digits("usps").head(4_560)
    network = el.Network(epochs=5).fit(mnist.select("image"), mnist["label"])
    sets = pl.Series("split", ["train"] * 2_560 + ["dev"] * 2_000)
    yield "transfer", el.transfer(usps.with_columns(sets), pretrained={"MNIST network": network})

    reviews = pl.read_parquet(DATA / "sentiment_sentences" / "sentences.parquet")
    reviews = reviews.select("text", "label").sample(1_640, shuffle=True, seed=0)
    sets = pl.Series("split", ["train"] * 640 + ["dev"] * 1_000)
    model = "sentence-transformers/all-MiniLM-L6-v2"
    yield "transfer-text", el.transfer(reviews.with_columns(sets), pretrained=model)


def multitask():
    """30% of the labels hidden, in train and dev alike."""
    for name in ("emotions", "yeast"):
        frame = pl.read_parquet(DATA / "multilabel" / f"{name}.parquet").drop("split", strict=False)
        labels = [column for column in frame.columns if frame[column].n_unique() == 2]
        rng = np.random.default_rng(0)
        hidden = [
            pl.when(pl.Series(rng.random(frame.height) >= 0.3)).then(pl.col(label))
            for label in labels
        ]
        yield f"multitask-{name}", el.multitask(frame.with_columns(hidden), label=labels)


def canvases(rows):
    """MNIST digits at 14 px, each somewhere on a 24 px canvas, with where it lies."""
    frame, rng = digits("mnist").head(rows), np.random.default_rng(0)
    corners = rng.integers(CANVAS - DIGIT + 1, size=(rows, 2))
    pixels = np.zeros((rows, CANVAS, CANVAS), np.float32)
    for canvas, image, (top, left) in zip(pixels, frame["image"], corners, strict=True):
        canvas[top : top + DIGIT, left : left + DIGIT] = resized(decode_image(image), DIGIT)[..., 0]
    columns = {"top": corners[:, 0], "left": corners[:, 1], "label": frame["label"]}
    return pl.DataFrame({"canvas": pixels.reshape(rows, -1) / 255, **columns})


def pixels_of(frame):
    return frame["canvas"].to_numpy().reshape(-1, CANVAS, CANVAS)


def crops(frame):
    corners = frame.select("top", "left").to_numpy().round().clip(0, CANVAS - DIGIT).astype(int)
    pairs = zip(pixels_of(frame), corners, strict=True)
    return np.array([canvas[t : t + DIGIT, s : s + DIGIT].ravel() for canvas, (t, s) in pairs])


def ink_profiles(frame):
    """Where the ink's centre of mass lies, down and across."""
    pixels, places = pixels_of(frame), np.arange(CANVAS)
    return np.column_stack([pixels.sum(axis) @ places / pixels.sum((1, 2)) for axis in (2, 1)])


class Fed:
    """An estimator behind a function of the frame."""

    def __init__(self, feed, estimator):
        self.feed, self.estimator = feed, estimator

    def fit(self, frame, truth):
        self.estimator.fit(self.feed(frame), truth)
        return self

    def predict(self, frame):
        return self.estimator.predict(self.feed(frame))


def stages(weak=None):
    """Find the digit, then read it. The weak finder sees the ink's centre in steps of 6 pixels,
    and the weak reader sees the top third of the digit."""
    see = (lambda frame: ink_profiles(frame) // 6) if weak == "find" else ink_profiles
    look = (lambda frame: crops(frame)[:, : 5 * DIGIT]) if weak == "read" else crops
    finder = ExtraTreesRegressor(20, min_samples_leaf=3, random_state=0)
    return [
        el.Stage(["top", "left"], Fed(see, finder), name="find"),
        el.Stage(
            "label", Fed(look, LogisticRegression(max_iter=200)), ["canvas", "top", "left"], "read"
        ),
    ]


def pipeline():
    frame = canvases(17_000)
    sets = pl.Series("split", ["dev"] * 2_000 + ["train"] * 15_000)
    frame = frame.with_columns(sets)
    for weak in ("find", "read"):
        found = el.pipeline(frame.head(5_000), stages=stages(weak), end_to_end=False)
        yield f"pipeline-weak-{weak}", found

    # The stages have 2,200 rows of their own. End-to-end rows do not say where the digit is.
    own, pairs = frame[2_000:4_200], pl.concat([frame[:2_000], frame[4_200:]])
    pairs = pairs.with_columns(pl.when(pl.col("split") == "dev").then(pl.col("top", "left")))
    find, read = stages()
    steps = [el.Stage(s.output, s.model, s.inputs, s.name, data=own) for s in (find, read)]
    network = el.Network(
        depth=3, epochs=12, read=lambda row: np.float32(row["canvas"]).reshape(1, CANVAS, CANVAS)
    )
    yield "pipeline-growing", el.pipeline(pairs, stages=steps, end_to_end=network)


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (transfer, multitask, pipeline)}
    for job in sys.argv[1:] or jobs:
        start = time.process_time()
        for name, result in jobs[job]():
            print(f"== {name}: {time.process_time() - start:.0f} s of CPU", result, sep="\n")
            for part in ("fits", "tasks", "curve"):
                print(*(f"{each}\n" for each in getattr(result, part, ())), sep="", end="")
            start = time.process_time()
