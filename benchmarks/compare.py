"""Floors, comparisons and the gate against known truth: `python -m benchmarks.compare [PART]`."""

import sys
import tempfile
import time

import numpy as np
import polars as pl

import errorladder as el
from benchmarks.common import DATA, peer_columns


def equal_models(rng, errors, rows, shared=0.0):
    """A column per error rate. `shared` is the chance that a model meets a row's common luck."""
    label = rng.integers(2, size=rows)
    luck = rng.random((len(errors), rows))
    luck = np.where(rng.random(luck.shape) < shared, rng.random(rows), luck)
    wrong = luck < np.asarray(errors)[:, None]
    return pl.DataFrame({"label": label} | {f"m{i}": label ^ w for i, w in enumerate(wrong)})


def selection(runs, errors, rows=1000, shared=0.0):
    """How often a winner is named; and the bias of the plain and corrected best, with coverage."""
    rng, outcomes = np.random.default_rng(0), []
    for seed in range(runs):
        frame = equal_models(rng, errors, rows, shared)
        found = el.compare(frame, predictions=frame.columns[1:], metric="error", seed=seed)
        truth, corrected = errors[int(found.leader[1:])], found.corrected
        outcomes.append(
            (
                found.best is not None,
                found.ranking[0].score.value - truth,
                corrected.value - truth,
                corrected.low <= truth <= corrected.high,
            )
        )
    return np.mean(outcomes, axis=0)


def gate(runs, fall, rows, tolerance=0.01):
    """The shares of pass, fail and cannot tell for a model that is truly worse by `fall`."""
    rng, codes = np.random.default_rng(0), []
    for _ in range(runs):
        frame = equal_models(rng, [0.1, 0.1 + fall], rows, shared=0.85)
        old, new = (frame.select("label", prediction=name) for name in ("m0", "m1"))
        codes.append(el.check(new, baseline=old, metric="error", tolerance=tolerance).exit_code)
    return [codes.count(code) / runs for code in (0, 1, 3)]


def limit_met(runs, rows, groups=None):
    """How often `p95 <= bound` is called met, and broken, when the true p95 is on the bound."""
    rng, verdicts = np.random.default_rng(0), []
    for _ in range(runs):
        group = np.arange(rows) % (groups or rows)
        latency = (rng.normal(size=rows)[group] + rng.normal(size=rows)) / np.sqrt(2)
        frame = pl.DataFrame({"loss": np.zeros(rows), "latency": latency, "user": group})
        found = el.check(frame, limits=["p95(latency) <= 1.64485"], group=groups and "user")
        verdicts.append(found.limits[0].verdict)
    return [verdicts.count(verdict) / runs for verdict in ("met", "broken")]


def rater_coverage(runs, errors, items, per_item):
    """How often the floor's interval lies wholly below anything that these raters can reach."""
    rng, errors, too_low = np.random.default_rng(0), np.asarray(errors), 0

    def answers(items):
        raters = rng.random((items, len(errors))).argsort(axis=1)[:, :per_item]
        # On a hard item everyone guesses, so that a team gains little over its best member.
        hard = rng.random((items, 1)) < 0.2
        return raters, rng.random(raters.shape) < np.where(hard, 0.5, errors[raters])

    team = np.mean(answers(200_000)[1].mean(axis=1) > 0.5)
    truth, values = min(team, 0.1 + 0.8 * errors.min()), []
    for seed in range(runs):
        raters, wrong = answers(items)
        item = np.repeat(np.arange(items), per_item)
        frame = {"item": item, "rater": raters.ravel(), "gold": item % 2}
        found = el.floor(frame | {"answer": item % 2 ^ wrong.ravel()}, seed=seed).train
        too_low += found.high < truth
        values.append(found.value)
    return truth, np.mean(values), too_low / runs


def shown(estimate):
    return f"{100 * estimate.value:.2f}% ({100 * estimate.low:.1f} to {100 * estimate.high:.1f})"


