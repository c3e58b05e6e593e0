"""Regression on synthetic targets, against scikit-learn and float64 NumPy."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from tf_coalign.tasks import Regression, task_from_config
from tf_coalign.tasks.detect_task import is_quantity
from tf_coalign.tasks.regression.regression import BIN_CENTRES, FURTHEST

TRAIN, VAL, TEST = slice(3000), slice(3000, 6000), slice(6000, None)
TARGETS = {  # of a signal that the model knows, and noise
    "prices": lambda signal, noise: np.exp(12 + signal + 0.4 * noise),
    "debts": lambda signal, noise: -np.exp(5 + signal + 0.4 * noise),
    "negative": lambda signal, noise: -300 + 40 * signal + 15 * noise,
    "profits": lambda signal, noise: 1000 * np.sinh(signal + 0.4 * noise),
    "timestamps": lambda signal, noise: 1.7e9 + signal + 0.4 * noise,
    "views": lambda signal, noise: (
        np.exp(3 + signal + 0.3 * noise).round() * (2 * signal + noise[::-1] > 0.5)
    ),
    "mostly-zero": lambda signal, noise: (
        np.exp(signal + 0.3 * noise).round() * (3 * signal + noise[::-1] > 5.5)
    ),
}

seeds, kinds = st.integers(0, 2**31), st.sampled_from(list(TARGETS))


def drawn(kind, count, seed=0):
    signal, noise = np.random.default_rng(seed).normal(size=(2, count))
    return signal, TARGETS[kind](signal, noise)[:, None]


def binned_mean(signal, values):
    bins = np.clip(5 * (signal + 4), 0, 39).astype(int)
    return (np.bincount(bins, values) / np.maximum(np.bincount(bins), 1))[bins]


def ideal_outputs(task, signal, targets):
    """Those that minimise Huber's loss, given the signal."""
    scaled, outputs = task.pack(targets)[:, 0].clip(-FURTHEST, FURTHEST), 0.0
    for _ in range(10):
        outputs = outputs + binned_mean(signal, np.clip(scaled - outputs, -1, 1))
    return outputs[:, None].astype(np.float32)


def calibrated_head(task, truth, outputs):
    head = task.head()
    for name, value in task.calibration(truth, outputs, "r2").items():
        getattr(head.calibration, name).assign(value)
    return head


@pytest.mark.parametrize("outliers", [False, True])
@pytest.mark.parametrize("kind", TARGETS)
def test_values_are_near_the_best_possible_and_the_interval_holds_nine_in_ten(kind, outliers):
    signal, clean = drawn(kind, 30_000)
    targets = np.where(outliers & (np.arange(len(clean)) % 401 == 0)[:, None], 1e15, clean)
    task = Regression().fitted(targets[TRAIN], targets[VAL])
    outputs = ideal_outputs(task, signal, targets)
    head = calibrated_head(task, targets[VAL], outputs[VAL])
    found = {name: part.numpy() for name, part in head.predict(outputs[TEST]).items()}
    best = metrics.r2_score(clean[TEST], binned_mean(signal, clean[:, 0])[TEST])
    assert metrics.r2_score(clean[TEST], found["value"]) > best - 0.05
    assert task.quality(targets[VAL], outputs[VAL], "r2") == pytest.approx(best, abs=0.15)
    assert task.scores(targets[TEST], found)["coverage"] == pytest.approx(0.9, abs=0.03)
    assert (found["low"] <= found["value"]).all() and (found["value"] <= found["high"]).all()
    assert (found["low"].min() >= 0) == (clean.min() >= 0)
    np.testing.assert_allclose(head.calibration(outputs[TEST])[:, 0], found["value"], rtol=1e-4, atol=1e-2)


@given(seeds, kinds, st.integers(1, 200))
def test_the_scaling_can_be_undone_and_stored(seed, kind, count):
    targets = drawn(kind, count, seed)[1]
    task = Regression().fitted(targets, targets)
    np.testing.assert_allclose(task.to_values(task.to_outputs(targets)), targets, rtol=1e-9, atol=1e-6)
    assert task_from_config(json.loads(json.dumps(task.get_config(), allow_nan=False))) == task
    assert np.isfinite(task.validate(targets, np.zeros((count, 1), np.float32), "r2").score)


@pytest.mark.parametrize("kind", ["prices", "debts", "negative", "profits", "timestamps"])
def test_scaled_targets_are_about_standard_normal(kind):
    targets = drawn(kind, 5000)[1]
    scaled = Regression().fitted(targets, targets).pack(targets)
    np.testing.assert_allclose(np.quantile(scaled, [0.023, 0.16, 0.5, 0.84, 0.977]), range(-2, 3), atol=0.25)


