import contextlib
import json

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import precision_score

import errorladder as el
from benchmarks.compare import limit_met
from errorladder._project.job import open_job


def rows(count=2000):
    rng = np.random.default_rng(0)
    label = rng.integers(2, size=count)
    return pl.DataFrame(
        {
            "label": label,
            "prediction": label ^ (rng.random(count) < 0.1),
            "latency": rng.gamma(4, 10, count),
            "hours": np.full(count, 0.5),
            "size_mb": np.full(count, 12),
            "site": rng.choice(["a", "b"], count),
        }
    )


ROWS = rows()


def judged(limit, frame=ROWS, **options):
    return el.check(frame, limits=[limit], **options).limits[0]


@pytest.mark.parametrize(
    ("limit", "verdict"),
    [
        ("recall >= 0.8", "met"),
        ("Recall ≥ 90 %", "unclear"),
        ("recall > 0.95", "broken"),
        ("error <= 5% where site = 'a' AND latency > 10", "broken"),
        ("error <= 50% where site = 'nowhere'", "unclear"),
        ("recall >= 0.5 where label = 0", "unclear"),
        ("p95(latency) <= 100", "met"),
        ("p95(latency) <= 78", "unclear"),
        ("median(latency) <= 30", "broken"),
        ("mean(latency) < 45", "met"),
        ("mean(latency) > -1", "met"),
        ("size_mb <= 12", "met"),
        ("size_mb < 12", "broken"),
        ("latency <= 100", "broken"),
        ("false_alarms per hours <= 0.2", "met"),
        ("misses per hours <= 0.01", "broken"),
    ],
)
def test_verdicts(limit, verdict):
    assert judged(limit).verdict == verdict


def test_measured_values():
    p95 = np.quantile(ROWS["latency"], 0.95, method="inverted_cdf")
    assert judged("p95(latency) <= 1").measured.value == p95
    alarms = ROWS.filter(label=0, prediction=1).height / ROWS["hours"].sum()
    assert judged("false_positives per hours <= 1").measured.value == pytest.approx(alarms)


def test_too_few_rows_cannot_bound_a_tail():
    found = el.check(ROWS[:30], limits=["p99(latency) <= 1000"])
    assert found.verdict == "unclear"
    assert "too few rows" in str(found)
    json.dumps(found.to_dict(), allow_nan=False)


def test_no_false_alarm_in_a_short_time_proves_little():
    quiet = ROWS[:20].with_columns(prediction="label")
    assert judged("false_alarms per hours <= 0.1", quiet).verdict == "unclear"


def test_rows_with_no_timing_never_meet_a_limit():
    gaps = ROWS.with_columns(pl.when(pl.col("latency") < 90).then("latency"))
    assert judged("p95(latency) <= 100", gaps).verdict == "unclear"
    assert judged("p95(latency) <= 100 where latency IS NOT NULL", gaps).verdict == "met"


def test_groups_widen_a_percentile():
    frame = ROWS.sort("latency").with_columns(user=pl.int_range(pl.len()) // 200)
    assert judged("p95(latency) <= 100", frame, group="user").verdict == "unclear"


def test_a_percentile_on_its_bound_is_rarely_met():
    assert limit_met(60, rows=400, groups=40)[0] <= 0.05


def test_weights_change_the_metric_but_not_the_limits():
    goal = el.Goal("error", limits=["precision >= 0.5"], weights={"label = 1": 10})
    job = open_job(ROWS, {}, goal=goal)
    weights = np.where(ROWS["label"] == 1, 10, 1)
    assert np.array_equal(job.table.weights, weights)
    assert np.array_equal(open_job(job.table, {}, goal=goal).table.weights, weights)
    plain = precision_score(ROWS["label"], ROWS["prediction"])
    assert job.limits()[0].measured.value == pytest.approx(plain)


def test_a_weight_may_not_depend_on_the_answer():
    with pytest.raises(el.InputError, match="depends on the model"):
        open_job(ROWS, {}, goal=el.Goal(weights={"prediction = 1": 10}))


def test_a_file_says_what_python_does(tmp_path):
    path = tmp_path / "errorladder.toml"
    path.write_text(
        'limits = ["recall >= 0.8"]\ntolerance = 0.1\n[costs]\n1 = {0 = 10}\n[table]\nlabel = "y"'
    )
    frame = ROWS.rename({"label": "y"})
    cost = (
        10 * ROWS.filter(label=1, prediction=0).height + ROWS.filter(label=0, prediction=1).height
    ) / 2000
    found = el.check(frame, baseline=frame, goal=path)
    assert (found.change.new.value, found.tolerance) == (pytest.approx(cost), 0.1)
    assert found.limits[0].verdict == "met"
    assert el.check(frame, baseline=frame, goal=path, metric="f1").metric == "f1"


def test_only_commands_find_the_file_unaided(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ROWS.write_parquet("new.parquet")
    (tmp_path / "errorladder.toml").write_text('limits = ["recall >= 0.99"]')
    assert cli("check", "new.parquet", "--baseline", "new.parquet").exit_code == 1
    assert el.check("new.parquet", baseline="new.parquet").verdict == "pass"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('limit = ["recall >= 0.9"]', "Did you mean 'limits'"),
        ('label = "y"', r"under \[table\]"),
        ('limits = ["recall = 0.9"]', "Cannot read the limit"),
        ('limits = ["recall >= 90"]', "write 90%"),
        ('limits = ["p100(x) < 1"]', "percentile"),
        ('metric = "f2"', "no metric"),
        ('metric = "f1"\ncosts = {a = {b = 2}}', "both"),
        ('[weights]\n"x > 1" = 0', "above 0"),
        ('[weights]\n"x > 1" = 2\nlimits = ["recall >= 0.9"]', "above"),
        ("metric = ", "Cannot read the goal"),
    ],
)
def test_mistakes_in_the_file_are_named(tmp_path, text, cause):
    (tmp_path / "goal.toml").write_text(text)
    with pytest.raises(el.InputError, match=cause):
        el.Goal.read(tmp_path / "goal.toml")


