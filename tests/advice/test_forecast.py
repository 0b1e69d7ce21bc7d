import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from errorladder._advice.pilots.forecast import Level, learning_curve
from errorladder._core.estimate import Estimate


def curve_of(loss_at, luck=0.02, seed=0):
    """A curve up to 1,600 rows, from fits whose losses scatter around `loss_at(rows)`."""
    rng = np.random.default_rng(seed)

    def level(rows, fits):
        losses = loss_at(rows) * np.exp(luck * rng.normal(size=fits))
        return Level(rows, losses, losses.mean() * (1 + 0.01 * rng.normal(size=200)))

    base = level(1600, 1)
    now = Estimate(base.loss, 0.95 * base.loss, 1.05 * base.loss + 1e-4, 2000)
    return learning_curve([level(rows, 4) for rows in (100, 200, 400, 800)], base, [], now, None)


def test_the_range_covers_power_laws_with_a_floor():
    rng, covered, misses = np.random.default_rng(0), [], []
    for seed in range(150):
        floor, height, power = rng.uniform(0, 0.2), rng.uniform(0, 0.15), rng.uniform(0.2, 0.8)

        def loss_at(rows, floor=floor, height=height, power=power):
            return floor + height * (rows / 1600) ** -power

        curve = curve_of(loss_at, seed=seed)
        true, gain = curve.losses[-1].value - loss_at(6400), curve.gain(6400)
        covered.append(gain.low <= true <= gain.high)
        misses.append(abs(gain.value - true))
    assert np.mean(covered) >= 0.9
    assert np.mean(misses) < 0.015


def test_rows_to_reach_inverts_the_forecast():
    curve = curve_of(lambda rows: 0.2 * (rows / 1600) ** -0.3)
    reach = curve.rows_to_reach(0.15)
    assert reach.fewest < reach.rows == pytest.approx(4200, rel=0.3)
    assert curve.loss(reach.rows).value == pytest.approx(0.15, abs=0.005)
    assert abs(curve.backtest_miss) < 0.03
    assert "already" in curve.rows_to_reach(0.5).words(rate=True)


def test_a_flat_curve_does_not_get_there():
    reach = curve_of(lambda rows: 0.2, luck=0.002).rows_to_reach(0.1)
    assert (reach.rows, reach.fewest) == (None, None)


@given(st.lists(st.floats(0, 1), min_size=5, max_size=5), st.floats(1.1, 1e6))
def test_any_curve_gives_an_ordered_range_within_the_loss(losses, factor):
    curve = curve_of(dict(zip((100, 200, 400, 800, 1600), losses, strict=True)).get)
    gain = curve.gain(1600 * factor)
    assert -np.inf < gain.low <= gain.value <= gain.high <= curve.losses[-1].value
