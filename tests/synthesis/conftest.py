import io

import numpy as np
import polars as pl
import pytest

RATE = 8_000


def png(pixels):
    buffer = io.BytesIO()
    pytest.importorskip("PIL.Image").fromarray(pixels).save(buffer, "PNG")
    return buffer.getvalue()


def wav(samples, rate=RATE):
    buffer = io.BytesIO()
    pytest.importorskip("soundfile").write(buffer, samples, rate, format="WAV")
    return buffer.getvalue()


def tone(hertz, seconds=0.2, rate=RATE):
    return (0.2 * np.sin(2 * np.pi * hertz * np.arange(seconds * rate) / rate)).astype(np.float32)


def sets_of(**sizes):
    return pl.Series(np.repeat([*sizes], [*sizes.values()]))


@pytest.fixture
def make():
    """Helpers that write small images and clips."""
    pytest.importorskip("cv2")
    return type(
        "Make", (), {each.__name__: staticmethod(each) for each in (png, wav, tone, sets_of)}
    )


@pytest.fixture
def bars(make):
    """Upright and level bars, which are dim on dev."""
    rng, sets = np.random.default_rng(0), sets_of(train=80, train_dev=30, dev=100, test=10)
    images = []
    for row, name in enumerate(sets):
        image = rng.integers(30, size=(12, 12))
        image[rng.integers(2, 9) + np.arange(2)] += rng.integers(180, 220)
        images.append(
            png(((image.T if row % 2 else image) * (0.4 if name == "dev" else 1)).astype("u1"))
        )
    return pl.DataFrame(
        {"id": np.arange(220) + 500, "image": images, "label": np.arange(220) % 2, "split": sets}
    )


@pytest.fixture
def patchy():
    """`a` and `b` tell the same, `b` less well, and `a` is mostly missing on dev."""
    rng, sets = np.random.default_rng(0), sets_of(train=1_500, train_dev=500, dev=1_000)
    a = rng.normal(size=3_000)
    frame = pl.DataFrame(
        {"a": a, "b": a + rng.normal(0, 0.4, 3_000), "label": a > 0, "split": sets}
    )
    is_lost = (pl.col("split") == "dev") & pl.Series(rng.random(3_000) < 0.7)
    return frame.with_columns(a=pl.when(~is_lost).then("a"))
