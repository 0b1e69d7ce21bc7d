"""Healthy tables of many shapes, and faults to plant in them."""

import numpy as np
import polars as pl

import errorladder as el

SETS = ["train", "dev", "test"]
VOCABULARY = 20_000


def rows_of(rng, rows, task="binary", groups=None, rate=0.3):
    """Mixed inputs with a noisy label. A group shifts its rows' inputs and label."""
    shared = np.zeros((rows, 4))
    if groups is not None:
        shared = rng.normal(size=(groups.max() + 1, 4))[groups] * rng.uniform(0.7, 1.5)
    x = rng.normal(size=(rows, 3)) + shared[:, :3]
    kind = rng.choice(6, rows, p=[0.5, 0.25, 0.15, 0.07, 0.025, 0.005])
    signal = x[:, 0] - 0.7 * x[:, 1] + (kind == 1) + 1.5 * shared[:, 3] + rng.logistic(size=rows)
    label = {
        "binary": (signal > np.quantile(signal, 1 - rate)).astype(int),
        "multiclass": np.array(list("abcd"))[
            np.searchsorted(np.quantile(signal, [0.5, 0.8, 0.95]), signal)
        ],
        "regression": np.exp(signal / 3),
    }[task]
    return pl.DataFrame(
        {
            "x0": x[:, 0],
            "x1": x[:, 1].round(2),
            "x2": pl.Series(np.where(rng.random(rows) < 0.1, np.nan, x[:, 2]), nan_to_null=True),
            "age": (45 + 10 * x[:, 0]).astype(int),
            "spend": np.where(rng.random(rows) < 0.8, 0, rng.lognormal(size=rows)),
            "kind": np.char.add("k", kind.astype(str)),
            "city": np.char.add("c", (rng.zipf(1.3, rows) % 80).astype(str)),
            **{f"z{i}": rng.normal(size=rows) for i in range(rng.choice([0, 3, 25]))},
            "label": label,
        }
    )


def any_rows(rng, sizes=(2_000, 5_000, 20_000), groups=None):
    rows = rng.choice(sizes) if groups is None else len(groups)
    task = rng.choice(["binary", "multiclass", "regression"])
    return rows_of(rng, rows, task, groups, rate=rng.choice([0.5, 0.3, 0.1]))


def coarse_rows(rng, rows):
    """Few correlated categories, so that many rows coincide by chance."""
    base = rng.normal(size=(rows, 1))
    codes = ((base + rng.normal(size=(rows, rng.integers(3, 9)))) * rng.uniform(0.7, 2)).round()
    label = (base[:, 0] + rng.logistic(size=rows) > 0).astype(int)
    return pl.DataFrame(codes.astype(int)).with_columns(label=label)


def text_rows(rng, rows):
    """Texts of Zipf-distributed words, a third of them after a stock opening."""
    odds = 1 / np.arange(1, VOCABULARY + 1)
    words = np.array([f"w{word:x}" for word in rng.permutation(VOCABULARY)])
    drawn = words[rng.choice(VOCABULARY, (rows, 30), p=odds / odds.sum())].tolist()
    lengths, opening = rng.integers(10, 30, rows), "thank you for getting in touch with us today "
    texts = [opening * (i % 3 == 0) + " ".join(drawn[i][: lengths[i]]) for i in range(rows)]
    return pl.DataFrame({"text": texts, "label": rng.integers(2, size=rows)})


def group_codes(rng, rows=4_000):
    """Groups of uneven size."""
    odds = rng.lognormal(sigma=0.7, size=rng.choice([40, 200, 1_000]))
    return rng.choice(len(odds), rows, p=odds / odds.sum())


def shuffled(frame, rng):
    return frame[rng.permutation(frame.height)]


def at_random(frame, rng, by=None, sets=SETS, shares=(0.6, 0.2, 0.2)):
    """The split that a user would make without this library."""
    by = np.arange(frame.height) if by is None else by
    return frame.with_columns(split=rng.choice(sets, by.max() + 1, p=shares)[by])