VOCABULARY = """
    recall error f1 rmse top_5 recall(1) recall(x) score(5) loss latency site hours label
    p95(latency) p0.1(label) mean(site) max(hours) mean() () errors misses per where
    <= >= < > = 0.5 5% 1 -3 1e999 nan % ' " ( ) auto a.json ² ٣
"""
WORDS = st.text(max_size=4) | st.sampled_from(
    [*VOCABULARY.split(), "site = 'a'", "false_alarms per latency"]
)
PHRASES = st.lists(WORDS, max_size=6).map(" ".join)
LIMITS = PHRASES | st.builds(
    "{} {} {}{}".format,
    WORDS,
    st.sampled_from(["<=", ">"]),
    WORDS | st.sampled_from(["0.5", "5%"]),
    st.just("") | PHRASES.map(" where {}".format),
)
VALUES = st.recursive(
    WORDS
    | LIMITS
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.booleans(),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(WORDS | st.sampled_from(["0", "1", "train", "group"]), inner, max_size=2)
    ),
    max_leaves=4,
)
KEYS = st.sampled_from(["metric", "limits", "weights", "costs", "tolerance", "floor", "table"])


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{toml(k)} = {toml(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(toml, value)) + "]"
    return json.dumps(value, ensure_ascii=False)


def gives_a_result_or_input_error(goal):
    with contextlib.suppress(el.InputError):
        found = el.check(ROWS[:80], baseline=ROWS[:80], goal=goal())
        assert json.dumps(found.to_dict(), allow_nan=False)
        assert found.blocks()
        floor = open_job(ROWS[:80], {}, goal=goal()).floor
        assert floor is None or floor.train.value >= 0


@settings(max_examples=300)
@given(LIMITS)
def test_any_limit(limit):
    gives_a_result_or_input_error(lambda: el.Goal(limits=[limit]))


@settings(max_examples=300)
@given(
    st.binary(max_size=20)
    | st.dictionaries(KEYS, VALUES, min_size=1, max_size=2).map(
        lambda goal: "\n".join(f"{key} = {toml(value)}" for key, value in goal.items()).encode()
    )
)
def test_any_goal_file(tmp_path_factory, content):
    path = tmp_path_factory.getbasetemp() / "goal.toml"
    path.write_bytes(content)
    gives_a_result_or_input_error(lambda: path)


def test_limits_as_people_say_them():
    spoken = judged("false alarms per hour <= 1", ROWS.with_columns(hour=17))
    assert spoken.measured == judged("false_positives per hours <= 1").measured
    assert judged("avg(latency) < 50").measured == judged("mean(latency) < 50").measured


def test_a_cost_matrix_must_name_its_classes():
    with pytest.raises(el.InputError, match="by class name"):
        el.evaluate(ROWS, metric=np.array([[0, 1], [5, 0]]))


def test_auto_does_not_undo_a_weight_on_a_class():
    found = el.evaluate(ROWS, goal={"weights": {"label = 1": 10}})
    wrong = (ROWS["label"] != ROWS["prediction"]).to_numpy()
    assert found.value == pytest.approx(np.average(wrong, weights=1 + 9 * ROWS["label"]))
