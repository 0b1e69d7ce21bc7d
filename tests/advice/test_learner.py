import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

import errorladder as el
from errorladder._io import load
from errorladder._models.blend import BlendClassifier
from errorladder._models.learner import as_learner
from errorladder._models.thresholded import Thresholded


def outputs_of(model, table):
    return as_learner(model).fit(table.part("train")).predict(table.part("dev"))


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame])
def test_a_model_gets_the_users_frame_and_labels_and_no_role_column(rings, kind):
    frame = rings().with_row_index("id")
    seen = {}

    def fit(X, y):
        seen.update(X=X, y=y)
        return lambda X: ["in"] * len(X)

    outputs_of(fit, load(frame.to_pandas() if kind is pd.DataFrame else frame))
    assert isinstance(seen["X"], kind)
    assert list(seen["X"].columns) == ["x", "y", "idle"]
    assert set(seen["y"]) == {"in", "out"}


def test_every_form_of_model_gives_the_same_outputs(rings):
    table = load(rings())
    train = table.part("train").frame
    fitted = LogisticRegression().fit(train.select("idle", "y", "x"), train["label"])
    forms = [LogisticRegression, lambda: LogisticRegression(), fitted]
    forms.append(lambda X, y: LogisticRegression().fit(X, y))
    expected = outputs_of(LogisticRegression(), table)
    for form in forms:
        found = outputs_of(form, table)
        assert found.probabilities == pytest.approx(expected.probabilities, abs=1e-3)


def test_the_users_model_is_left_as_it_was(rings):
    model = make_pipeline(StandardScaler(), DecisionTreeClassifier())
    before = pickle.dumps(model)
    outputs_of(model, load(rings()))
    assert pickle.dumps(model) == before


def test_probabilities_are_matched_by_name_when_train_lacks_a_class():
    frame = pl.DataFrame(
        {
            "x": [0.0, 0, 1, 1, 0, 1, 2],
            "label": [10, 10, 2, 2, 10, 2, 5],
            "split": ["train"] * 4 + ["dev"] * 3,
        }
    )
    table = load(frame, task="classification")
    found = outputs_of(DecisionTreeClassifier(), table)
    assert [table.classes[code] for code in found.predicted] == ["10", "2", "2"]
    assert not found.probabilities[:, table.classes.index("5")].any()


@pytest.mark.parametrize(
    "model",
    [
        Pipeline([("a", StandardScaler()), ("b", make_pipeline(LogisticRegression()))]),
        KNeighborsClassifier(25),
        Thresholded(make_pipeline(StandardScaler(), LogisticRegression()), 0.5, "in"),
        BlendClassifier(make_pipeline(LogisticRegression()), DecisionTreeClassifier(max_depth=1)),
    ],
)
def test_weights_reach_the_model_or_its_rows(rings, model):
    frame = rings(noise=0.5).with_columns(w=pl.when(label="in").then(5.0).otherwise(1.0))
    table = load(frame, weight="w")
    assert np.mean(outputs_of(model, table).predicted == table.classes.index("in")) > 0.9


@pytest.mark.parametrize("positive", ["in", "out"])
def test_a_score_ranks_the_positive_class(rings, positive):
    frame = rings().with_columns(x=pl.col("x") ** 2 + pl.col("y") ** 2)
    table = load(frame, positive=positive)
    found = outputs_of(LinearSVC(), table)
    assert np.array_equal(found.score > 0, found.predicted == table.positive)


def test_text_and_named_columns_arrive_as_their_pipelines_expect():
    texts = [f"a very {word} film number {n}" for n in range(30) for word in ("good", "bad")]
    frame = pl.DataFrame(
        {"text": texts, "label": [1, 0] * 30, "split": ["train"] * 40 + ["dev"] * 20}
    )
    table = load(frame)
    words = make_pipeline(TfidfVectorizer(), LogisticRegression())
    assert np.array_equal(outputs_of(words, table).predicted, table.part("dev").truth)
    table = load(frame.with_columns(mood=pl.Series(["up", "down"] * 30)).to_pandas())
    named = make_pipeline(
        make_column_transformer((OneHotEncoder(), ["mood"])), LogisticRegression()
    )
    assert np.array_equal(outputs_of(named, table).predicted, table.part("dev").truth)


@pytest.mark.parametrize("model", [3, lambda: 3, lambda X: X, lambda X, y: None])
def test_what_is_no_model_is_refused(rings, model):
    with pytest.raises(el.InputError, match="Pass an estimator"):
        outputs_of(model, load(rings()))


def test_a_regressor_on_classes_is_named(rings):
    frame = rings().with_columns(label=(pl.col("label") == "in").cast(pl.Int8))
    with pytest.raises(el.InputError, match="Use a classifier"):
        outputs_of(LinearRegression(), load(frame))