def floors():
    print("cifar10h", shown(el.floor(DATA / "cifar10h/counts.parquet").train))
    for path in sorted((DATA / "crowd").glob("*.parquet")):
        found = el.floor(path, metric="error")
        print(path.stem, [(r.name, shown(r.loss), r.chosen) for r in found.readings])
    observers = DATA / "models_vs_humans/edges_silhouettes.parquet"
    for experiment in pl.read_parquet(observers)["experiment"].unique().sort():
        where = f"experiment = '{experiment}'"
        people = el.floor(observers, where=f"is_human AND {where}")
        found = el.compare(observers, model="observer", id="image", where=where)
        network = next(m for m in found.ranking if not m.name.startswith("subject"))
        tied = [m.name for m in found.ranking if m.place == "tied"]
        print(experiment, "floor", shown(people.train), "| tied", tied, "| best", found.best)
        print("  best network", network.name, shown(network.score), shown(network.behind))
    for name, errors, items, per_item in (
        ("50 alike, 3 an item, 300 items", [0.1] * 50, 300, 3),
        ("20 alike, 1 an item, 300 items", [0.1] * 20, 300, 1),
        ("one expert in 5, 100 items", [0.0] + [0.35] * 4, 100, 5),
        ("30 of mixed skill, 3 an item, 1,000 items", np.linspace(0.02, 0.4, 30), 1000, 3),
    ):
        print(
            name, "truth, mean, too low:", np.round(rater_coverage(500, errors, items, per_item), 3)
        )


def winners():
    print("models: winner named, bias of the best, bias corrected, coverage")
    for name, runs, errors, shared in (
        ("50 equal, independent", 400, [0.1] * 50, 0.0),
        ("50 equal, correlated", 400, [0.1] * 50, 0.8),
        ("50 equal at 30% error", 400, [0.3] * 50, 0.0),
        ("5 equal", 1000, [0.1] * 5, 0.8),
        ("2 equal", 2000, [0.1] * 2, 0.8),
        ("one of 5 better by 3 points", 400, [0.07] + [0.1] * 4, 0.8),
    ):
        print(name, np.round(100 * selection(runs, errors, shared=shared), 2), flush=True)


def gates():
    for rows in (50, 200, 2000, 20_000):
        for fall in (0, 0.01, 0.03):
            print(rows, "rows, fall", fall, "pass, fail, unclear:", gate(1000, fall, rows))
    for rows, groups in ((100, None), (2000, None), (2000, 20), (2000, 100)):
        print(rows, "rows,", groups, "groups; p95 met, broken:", limit_met(1000, rows, groups))


def timings(rows):
    rng = np.random.default_rng(1)
    old = pl.DataFrame({k: v.tolist() for k, v in peer_columns(rows).items()}).with_row_index("id")
    wide = old.with_columns(
        **{n: old["prediction"] ^ pl.Series(rng.random(rows) < 0.02).cast(int) for n in "abc"}
    )
    new = old.with_columns(prediction=wide["a"]).sample(fraction=1, shuffle=True, seed=0)
    answers = old.select("label", item=pl.col("id") // 5, rater=pl.col("id") % 1000)
    answers = answers.with_columns(gold=pl.first("label").over("item"))
    with tempfile.TemporaryDirectory() as project:
        for name, call in {
            "compare": lambda: el.compare(wide, predictions=["a", "b", "c"]),
            "check": lambda: el.check(new, baseline=old, limits=["p95(x0) <= 2"]),
            "evaluate and record": lambda: el.evaluate(new, project=project),
            "floor": lambda: el.floor(answers),
        }.items():
            start = time.process_time()
            call()
            yield name, round(time.process_time() - start, 2)


def speed():
    dict(timings(1000))  # Loads the modules.
    for rows in (100_000, 1_000_000):
        print(rows, "rows, CPU seconds:", dict(timings(rows)))


if __name__ == "__main__":
    for part in (floors, winners, gates, speed):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
