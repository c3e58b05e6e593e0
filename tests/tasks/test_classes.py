"""The two tasks with classes, against scikit-learn and float64 NumPy."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, log_softmax, softmax
from sklearn import metrics

from tf_coalign.errors import InputError
from tf_coalign.tasks import Classification, MultiLabel, task_from_config
from tf_coalign.tasks.classes import scores
from tf_coalign.tasks.classes.base import join_labels
from tf_coalign.tasks.classes.calibration import (
    best_threshold,
    fit_doubt,
    fit_scale_and_shift,
    fit_thresholds,
)
from tf_coalign.tasks.classes.scores import one_hot

pytestmark = pytest.mark.filterwarnings("ignore:y_pred contains classes not in y_true")

seeds = st.integers(0, 2**31)
levels = st.sampled_from([1, 2, 5, 10**6])  # few levels give many ties
REFERENCES = {
    "accuracy": metrics.accuracy_score,
    "f1": lambda truth, chosen: metrics.f1_score(truth, chosen, average="binary"),
    "macro_f1": lambda truth, chosen: metrics.f1_score(truth, chosen, average="macro"),
    "balanced_accuracy": metrics.balanced_accuracy_score,
}


def fitted(kind, targets, width):
    return kind(tuple("abcdef"[:width])).fitted(targets, targets)


def ranked(seed, level, count=40):
    rng = np.random.default_rng(seed)
    truth = np.r_[True, False, rng.random(count) < rng.random()]
    return truth, (rng.integers(level, size=len(truth)) + 0.5) / level


def calibrated(task, truth, logits, metric):
    head = task.head()
    for name, value in task.calibration(truth, logits, metric).items():
        getattr(head.calibration, name).assign(value)
    return head, {name: part.numpy() for name, part in head.predict(logits).items()}


def noisy_classes(shares, count=3000):
    rng = np.random.default_rng(0)
    numbers = rng.choice(len(shares), count, p=shares)
    logits = 2 * np.eye(len(shares))[numbers] + rng.normal(size=(count, len(shares))) + np.log(shares) / 2
    return numbers, one_hot(numbers, len(shares)), logits.astype(np.float32)


@given(seeds, levels)
def test_ranking_metrics_with_ties(seed, level):
    pair = ranked(seed, level)
    assert scores.roc_auc(*pair) == pytest.approx(metrics.roc_auc_score(*pair))
    assert scores.average_precision(*pair) == pytest.approx(metrics.average_precision_score(*pair))


def test_ranking_metrics_without_a_positive_node():
    pair = np.zeros(3, bool), np.arange(3.0)
    assert (scores.roc_auc(*pair), scores.average_precision(*pair)) == (0.5, 0)
    assert best_threshold(*pair, "f1") == (0.5, 0)


@given(seeds, levels, st.sampled_from(["f1", "macro_f1", "balanced_accuracy"]))
def test_the_threshold_is_the_best_of_all(seed, level, metric):
    truth, probabilities = ranked(seed, level, count=10)
    threshold, value = best_threshold(truth, probabilities, metric)
    assert value == pytest.approx(REFERENCES[metric](truth, probabilities > threshold))
    assert value == pytest.approx(max(REFERENCES[metric](truth, probabilities >= p) for p in probabilities))


@given(seeds, st.integers(2, 5), st.booleans())
def test_scores_of_one_class_for_each_node(seed, width, unseen):
    rng = np.random.default_rng(seed)
    numbers = np.r_[0, 1, rng.integers(width + unseen, size=20)]
    truth, probabilities = one_hot(numbers, width + unseen), rng.dirichlet(np.ones(width), len(numbers))
    task, chosen = fitted(Classification, truth, width), probabilities.argmax(axis=1)
    predictions = {"probabilities": probabilities, "chosen": np.eye(width, dtype=bool)[chosen]}
    found = task.scores(truth, predictions, ["new"] * unseen)
    guess = task.baselines(one_hot(np.array([1, 1, 0]), width), truth)["commonest_class"]
    for name in ("accuracy", "macro_f1", "balanced_accuracy"):
        assert found[name] == pytest.approx(REFERENCES[name](numbers, chosen))
        assert guess[name] == pytest.approx(REFERENCES[name](numbers, np.ones_like(numbers)))
    each = metrics.precision_recall_fscore_support(
        numbers, chosen, labels=range(width + unseen), average=None, zero_division=0
    )
    np.testing.assert_allclose([list(own.values()) for own in found["classes"].values()], np.transpose(each))
    if width == 2:
        positive, probability = numbers == task.positive, probabilities[:, task.positive]
        assert found["roc_auc"] == pytest.approx(metrics.roc_auc_score(positive, probability))
        assert found["f1"] == pytest.approx(REFERENCES["f1"](positive, chosen == task.positive))
        assert task.baselines(truth, truth)["chance"] == pytest.approx(
            {
                "roc_auc": 0.5,
                "average_precision": metrics.average_precision_score(positive, 0 * probability),
                "f1": REFERENCES["f1"](positive, np.ones_like(positive)),
            }
        )


@given(seeds)
def test_scores_of_several_labels(seed):
    rng = np.random.default_rng(seed)
    dense, probabilities = (
        np.r_[np.eye(4, dtype=bool), rng.random((20, 4)) < 0.3],
        rng.random((24, 4)).round(1),
    )
    truth, chosen = sp.csr_array(dense), probabilities > 0.6
    task = fitted(MultiLabel, truth, 4)
    found = task.scores(truth, {"probabilities": probabilities, "chosen": chosen})
    guesses = task.baselines(sp.csr_array(np.array([[1, 1, 0, 0], [1, 1, 1, 0], [0, 0, 0, 0]], bool)), truth)
    for own, decided in [(found, chosen), (guesses["commonest_labels"], np.tile([1, 1, 0, 0], (24, 1)))]:
        assert own["accuracy"] == pytest.approx(metrics.accuracy_score(dense, decided))
        for average in ("macro", "micro"):
            assert own[f"{average}_f1"] == pytest.approx(metrics.f1_score(dense, decided, average=average))
    for own, ranking in [(found, probabilities), (guesses["chance"], 0 * probabilities)]:
        assert own["average_precision"] == pytest.approx(metrics.average_precision_score(dense, ranking))


@given(seeds, st.sampled_from([Classification, MultiLabel]))
def test_the_head_and_the_task_agree_also_on_a_class_that_the_model_lacks(seed, kind):
    rng = np.random.default_rng(seed)
    dense = np.eye(4, dtype=bool)[rng.integers(4, size=12)] if kind.exclusive else rng.random((12, 4)) < 0.4
    truth, known, logits = sp.csr_array(dense), dense[:, :3], 3 * rng.normal(size=(12, 3))
    task = fitted(kind, truth, 3)
    head, packed, codes = task.head(), task.pack(truth), rng.normal(size=(3, 2)).astype(np.float32)
    if kind.exclusive:
        expected = -(known * log_softmax(logits, axis=1)).sum(axis=1)
    else:
        expected = -np.log(expit(np.where(known, logits, -logits))).sum(axis=1)
    np.testing.assert_allclose(task.node_losses(truth, logits), expected, atol=1e-9)
    np.testing.assert_allclose(head.loss(packed, logits.astype(np.float32)), expected, atol=1e-5)
    np.testing.assert_array_equal(task.histogram(truth), known)
    np.testing.assert_array_equal(head.histogram(packed), known)
    np.testing.assert_allclose(head.project_histogram(packed, codes), known @ codes, atol=1e-6)
    assert not np.any(head.histogram(np.full((2, 1), np.nan, np.float32)))
    assert task_from_config(task.get_config()) == task


@pytest.mark.parametrize("shares", [(0.5, 0.5), (0.3, 0.3, 0.4)])
def test_a_class_that_the_model_lacks_is_an_error_and_leaves_the_temperature(shares):
    numbers, truth, logits = noisy_classes(shares, 300)
    task, width = fitted(Classification, truth, len(shares)), len(shares)
    wider, more = one_hot(np.r_[numbers, np.full(300, width)], width + 1), np.r_[logits, logits]
    assert task.rescale(wider, more)[0] == pytest.approx(task.rescale(truth, logits)[0], rel=1e-4)
    assert task.quality(wider, more, "accuracy") == task.quality(truth, logits, "accuracy") / 2
    assert np.isfinite([task.validate(wider, more, metric).score for metric in task.metrics]).all()
    assert np.isfinite(task.calibration(wider, more, task.metrics[0])["scale"]).all()


@pytest.mark.parametrize(
    ("shares", "default", "positive"),
    [
        ((0.5, 0.5), "roc_auc", 1),
        ((0.2, 0.8), "roc_auc", 0),
        ((0.99, 0.01), "average_precision", 1),
        ((0.3, 0.3, 0.4), "accuracy", None),
        ((0.9, 0.05, 0.05), "macro_f1", None),
    ],
)
def test_the_default_metric_suits_the_shares_and_each_metric_gets_its_threshold(shares, default, positive):
    _, truth, logits = noisy_classes(shares)
    task = fitted(Classification, truth, len(shares))
    assert task.choose_metric(None) == default and positive in (None, task.positive)
    found = {name: task.scores(truth, calibrated(task, truth, logits, name)[1]) for name in task.metrics}
    for name, own in found.items():
        assert own[name] >= max(other[name] for other in found.values()) - 0.005
        assert own[name] == pytest.approx(task.validate(truth, logits, name).quality, abs=0.03)
    assert min(own["recall"] for own in found[default]["classes"].values()) > 0.2
    with pytest.raises(InputError, match=f"the metrics are {default}"):
        task.choose_metric("r2")


def test_a_rare_class_makes_a_metric_as_noisy_as_few_nodes():
    even, rare = (Classification(("a", "b"), shares) for shares in [(0.5, 0.5), (0.99, 0.01)])
    assert even.effective_nodes(800, "roc_auc") == rare.effective_nodes(800, "accuracy") == 800
    assert rare.effective_nodes(800, "average_precision") == pytest.approx(32, rel=0.02)


def test_calibration_error_is_the_mean_gap_over_bins():
    confidence, correct = np.array([0.9, 0.9, 0.5, 0.5]), np.array([1, 0, 1, 1])
    assert scores.calibration_error(confidence, correct) == pytest.approx((0.4 + 0.5) / 2)


def test_calibration_recovers_a_temperature_and_a_shift():
    rng, shift = np.random.default_rng(0), np.array([0.5, 0, -0.5])
    logits = rng.normal(size=(20_000, 3)) / 4
    truth = rng.multinomial(1, softmax(6 * logits + shift, axis=1)).astype(bool)
    scale, found = fit_scale_and_shift(truth, logits, multi_label=False)
    assert scale == pytest.approx(6, rel=0.03)
    np.testing.assert_allclose(found, shift, atol=0.05)


def test_doubt_recovers_the_share_of_random_labels():
    rng = np.random.default_rng(0)
    logits = 3 * rng.normal(size=(20_000, 4))
    truth = rng.multinomial(1, 0.9 * softmax(1.5 * logits, axis=1) + 0.1 / 4).astype(bool)
    assert fit_doubt(truth, logits) == pytest.approx((1.5, 0.1), rel=0.1)


def test_thresholds_separate_what_can_be_separated():
    probabilities = np.random.default_rng(0).random((300, 2)) / 2
    np.testing.assert_allclose(fit_thresholds(probabilities > 0.3, probabilities), 0.3, atol=0.01)


def test_labels_are_joined_with_their_lowest_probability():
    probabilities = np.array([[0.9, 0.6], [0.2, 0.3]])
    names, lowest = join_labels(("a", "b"), probabilities > 0.5, probabilities)
    assert (list(names), list(lowest)) == (["a|b", ""], [0.6, 0.7])


def test_the_panels_count_as_scikit_learn_does():
    numbers, truth, logits = noisy_classes((0.9, 0.1))
    task = fitted(Classification, truth, 2)
    head, found = calibrated(task, truth, logits, "f1")
    weights, probability = {"thresholds": head.calibration.thresholds.numpy()}, found["probabilities"][:, 1]
    parts = {p.name: p.parts[0] for p in task.panels(truth, found, task.scores(truth, found), weights)}
    counts = np.zeros((2, 2), int)
    for row, column, count, _ in parts["confusion"].cells:
        counts[row, column] = count
    np.testing.assert_array_equal(counts, metrics.confusion_matrix(numbers, found["chosen"][:, 1]))
    assert parts["calibration"].bars[0] == pytest.approx((0, 0.1, numbers[probability < 0.1].mean()))
    (name, (marker,)), (_, curve) = parts["precision-recall"].lines.items()
    precision, recall, _ = metrics.precision_recall_curve(numbers, probability)
    for x, y in [marker, *curve]:
        assert np.hypot(recall - x, precision - y).min() < 1e-6
    assert np.mean((probability > float(name.split()[1])) == found["chosen"][:, 1]) > 0.999