def own_split(frame, rng, **options):
    return el.split(frame, seed=int(rng.integers(2**31)), **options)


# Each of these returns a table and the options to audit it with.


def plain(rng):
    return at_random(any_rows(rng, (600, 2_000, 10_000, 60_000)), rng), {}


def small(rng):
    return own_split(rows_of(rng, rng.integers(200, 600)), rng), {}


def rare(rng):
    return own_split(rows_of(rng, 10_000, rate=0.01), rng), {}


def grouped(rng):
    groups = group_codes(rng)
    frame = any_rows(rng, groups=groups).with_columns(patient=groups).sort("patient")
    return own_split(frame, rng, group="patient"), {"group": "patient"}


def grouped_unnamed(rng):
    return grouped(rng)[0], {}


def targeted(rng):
    web, phone = rows_of(rng, 6_000), rows_of(rng, 1_500, rate=0.5)
    phone = phone.with_columns(pl.col("x0") + 1, source=pl.lit("phone"))
    frame = pl.concat([web.with_columns(source=pl.lit("web")), phone], how="diagonal")
    return own_split(frame, rng, target="source = 'phone'"), {}


def timed(rng):
    frame = any_rows(rng)
    frame = frame.with_columns(day=np.sort(rng.integers(300, size=frame.height)))
    return own_split(frame, rng, time="day", embargo=3), {"time": "day"}


def coarse(rng):
    return at_random(coarse_rows(rng, rng.choice([1_000, 5_000, 20_000])), rng), {}


def texts(rng):
    return at_random(text_rows(rng, 2_000), rng), {}


def sorted_by_label(rng):
    return at_random(any_rows(rng).sort("label"), rng), {}


def partly_labelled(rng):
    frame = at_random(any_rows(rng), rng)
    is_blank = (frame["split"] == rng.choice(SETS)) & pl.Series(rng.random(frame.height) < 0.5)
    return frame.with_columns(label=pl.when(~is_blank).then("label")), {}


def with_synthetic_rows(rng):
    real = own_split(any_rows(rng, (2_000, 5_000)), rng, add_train_dev=True)
    made = el.synthesize(real, transforms={"x0": "number_noise=1"}, copies=1, measure=False)
    return pl.concat([real, made.frame()], how="diagonal_relaxed"), {}


HEALTHY = [
    plain,
    small,
    rare,
    grouped,
    grouped_unnamed,
    targeted,
    timed,
    coarse,
    texts,
    sorted_by_label,
    partly_labelled,
    with_synthetic_rows,
]


def with_copies(frame, rng, share, change=lambda copies: copies):
    """The table with some train rows copied into dev."""
    count = round(share * (frame["split"] == "dev").sum())
    copies = shuffled(frame.filter(split="train"), rng).head(count)
    return pl.concat([frame, change(copies).with_columns(split=pl.lit("dev"))])


def copied_rows(rng):
    return with_copies(at_random(any_rows(rng), rng), rng, 0.02), {}


def oversampled(rng):
    frame = rows_of(rng, 3_000, rate=0.1)
    return at_random(pl.concat([frame, frame.filter(label=1)]), rng), {}


def copied_coarse_rows(rng):
    frame = at_random(rows_of(rng, 10_000).select("age", "kind", "city", "x1", "label"), rng)
    return with_copies(frame, rng, 0.1), {}


def edited_texts(rng):
    def edited(text):
        words = text.split()
        words[rng.integers(len(words))] += "x"
        return rng.choice(["", "RT "]) + " ".join(words).capitalize() + rng.choice(["!", " thanks"])

    def change(copies):
        return copies.with_columns(text=pl.Series([*map(edited, copies["text"])]))

    return with_copies(at_random(text_rows(rng, 2_000), rng), rng, 0.04, change), {}


def close_embeddings(rng):
    frame = at_random(rows_of(rng, 2_000), rng)
    vectors = rng.normal(size=(2_000, 64))
    dev, train = (np.flatnonzero(frame["split"] == name)[:15] for name in ("dev", "train"))
    vectors[dev] = vectors[train] + 0.1 * rng.normal(size=(15, 64))
    return frame, {"embeddings": vectors}


