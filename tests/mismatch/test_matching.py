import json

import numpy as np
import polars as pl
import pytest

import errorladder as el


def test_picked_rows_are_those_that_the_model_would_get_wrong(world):
    pool = world.rows(5_000)
    picked = el.pick_rows(
        world.frame(world.rows(hard=1)), pool=pool.drop("label"), rows=200, on=["hard", "size", "x"]
    )
    wrong = (world.logit(pool) > 0) != pool["label"].to_numpy()
    assert wrong[picked.positions].mean() > 2 * wrong.mean()
    assert picked.frame.equals(pool.drop("label")[picked.positions])
    assert "hard" in picked.traits


def test_picking_needs_predictions_and_shared_inputs(world):
    frame = world.frame(world.rows())
    with pytest.raises(el.InputError, match="predictions"):
        el.pick_rows(frame.drop("prediction", "p_0", "p_1"), pool=world.rows())
    with pytest.raises(el.InputError, match="none of the inputs"):
        el.pick_rows(frame, pool=pl.DataFrame({"other": np.arange(50.0)}))


def test_weights_follow_the_true_density_ratio(world):
    frame = world.frame(world.rows(hard=0.7))
    found = el.target_weights(frame, on=["hard", "x"])
    hard = frame.filter(split="train")["hard"].to_numpy()
    assert np.corrcoef(np.log(found.weights), hard)[0, 1] > 0.85
    assert np.average(hard, weights=found.weights) == pytest.approx(0.7, abs=0.15)
    assert found.effective_rows == pytest.approx(2_000 * np.exp(-0.49), rel=0.2)
    assert found.balance["hard"][1] < found.balance["hard"][0] / 3
    assert found.frame.filter(split="dev")["target_weight"].unique().to_list() == [1]


def test_like_sets_get_even_weights_despite_a_column_that_names_them(world):
    frame = world.frame(world.rows()).drop("decoy").with_columns(source=pl.col("split") == "dev")
    found = el.target_weights(frame)
    assert found.effective_rows > 0.95 * found.rows
    assert "'source'" in found.notes[0]


def test_the_commands_write_their_rows(world, cli, tmp_path):
    data, pool = tmp_path / "data.parquet", tmp_path / "pool.csv"
    world.frame(world.rows(hard=1)).write_parquet(data)
    world.rows().drop("label").write_csv(pool)
    picked = cli("pick", data, "--pool", pool, "--rows", 50, "--out", tmp_path / "p.csv", "--json")
    assert (
        len(json.loads(picked.stdout)["positions"]) == pl.read_csv(tmp_path / "p.csv").height == 50
    )
    assert "count as" in cli("weights", data, "--on", "hard", "--out", tmp_path / "w.csv").stdout
    assert pl.read_csv(tmp_path / "w.csv")["target_weight"].mean() == pytest.approx(1)
    assert cli("weights", data, "--out", data).exit_code == 2


def test_held_out_rows_are_never_picked(world):
    frame = world.frame(world.rows(hard=1))
    picked = el.pick_rows(frame, pool=frame.reverse(), rows=100)
    assert set(picked.frame["split"]) == {"train"}
    assert picked.frame.equals(frame.reverse()[picked.positions])
    with pytest.raises(el.InputError, match="held-out"):
        el.pick_rows(frame, pool=frame.filter(split="dev"))


def test_a_pool_with_words_for_a_number_is_explained(world):
    pool = world.rows().with_columns(pl.col("size").cast(pl.String) + " cm")
    with pytest.raises(el.InputError, match="'size' is Float64 in the data and String"):
        el.pick_rows(world.frame(world.rows()), pool=pool)


def test_weights_that_would_match_nothing_stay_even(world):
    lost = pl.when(pl.int_range(pl.len()) % 3 == 0).then("x")
    weighted = el.target_weights(world.frame(world.rows().with_columns(x=lost)), on=["x", "idle"])
    assert weighted.effective_rows > 1_950


def test_held_out_rows_are_passed_over_under_any_name_of_the_split_column(world):
    frame = world.frame(world.rows(hard=1)).rename({"split": "fold"})
    picked = el.pick_rows(frame, pool=frame, rows=100, split="fold")
    assert set(picked.frame["fold"]) == {"train"}


def test_rows_fail_even_when_many_share_the_worst_grade(world):
    rows = world.rows()
    graded = rows.drop("label").with_columns(cost=pl.col("hard").round().clip(-1, 1) + 1)
    picked = el.pick_rows(graded, pool=world.rows().drop("label"), rows=100, loss="cost")
    assert picked.failing_rows == (graded["cost"] == 2).sum()
    assert picked.frame["hard"].min() > 0.4


def test_a_wide_table_is_matched_on_the_inputs_that_differ(world):
    frame = world.frame(world.rows(hard=0.7)).drop("decoy")
    idle = world.rng.normal(size=(frame.height, 100))
    found = el.target_weights(frame.hstack(pl.DataFrame(idle)))
    hard = frame.filter(split="train")["hard"].to_numpy()
    assert np.average(hard, weights=found.weights) == pytest.approx(0.7, abs=0.15)


def test_own_weights_count_on_both_sides(world):
    frame = world.frame(world.rows()).drop("decoy")
    frame = frame.with_columns(cost=1 + 9 * (pl.col("x") > 0))
    found = el.target_weights(frame, weight="cost")
    cost = frame.filter(split="train")["cost"].to_numpy()
    assert np.corrcoef(found.weights, cost)[0, 1] > 0.98


def test_chance_differences_between_groups_cost_few_rows(world):
    frame = world.frame(world.rows()).drop("decoy")
    speaker = np.arange(frame.height) // 100
    quirks = world.rng.normal(size=(60, 3))[speaker] + world.rng.normal(0, 0.1, (frame.height, 3))
    frame = frame.hstack(pl.DataFrame(quirks)).with_columns(speaker=speaker)
    assert el.target_weights(frame, group="speaker").effective_rows > 1_500


def test_rows_past_the_fitted_sample_are_scored_too(world, monkeypatch):
    monkeypatch.setattr("errorladder._diagnosis.mismatch.matching.FIT_ROWS", 800)
    frame = world.frame(world.rows(hard=1))
    hard = frame.filter(split="train")["hard"].to_numpy()
    found = el.target_weights(frame, on=["hard"])
    assert np.corrcoef(np.log(found.weights), hard)[0, 1] > 0.85
