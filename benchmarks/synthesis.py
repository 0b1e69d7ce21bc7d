"""How much of a real mismatch synthesis closes: `python -m benchmarks.synthesis [speech|digits]`.

The noise on dev is mixed here, by code of its own, from recordings that synthesis never gets.
"""

import io
import sys
import time
import warnings
import zipfile
from functools import cache

import numpy as np
import polars as pl
import soundfile
from PIL import Image
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import errorladder as el
from benchmarks.common import DATA
from errorladder._synthesis.result import recipe_in_words


def read_clips(name):
    index = pl.read_parquet(DATA / name / "index.parquet")
    with zipfile.ZipFile(next((DATA / name).glob("*.zip"))) as archive:
        return index.with_columns(audio=pl.Series([archive.read(path) for path in index["path"]]))


def samples_of(content):
    return soundfile.read(io.BytesIO(content), dtype="float32")[0]


def with_noise(content, noises, rng):
    speech, noise = samples_of(content), np.zeros(1)
    while not noise.any():
        whole = noises[rng.integers(len(noises))]
        noise = np.resize(np.roll(whole, rng.integers(len(whole))), len(speech))
    mix = speech + noise * speech.std() / noise.std() / 10 ** (rng.uniform(0, 10) / 20)
    buffer = io.BytesIO()
    soundfile.write(buffer, mix / max(1, np.abs(mix).max()), 8_000, format="FLAC")
    return buffer.getvalue()


@cache
def log_spectrum(content):
    """32 bands by 12 stretches of time, in log power about the clip's mean."""
    samples = np.pad(samples_of(content), (0, 256))
    frames = np.lib.stride_tricks.sliding_window_view(samples, 256)[::64] * np.hanning(256)
    power = np.abs(np.fft.rfft(frames)[:, 1:]) ** 2
    bands = np.add.reduceat(power, np.unique(np.geomspace(2, 122, 40).astype(int)), axis=1)
    stretches = np.array([part.mean(axis=0) for part in np.array_split(bands, 12)])
    return np.log(stretches / stretches.mean() + 1e-5).ravel().astype(np.float32)


def spectra(frame):
    return np.array([log_spectrum(content) for content in frame["audio"]])


def pixels(frame):
    return np.array(
        [np.asarray(Image.open(io.BytesIO(it)), np.float32).ravel() / 255 for it in frame["image"]]
    )


def network(features, *steps):
    return make_pipeline(
        FunctionTransformer(features), *steps, MLPClassifier((128,), max_iter=30, random_state=0)
    )


def report(case, table, **options):
    start = time.process_time()
    made = el.synthesize(table, metric="error", **options)
    reference = made.before.value - made.gain.value / made.closed
    check = made.ingredients
    cells = [
        case,
        *(f"{loss:.1%}" for loss in (reference, made.before.value, made.after.value)),
        f"{made.closed:.0%}",
        f"{made.train_auc.value:.2f}, {made.synthetic_auc.value:.2f}",
        check.verdict if check else "",
        f"{time.process_time() - start:.0f}",
        recipe_in_words(made.recipe),
    ]
    print(f"| {' | '.join(cells)} |", flush=True)
    return made


def speech_table(seed):
    rng = np.random.default_rng(seed)
    clips, noise = read_clips("spoken_digits"), read_clips("background_noise")
    held_out = noise["fold"] == 1 + seed % 5
    noises = [samples_of(content) for content in noise.filter(held_out)["audio"]]
    sets = rng.permutation(np.repeat(["train", "train_dev", "dev"], [1_800, 400, 800]))
    audio = [
        with_noise(it, noises, rng) if name == "dev" else it
        for it, name in zip(clips["audio"], sets, strict=True)
    ]
    return pl.DataFrame({"audio": audio, "label": clips["label"], "split": sets}), noise.filter(
        ~held_out
    )


def speech(seed):
    table, noise = speech_table(seed)
    model = network(spectra, StandardScaler())
    recordings = dict(noise.group_by("source_recording", maintain_order=True).agg("audio").rows())
    made = report("speech, all other clips", table, model=model, noise=recordings, seed=seed)
    print(made.ingredients, file=sys.stderr)
    report("speech, one clip", table, model=model, noise=[noise["audio"][0]], seed=seed)


def at_16_pixels(content):
    buffer = io.BytesIO()
    Image.open(io.BytesIO(content)).resize((16, 16), Image.Resampling.BILINEAR).save(buffer, "PNG")
    return buffer.getvalue()


def digits_table(seed):
    every = pl.read_parquet(next((DATA / "digits").glob("*.parquet")))
    mnist, usps = (
        every.filter(source=name).sample(rows, shuffle=True, seed=seed)
        for name, rows in (("mnist", 10_000), ("usps", 2_000))
    )
    rows = pl.concat([mnist, usps])
    sets = np.repeat(["train", "train_dev", "dev"], [8_000, 2_000, 2_000])
    return pl.DataFrame(
        {"image": [*map(at_16_pixels, rows["image"])], "label": rows["label"], "split": sets}
    )


def digits(seed):
    report("MNIST to USPS", digits_table(seed), model=network(pixels), seed=seed)


if __name__ == "__main__":
    warnings.simplefilter("ignore", ConvergenceWarning)
    print("| case | train-dev | dev | after | closed | AUC | sources | CPU s | recipe |")
    print("|---" * 9 + "|")
    for job in sys.argv[1:2] or ["speech", "digits"]:
        for seed in map(int, sys.argv[2:] or [0]):
            {"speech": speech, "digits": digits}[job](seed)
