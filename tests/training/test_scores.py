"""Scores, calibration and the choice among entrants."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import softmax
from sklearn import metrics
from tf_coalign.training.calibration import fit_doubt, fit_scale_and_shift, fit_thresholds
from tf_coalign.training.scores import calibration_error, score_split

import tf_coalign as coalign
from tf_coalign.training import comparison, verdict


@pytest.mark.parametrize("multi_label", [False, True])
def test_scores_are_scikit_learns(multi_label):
    rng = np.random.default_rng(0)
    probabilities, drawn = rng.random((2, 200, 4))
    truth, decided = (
        v > 0.6 if multi_label else v == v.max(1, keepdims=True) for v in (drawn, probabilities)
    )
    scores = score_split(truth, probabilities, decided, list("abcd"), multi_label=multi_label)
    assert scores["accuracy"] == pytest.approx(metrics.accuracy_score(truth, decided))
    for average in ("macro", "micro"):
        assert scores[f"{average}_f1"] == pytest.approx(metrics.f1_score(truth, decided, average=average))


def test_calibration_error_is_the_mean_gap_over_bins():
    confidence, correct = np.array([0.9, 0.9, 0.5, 0.5]), np.array([1, 0, 1, 1])
    assert calibration_error(confidence, correct) == pytest.approx((0.4 + 0.5) / 2)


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


@pytest.mark.usefixtures("eager", "short_epochs")
def test_a_collapse_into_one_class_loses_and_is_reported(example_graph):
    blind = coalign.Recipe("blind", scale=0, first_hops=(1,), second_hops=(1,))
    alone = coalign.train(example_graph, updates=2, options={"recipe": blind}, verbose=False)
    assert "nearly every node in one class" in alone.metrics["verdict"]
    options = {"recipe": [blind, coalign.Recipe("seeing")]}
    raced = coalign.train(example_graph, updates=6, options=options, verbose=False)
    assert raced.metrics["winner"] == "seeing"
    assert "one class" not in raced.metrics["verdict"]


@pytest.mark.parametrize(
    ("gain", "words"),
    [(0.07, "no clear sign that the edges help: +7.0 points"), (0.2, "probably help: +20.0 points")],
)
def test_the_verdict_claims_no_more_than_validation_shows(example_graph, monkeypatch, gain, words):
    monkeypatch.setattr(verdict, "edge_gain", lambda *_: gain)
    winner = SimpleNamespace(best_epoch={"updates": 1, "collapsed": False}, recipe=None)
    assert f"{words} against content alone, on 49 validation" in verdict.verdict(example_graph, [], winner)


def test_each_repeat_of_a_comparison_has_its_own_split(example_files, monkeypatch):
    splits = set()

    def train(graph, settings):
        splits.add(graph.tables.labels.split.tobytes())
        return SimpleNamespace(headline=lambda split: {}, metrics={"seconds": {"fit": 0}})

    monkeypatch.setattr(comparison, "train", train)
    coalign.compare(coalign.read_graph(*example_files, label="topic", seed=1), ["gcn"], repeats=3)
    assert len(splits) == 3