@given(seeds, kinds)
def test_the_head_and_the_task_agree(seed, kind):
    signal, targets = drawn(kind, 50, seed)
    task, outputs = Regression().fitted(targets, targets), 2 * signal[:, None].astype(np.float32)
    head, packed, scaled = task.head(), task.pack(targets), task.to_outputs(targets)
    error = np.abs(scaled.clip(-FURTHEST, FURTHEST) - outputs)[:, 0]
    huber = (error**2 - np.maximum(error - 1, 0) ** 2) / 2
    np.testing.assert_allclose(task.node_losses(targets, outputs), huber, atol=1e-9)
    np.testing.assert_allclose(head.loss(packed, outputs), huber, atol=1e-5)
    tents = np.transpose([np.interp(scaled[:, 0], BIN_CENTRES, peak) for peak in np.eye(len(BIN_CENTRES))])
    np.testing.assert_allclose(task.histogram(targets), tents, atol=1e-5)
    np.testing.assert_allclose(head.histogram(packed), tents, atol=1e-5)


@given(seeds)
def test_counts_with_many_zeros_are_a_quantity_and_class_numbers_as_uneven_are_not(seed):
    rng = np.random.default_rng(seed)
    views, counts = np.unique(
        np.exp(rng.normal(2, 1.5, 4000)).round() * (rng.random(4000) < 0.3), return_counts=True
    )
    assert is_quantity(views, counts)
    assert not is_quantity(np.arange(len(views), dtype=float), counts)
    assert not is_quantity(rng.choice(10**5, 100, replace=False).astype(float), counts[:100])


def test_a_node_without_a_target_has_an_empty_histogram_and_a_finite_loss():
    task, nothing = Regression(), np.full((1, 1), np.nan)
    assert not task.histogram(nothing).any() and not np.any(task.head().histogram(task.pack(nothing)))
    assert np.isfinite(task.head().loss(task.pack(nothing), np.ones((1, 1), np.float32))).all()


@given(seeds, kinds)
def test_scores_and_the_baseline_are_in_the_users_units(seed, kind):
    truth, other = np.split(drawn(kind, 800, seed)[1], 2)
    value, task = other[:, 0], Regression()
    found = task.scores(truth, {"value": value, "low": value - 1, "high": value + 1})
    for own, guess in [(found, value), (task.baselines(other, truth)["mean"], 0 * value + value.mean())]:
        assert own["r2"] == pytest.approx(metrics.r2_score(truth, guess))
        assert own["rmse"] == pytest.approx(metrics.root_mean_squared_error(truth, guess))
        assert own["mae"] == pytest.approx(metrics.mean_absolute_error(truth, guess))
    assert found["coverage"] == np.mean(np.abs(truth - other) <= 1)


@pytest.mark.parametrize("noise", [0.01, 0.7])
def test_only_a_precise_model_may_predict_the_largest_price(noise):
    outputs, errors = np.random.default_rng(0).normal(size=(2, 4000, 1))
    targets = np.exp(outputs + noise * errors)
    task = Regression().fitted(targets, targets)
    head = calibrated_head(task, targets, task.to_outputs(np.exp(outputs)))
    assert (head.predict(np.array([[99.0]]))["value"][0] >= targets.max()) == (noise < 0.1)


def test_choosing_by_mae_predicts_the_median_and_by_r2_the_mean():
    targets = np.exp(np.random.default_rng(0).normal(size=(20_000, 1)))
    task = Regression().fitted(targets, targets)
    outputs = np.full_like(targets, task.to_outputs(np.median(targets)))
    assert task.calibration(targets, outputs, "mae")["gain"] == 1
    value = calibrated_head(task, targets, outputs).predict(outputs[:1])["value"]
    assert value.numpy() == pytest.approx(targets.mean(), rel=0.02)


@given(seeds, kinds, st.integers(1, 50))
def test_the_panels_hold_every_node_once(seed, kind, count):
    truth = drawn(kind, count, seed)[1]
    task, value = Regression().fitted(truth, truth), truth[::-1, 0]
    found = {"value": value, "low": value - 1, "high": value + 1}
    (plot,), (table,) = (panel.parts for panel in task.panels(truth, found, {}, {}))
    assert len(plot.dots) == count and np.isfinite([*plot.dots.ravel(), *plot.x.ticks]).all()
    assert sum(int(row[1]) for row in table.rows[:-1]) == count
    assert table.shares[-1] == task.scores(truth, found)["coverage"]
