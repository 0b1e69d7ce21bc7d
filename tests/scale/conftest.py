import math

import numpy as np
import polars as pl
import pytest

from errorladder._diagnosis.comparing import pairing
from errorladder._io.stream import files, stream


@pytest.fixture
def streaming(monkeypatch):
    """Stream any Parquet, in pieces and chunks of a few hundred rows."""
    monkeypatch.setattr(stream, "STREAM_ABOVE", 0)
    monkeypatch.setattr(stream, "TYPICAL_ROWS", 1_500)
    monkeypatch.setattr(files, "PIECE_ROWS", 2_000)
    monkeypatch.setattr(files, "CHUNK_ROWS", 1_000)
    monkeypatch.setattr(pairing, "BUCKET_ROWS", 700)


@pytest.fixture
def written(tmp_path):
    def write(frame, name="rows.parquet", group=500):
        frame.write_parquet(tmp_path / name, row_group_size=group)
        return tmp_path / name

    return write


@pytest.fixture
def scored():
    """Predictions of a rare class, which are poor in Lima."""

    def make(rows=6_000, seed=0, noise=0.04):
        rng, own = np.random.default_rng(0), np.random.default_rng([seed, 1])
        city = rng.choice(["Oslo", "Lima", "Pune", "Kyiv", "Cork"], rows)
        label = rng.random(rows) < 0.15
        said = label ^ (own.random(rows) < np.where(city == "Lima", 6 * noise, noise))
        return pl.DataFrame(
            {
                "id": np.arange(rows),
                "split": rng.choice(
                    ["train", "train_dev", "dev", "test"], rows, p=[0.3, 0.1, 0.5, 0.1]
                ),
                "city": city,
                "age": rng.normal(50, 10, rows),
                "user": rng.integers(300, size=rows).astype(str),
                "worth": rng.exponential(size=rows),
                "label": np.where(label, "fraud", "fine"),
                "prediction": np.where(said, "fraud", "fine"),
                "p_fraud": (said + own.random(rows)) / 2,
            }
        )

    return make


@pytest.fixture
def assert_same():
    """Two results agree in every figure and word, but for the note that one was streamed."""

    def plain(value):
        if isinstance(value, dict):
            return {key: plain(each) for key, each in value.items() if key != "examples"}
        if isinstance(value, list):
            return [plain(each) for each in value if not str(each).startswith("Streamed ")]
        if isinstance(value, float) and math.isfinite(value):
            return pytest.approx(value, rel=1e-7, abs=1e-10)
        return value

    def unwrapped(value):
        if isinstance(value, dict):
            return {key: unwrapped(each) for key, each in value.items()}
        if isinstance(value, list):
            return [*map(unwrapped, value)]
        return getattr(value, "expected", value)

    def check(streamed, whole):
        assert "Streamed " in str(streamed.to_dict())
        assert unwrapped(plain(streamed.to_dict())) == plain(whole.to_dict())

    return check