def split_after_synthesis(rng):
    return at_random(with_synthetic_rows(rng)[0], rng), {}


def groups_across_sets(rng):
    return unnamed_patients(rng)[0], {"group": "patient"}


def unnamed_patients(rng):
    groups = group_codes(rng)
    return at_random(any_rows(rng, groups=groups).with_columns(patient=groups), rng), {}


def groups_with_a_plain_name(rng):
    return unnamed_patients(rng)[0].rename({"patient": "v7"}), {}


def shuffled_time(rng):
    frame = any_rows(rng)
    frame = frame.with_columns(day=rng.integers(300, size=frame.height))
    return at_random(frame, rng), {"time": "day"}


def label_in_a_number(rng):
    frame = any_rows(rng)
    label = frame["label"].rank("dense").to_numpy()
    noisy = label + 0.02 * label.std() * rng.normal(size=frame.height)
    return at_random(frame.with_columns(after=noisy), rng), {}


def label_in_a_null(rng):
    frame = rows_of(rng, 5_000)
    is_known = (frame["label"].to_numpy() == 1) ^ (rng.random(5_000) < 0.005)
    return at_random(frame.with_columns(after=np.where(is_known, frame["x0"], np.nan)), rng), {}


def label_is_a_sum(rng):
    frame = rows_of(rng, 2_000, "regression").with_columns(part=rng.lognormal(size=2_000))
    return at_random(frame.with_columns(rest=pl.col("label") - pl.col("part")), rng), {}


def drifting_labels(rng):
    frame = rows_of(rng, rows := rng.choice([3_000, 20_000]))
    label = rng.random(rows) < np.linspace(0.1, 0.45, rows)
    return at_random(frame.with_columns(label=label), rng), {}


def shifted(frame, rng, *sets):
    """One column changed in these sets: half a deviation, another unit, or nulls."""
    name, changed = [
        ("x0", pl.col("x0") + 0.5),
        ("x1", pl.col("x1") * 2.54),
        ("age", pl.when(pl.col("x1") < 0.8).then("age")),
    ][rng.integers(3)]
    return frame.with_columns(
        pl.when(pl.col("split").is_in(sets)).then(changed).otherwise(name).alias(name)
    )


def shifted_test(rng):
    return shifted(at_random(any_rows(rng, (3_000, 20_000)), rng), rng, "test"), {}


def shifted_train_dev(rng):
    frame = at_random(any_rows(rng), rng, sets=[*SETS, "train_dev"], shares=(0.5, 0.15, 0.15, 0.2))
    return shifted(frame, rng, "train_dev"), {}


def shifted_target(rng):
    return shifted(at_random(any_rows(rng), rng), rng, "dev", "test"), {}


def absent_class(rng):
    frame = at_random(rows_of(rng, 2_000, "multiclass"), rng)
    return frame.remove(label="d", split=rng.choice(SETS)), {}


def thin_dev(rng):
    return at_random(rows_of(rng, 3_000), rng, shares=(0.785, 0.015, 0.2)), {}


def thin_test(rng):
    return at_random(rows_of(rng, 3_000), rng, shares=(0.785, 0.2, 0.015)), {}


PLANTED = {
    copied_rows: "shared_rows",
    oversampled: "shared_rows",
    copied_coarse_rows: "shared_rows",
    edited_texts: "near_duplicates",
    close_embeddings: "near_duplicates",
    split_after_synthesis: "synthetic_leak",
    groups_across_sets: "shared_groups",
    unnamed_patients: "undeclared_group",
    groups_with_a_plain_name: "undeclared_group",
    shuffled_time: "time_overlap",
    label_in_a_number: "label_leak",
    label_in_a_null: "label_leak",
    label_is_a_sum: "label_leak",
    drifting_labels: "order_drift",
    shifted_test: "dev_unlike_test",
    shifted_train_dev: "train_dev_unlike_train",
    shifted_target: "no_train_dev",
    absent_class: "missing_class",
    thin_dev: "small_dev",
    thin_test: "small_test",
}
