"""The search, the ensemble and the verdict, on made-up scores."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tf_coalign as coalign
from tests.small_graphs import plain_graph
from tf_coalign.training.ensembling import choose_members
from tf_coalign.training.search import Search
from tf_coalign.training.trials import Candidate, Stage, Trial
from tf_coalign.training.validation import ValidationSet
from tf_coalign.training.verdict import describe_edges, describe_search, edge_gain

UPDATES = 400


def candidate(name, **options):
    return Candidate(name, f"is {name}", UPDATES, **options)


def stage(*candidates, patience=UPDATES, **options):
    made = [candidate(one) if isinstance(one, str) else one for one in candidates]
    return Stage(None, made, {}, rung=50, patience=patience, **options)


def search(stages, curves, *, thorough=False):
    """Each curve is a score, or a function from the updates to one. NaN diverges."""

    def advance(trial, updates):
        while trial.status == "running" and trial.done < updates:
            done, curve = trial.done + 10, curves[trial.name]
            score = curve(done) if callable(curve) else curve
            scores = {"val_score": score, "val_quality": score, "collapsed": 0, "diverged": math.isnan(score)}
            trial.record({"updates": done, **scores})

    found = Search(Trial, advance, validation_nodes=5000, finalists=2, thorough=thorough)
    found.run(stages)
    return found, {trial.name: trial for trial in found.trials}


@given(st.lists(st.floats(0.1, 0.9), min_size=1, max_size=6), st.booleans())
def test_the_best_is_trained_to_its_end_and_none_is_left_running(scores, thorough):
    curves = {str(number): score for number, score in enumerate(scores)}
    _, trials = search([stage(*curves)], curves, thorough=thorough)
    assert max(trial.score for trial in trials.values() if trial.status == "finished") == max(scores)
    assert all(trial.status != "running" and trial.done <= UPDATES for trial in trials.values())


def test_a_hopeless_candidate_is_dropped_and_a_rising_one_is_not():
    curves = {"steady": 0.8, "hopeless": 0.2, "rising": lambda done: min(0.95, 0.25 + done / 100)}
    found, trials = search([stage(*curves)], curves)
    assert trials["hopeless"].status == "dropped" and trials["hopeless"].done < UPDATES / 2
    assert found.best_score == trials["rising"].score == 0.95


def test_a_diverged_leader_is_not_chosen():
    curves = {"wild": lambda done: 0.9 if done < 30 else math.nan, "tame": 0.5}
    found, trials = search([stage(*curves)], curves)
    assert (trials["wild"].status, trials["tame"].status, found.best_score) == ("diverged", "finished", 0.5)


def test_patience_ends_a_trial_that_stopped_improving():
    _, trials = search([stage("only", patience=50)], {"only": lambda done: min(done, 100) / 200})
    assert (trials["only"].done, trials["only"].best_epoch["updates"]) == (150, 100)


@pytest.mark.parametrize("thorough", [False, True])
def test_only_a_promising_candidate_is_refined(thorough):
    good, bad = (candidate(name, refinements=(candidate(f"{name}+"),)) for name in ("good", "bad"))
    curves = {"good": 0.8, "good+": 0.85, "bad": 0.2, "bad+": 0.2}
    _, trials = search([stage(good, bad)], curves, thorough=thorough)
    assert "good+" in trials and ("bad+" in trials) == thorough


@pytest.mark.parametrize(
    ("alone", "thorough", "tried"), [(0.8, False, False), (0.8, True, True), (0.4, False, True)]
)
def test_a_costly_stage_on_edges_waits_for_a_sign_that_they_help(alone, thorough, tried):
    first = stage("edges", candidate("alone", baseline_of="edges"))
    curves = {"edges": 0.8, "alone": alone, "costly": 0.8}
    found, trials = search([first, stage("costly", needs_edges=True)], curves, thorough=thorough)
    assert ("costly" in trials, "costly" in found.skipped) == (tried, not tried)
    assert edge_gain(found.trials) == pytest.approx(0.8 - alone)
    verdict = " ".join(describe_search(found.trials, found.skipped, {"edges": 1.0}, "accuracy"))
    assert "Chose 'edges'" in verdict and ("Skipped costly" in verdict) != tried


@pytest.mark.parametrize(("nodes", "words"), [(20, "no clear sign"), (20_000, "probably help")])
def test_the_verdict_claims_no_more_than_validation_shows(nodes, words):
    sentence = describe_edges(0.05, "accuracy", nodes, nodes)
    assert words in sentence and "+5.0 points of accuracy" in sentence


@pytest.fixture(scope="module")
def made_up():
    """The validation nodes, and a maker of trials whose logits are the truth plus noise of their own."""
    validation = ValidationSet(plain_graph(2000), None)

    def trial(seed, signal=1.0, scale=1.0):
        noise = np.random.default_rng(seed).normal(size=validation.truth.shape)
        outputs = (scale * (signal * validation.truth.toarray() + noise)).astype(np.float32)
        score = validation.task.validate(validation.truth, outputs, validation.metric).score
        made = stage(f"{seed} at {scale}")
        return Trial(made.candidates[0], made, [{"val_score": score}], "finished", best_outputs=outputs)

    return SimpleNamespace(validation=validation, trial=trial)


@pytest.mark.parametrize("most", [1, 2, 3])
def test_models_with_independent_mistakes_are_joined(made_up, most):
    trials, validation = [made_up.trial(1), made_up.trial(2, scale=4), made_up.trial(3)], made_up.validation
    members = choose_members(trials, validation, most)
    assert len(members) == most and sum(member.weight for member in members) == pytest.approx(1)
    joined = sum(member.factor * member.trial.best_outputs for member in members)
    gain = validation.task.validate(validation.truth, joined, "accuracy").score - max(t.score for t in trials)
    assert gain > 0.05 if most > 1 else gain == pytest.approx(0)


def test_a_useless_model_is_left_out(made_up):
    good = made_up.trial(1)
    (member,) = choose_members([made_up.trial(2, signal=0), good], made_up.validation, 3)
    assert member.trial is good


def test_no_model_is_an_error(made_up):
    made = stage("wild")
    with pytest.raises(coalign.TrainingError, match="NaN"):
        choose_members([Trial(made.candidates[0], made, status="diverged")], made_up.validation, 3)
