import json
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

import errorladder as el


@pytest.fixture(scope="module")
def mixed():
    """Numbers, categories, dates, text and nulls, where phone rows follow another rule."""
    rng, rows = np.random.default_rng(0), 3000
    x, mood = rng.normal(size=rows), rng.choice(["good", "poor"], rows)
    source = rng.choice(["web", "phone"], rows, p=[0.85, 0.15])
    signal = np.where(source == "web", 3 * x, 0) + 2 * (mood == "good") - 1
    words = rng.integers(500, size=(rows, 6))
    return pl.DataFrame(
        {
            "x": pl.Series(x).set(pl.Series(rng.random(rows) < 0.02), None),
            "source": source,
            "day": [date(2024, 1, 1) + timedelta(int(n)) for n in rng.integers(300, size=rows)],
            "review": [
                f"it was {m} w" + " w".join(map(str, w)) for m, w in zip(mood, words, strict=True)
            ],
            "y": np.where(signal + rng.normal(size=rows) > 0, "yes", "no"),
        }
    )


def test_the_main_job(mixed, cli, tmp_path):
    mixed.write_csv(data := tmp_path / "data.csv")
    arguments = ["--label", "y", "--target", "source = 'phone'", "--out", tmp_path / "out"]
    found = json.loads(cli("run", data, *arguments, "--json").stdout)
    assert list(found["rungs"]) == ["train", "train_dev", "dev"]
    assert found["rungs"]["train_dev"]["value"] < 0.2
    assert any(step["gain"] for step in found["steps"])
    assert found["answer"] in (tmp_path / "out/report.html").read_text()

    table = pl.read_parquet(tmp_path / "out/predictions.parquet")
    assert table.height == mixed.height
    assert set(table.filter(pl.col("split").is_in(["dev", "test"]))["source"]) == {"phone"}
    assert el.evaluate(table, label="y").value == found["rungs"]["dev"]["value"]


def test_without_a_target_there_is_no_train_dev_and_nothing_is_written(
    mixed, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    found = el.run(mixed.to_pandas(), label="y", advise=False)
    assert list(found.rungs) == ["train", "dev"]
    assert list(found.model.predict(mixed.drop("y"))) == list(found.predictions["prediction"])
    assert not list(tmp_path.iterdir())


def test_an_input_that_gives_the_label_away_never_reaches_the_model():
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(2, 1500))
    table = pl.DataFrame({"x": x, "y": x + noise, "invoice": 3 * (x + noise)})
    found = el.run(table, label="y", advise=False)
    assert found.steps[0].remedy == "fix_split"
    assert found.rungs["dev"].value > 0.9


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"label": "reviw"}, "Did you mean 'review'"),
        ({}, "label="),
        ({"label": "y", "target": "source = 'tablet'"}, "tablet"),
        ({"label": "y", "floor": 5}, "5%"),
    ],
)
def test_bad_input_names_its_cause(mixed, arguments, message):
    with pytest.raises(el.InputError, match=message):
        el.run(mixed, **arguments)


def test_the_input_is_never_written_over(mixed, tmp_path):
    mixed.write_parquet(data := tmp_path / "predictions.parquet")
    with pytest.raises(el.InputError, match="written over"):
        el.run(data, label="y", out=tmp_path)
    assert pl.read_parquet(data).equals(mixed)


def test_the_demo(cli, tmp_path):
    done = cli("demo", "--out", tmp_path)
    assert done.exit_code == 0
    assert "What to do next" in done.stdout
    assert (tmp_path / "report.html").stat().st_size < 1e6


def test_red_wine_as_the_target(real_data):
    folder = real_data / "wine_quality"
    read = {"separator": ";", "infer_schema_length": None}
    table = pl.concat(
        pl.read_csv(folder / f"winequality-{colour}.csv", **read).with_columns(
            colour=pl.lit(colour)
        )
        for colour in ("red", "white")
    )
    found = el.run(table, label="quality", target="colour = 'red'", advise=False)
    assert found.rungs["train"].value < found.rungs["dev"].value < found.baseline


def test_the_written_predictions_diagnose_the_same_with_no_options(tmp_path):
    rng = np.random.default_rng(0)
    x, user = rng.normal(size=600), rng.integers(60, size=600)
    stars = (3 + x + rng.normal(size=600)).round().clip(1, 5).astype(int)
    rows = pl.DataFrame({"x": x, "user": user, "stars": stars, "copy": stars})
    options = {"group": "user", "weight": "ABS(x)", "ignore": ["copy"], "task": "regression"}
    first = el.run(rows, label="stars", advise=False, out=tmp_path, **options)
    path = tmp_path / "predictions.parquet"
    for again in (el.diagnose(path), el.diagnose(path, label="stars")):
        assert (again.rungs, again.gaps, again.findings) == (
            first.rungs,
            first.gaps,
            first.findings,
        )
    assert el.evaluate(path, label="x").value > first.rungs["dev"].value


def test_out_may_name_the_report(tmp_path):
    rows = pl.DataFrame({"x": np.random.default_rng(0).normal(size=100), "label": [0, 1] * 50})
    el.run(rows, advise=False, out=tmp_path / "first.html")
    assert {path.name for path in tmp_path.glob("first*")} == {
        "first.html",
        "first.predictions.parquet",
    }
    with pytest.raises(el.InputError, match="Give a folder"):
        el.run(rows, advise=False, out=tmp_path / "first.predictions.parquet")


@pytest.mark.parametrize(
    ("counts", "options", "task"),
    [
        ([10, 60, 200, 120, 10], {}, "regression"),
        ([10, 60, 200, 120, 10], {"metric": "accuracy"}, "multiclass"),
        ([80, 70, 90, 80, 80], {}, "multiclass"),
    ],
)
def test_a_rating_is_a_number_and_codes_are_classes(counts, options, task):
    rng = np.random.default_rng(0)
    label = rng.permutation(np.repeat(np.arange(1, 6), counts))
    table = pl.DataFrame({"label": label, "x": label + rng.normal(size=400)})
    assert el.run(table, advise=False, **options).task == task


def test_an_input_that_is_the_whole_task_is_kept():
    a, b = np.random.default_rng(0).normal(size=(2, 1500))
    found = el.run(pl.DataFrame({"a": a, "b": b, "label": a > 0}), advise=False)
    assert found.rungs["dev"].value < 0.02


def test_rows_that_the_split_leaves_unused_are_told_at_once():
    rng = np.random.default_rng(0)
    x = rng.normal(size=2000)
    rows = {"x": x, "label": x > 0, "customer": rng.integers(100, size=2000), "day": range(2000)}
    found = el.run(pl.DataFrame(rows), group="customer", time="day", advise=False)
    assert "groups-return" in str(found)


def test_a_broken_input_is_named_under_the_headline_with_no_train_dev():
    rng = np.random.default_rng(0)
    area, split = rng.uniform(30, 200, 2000), np.repeat(["train", "dev"], 1000)
    price = area + rng.normal(0, 15, 2000)
    table = {"area": np.where(split == "dev", 11 * area, area), "label": price, "split": split}
    assert "One cause is known: area" in el.run(table, advise=False).blocks()[0].support
