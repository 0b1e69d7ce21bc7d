"""Images and audio through the public jobs."""

import numpy as np
import polars as pl
import pytest
from scipy.ndimage import gaussian_filter

import errorladder as el
from errorladder._io.media import decode_audio
from tests.neural.conftest import png, wav


@pytest.fixture(scope="module")
def frames():
    """Two frames of each of 60 scenes, alike but for a little noise."""
    rng = np.random.default_rng(0)
    scenes = gaussian_filter(rng.normal(size=(60, 24, 24)), (0, 2, 2)) * 300 + 128
    shots = np.tile(scenes, (2, 1, 1)) + rng.normal(size=(120, 24, 24))
    return pl.DataFrame({"image": [*map(png, shots.clip(0, 255))], "label": ["a", "b"] * 60})


def with_mistakes(frame, wrong):
    """Predictions that are wrong on these rows."""
    other = pl.col("label").shift(1, fill_value=frame["label"][1])
    is_wrong = pl.int_range(pl.len()).is_in(wrong)
    return frame.with_columns(prediction=pl.when(is_wrong).then(other).otherwise("label"))


def test_near_duplicates_share_a_set_by_default(frames, cli, tmp_path):
    def parted(sets):
        return (sets[:60] != sets[60:]).sum()

    frames.write_parquet(tmp_path / "frames.parquet")
    cli("split", tmp_path / "frames.parquet", "--out", tmp_path / "sets.parquet")
    assert not parted(pl.read_parquet(tmp_path / "sets.parquet")["split"])
    assert not parted(el.run(frames, advise=False).predictions["split"])
    for _, held in el.cv(frames, folds=3).split(frames):
        assert not parted(np.isin(np.arange(120), held))
    shuffled = el.split(frames, embeddings=False)
    assert parted(shuffled["split"])
    assert "near_duplicates" in [finding.code for finding in el.audit(shuffled).findings]


def test_images_that_are_not_at_hand_can_still_be_split():
    absent = pl.DataFrame({"image": [f"{n}.jpg" for n in range(200)], "label": [0, 1] * 100})
    assert not any(finding.leak for finding in el.audit(el.split(absent)).findings)


def test_dev_mistakes_are_a_gallery_with_no_weak_slice(pictures, tmp_path):
    sets = pl.Series("split", ["dev"] * 100 + ["test"] * 20)
    found = el.diagnose(with_mistakes(pictures, [3, 40, 110]).with_columns(sets), open_test=True)
    assert not found.slices
    captions = sorted(shown.caption for shown in found.mistakes.exhibits)
    assert captions == ["across, predicted down", "down, predicted across"]
    found.save(tmp_path / "report.html")
    assert (tmp_path / "report.html").read_text().count("<img") == 2
    assert el.diagnose(with_mistakes(pictures, [])).mistakes is None


def test_a_long_clip_is_shown_by_its_start(clips):
    long = wav(np.sin(np.arange(8 * 96_000) / 20) / 2, 96_000)
    table = clips.with_columns(pl.Series("clip", [long, *clips["clip"][1:]]))
    [shown] = el.diagnose(with_mistakes(table, [0])).mistakes.exhibits
    wave, rate = decode_audio(shown.content)
    assert len(wave) == 5 * rate


@pytest.mark.parametrize("network", [False, True])
def test_advise_names_unreadable_files(pictures, network):
    if network:
        pytest.importorskip("torch")
    broken = pictures.with_columns(pl.Series("image", [*pictures["image"][:-1], b"broken"]))
    model = el.Network(width=8, epochs=1) if network else None
    assert "1 of 120 rows are left out" in " ".join(el.advise(model, broken, dry_run=True).notes)
