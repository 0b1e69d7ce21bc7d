"""How often the audit catches a planted fault, and how often it faults a healthy split.

`python -m benchmarks.audit [RUNS [FIRST_SEED]]`
"""

import sys
import zipfile
from collections import Counter

import numpy as np
import polars as pl
from sklearn import datasets

import errorladder as el
from benchmarks import audit_tables as tables
from benchmarks.common import DATA
from errorladder._io import load, read_frame
from errorladder._models.embed import embeddings

ADULT = "age work fnlwgt school years marital job family race sex gain loss hours country label"


def real_tables():
    """Public tables with their options. Their rows are shuffled, since some drift in file order."""
    for name in ("iris", "wine", "digits", "breast_cancer", "diabetes"):
        bunch = getattr(datasets, f"load_{name}")()
        yield name, pl.DataFrame(bunch.data).with_columns(label=bunch.target), {}
    adult = read_frame(DATA / "adult" / "adult.data.gz", ADULT.split())
    yield "adult", adult, {}
    yield "adult without fnlwgt", adult.drop("fnlwgt"), {}
    yield "bank_marketing", bank(), {"label": "y"}
    wine = read_frame(DATA / "wine_quality" / "winequality-white.csv")
    yield "wine_quality", wine, {"label": "quality", "task": "regression"}
    yield "sms_spam", sms(), {}
    sentences = pl.read_parquet(DATA / "sentiment_sentences" / "*.parquet")
    yield "sentiment_sentences", sentences, {"target": "source = 'yelp'"}
    speech = pl.read_parquet(DATA / "asr_outputs" / "librispeech_test_clean.parquet")
    speech = speech.select("id", "reference", "speaker", "chapter")
    yield "librispeech", speech, {"label": "reference", "group": "speaker"}


def bank():
    return read_frame(DATA / "bank_marketing" / "bank-additional-full.csv.gz")


def sms():
    return pl.read_parquet(DATA / "sms_spam" / "*.parquet")


def real_split(frame, options):
    def make(rng):
        made = tables.own_split(tables.shuffled(frame, rng), rng, **options)
        return made, {name: value for name, value in options.items() if name != "target"}

    return make


def codes_found(make, seeds):
    for seed in seeds:
        frame, options = make(np.random.default_rng([seed, *make.__name__.encode()]))
        yield [finding.code for finding in el.audit(frame, seed=seed, **options).findings]


def planted(seeds):
    print("| planted fault | code | caught |\n|---|---|---|")
    for make, code in tables.PLANTED.items():
        caught = np.mean([code in codes for codes in codes_found(make, seeds)])
        print(f"| {make.__name__.replace('_', ' ')} | `{code}` | {caught:.1%} |", flush=True)


def healthy(seeds):
    print("\n| healthy tables | reports | with a finding | codes |\n|---|---|---|---|")
    kinds = [(make.__name__.replace("_", " "), make, seeds) for make in tables.HEALTHY]
    few = seeds[: max(1, len(seeds) // 4)]
    kinds += [(name, real_split(frame, options), few) for name, frame, options in real_tables()]
    faulted = []
    for name, make, used in kinds:
        reports = list(codes_found(make, used))
        faulted += map(bool, reports)
        codes = Counter(code for report in reports for code in report)
        seen = ", ".join(f"`{code}` {count}" for code, count in codes.most_common())
        share = np.mean(faulted[-len(reports) :])
        print(f"| {name} | {len(reports)} | {share:.1%} | {seen} |", flush=True)
    print(f"| all | {len(faulted):,} | {np.mean(faulted):.1%} | |")


def real_faults():
    print()
    bikes = read_frame(DATA / "bike_sharing" / "hour.csv.gz")
    cases = [("sms_spam", sms(), "label"), ("bank_marketing", bank(), "y"), ("bikes", bikes, "cnt")]
    for name, frame, label in cases:
        frame = tables.at_random(frame, np.random.default_rng(0))
        for finding in el.audit(frame, label=label).findings:
            print(f"{name}, {finding.code}: {finding.message}")


def neighbouring_frames():
    """The nearest neighbour's error on webcam photos, on quick features, over ten splits."""
    folder = DATA / "office_photos"
    photos = pl.read_parquet(folder / "index.parquet").filter(source="webcam")
    with zipfile.ZipFile(next(folder.glob("*.zip"))) as archive:
        images = pl.Series([*map(archive.read, photos["path"])])
    frame = photos.select("label", image=images)
    vectors, labels = embeddings(load(frame)), frame["label"].to_numpy()
    for name, given in (("shuffled", False), ("with embeddings", vectors)):
        errors = []
        for seed in range(10):
            train = (el.split(frame, embeddings=given, seed=seed)["split"] == "train").to_numpy()
            nearest = (vectors[~train] @ vectors[train].T).argmax(axis=1)
            errors.append(np.mean(labels[train][nearest] != labels[~train]))
        print(f"office_photos, {name}: nearest-neighbour error {np.mean(errors):.1%}")
    print(el.audit(el.split(frame, embeddings=False), embeddings=vectors).findings[0].message)


def main(runs=100, first=2_000):
    seeds = range(first, first + runs)
    planted(seeds)
    healthy(seeds)
    real_faults()
    neighbouring_frames()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
