"""The backbones that read labels as inputs, and ensembles."""

from dataclasses import replace

import keras
import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.ensemble import ExtraTreesRegressor

import tf_coalign as coalign
from tests import reference as ref
from tests.serving.checks import assert_served_as_inside
from tests.small_graphs import TASKS, plain_graph, task_graph, task_tables, typed_graph
from tf_coalign.graph.view import view_of
from tf_coalign.models import ridge
from tf_coalign.models.forest import Forest
from tf_coalign.ops.random_masks import RandomMasks


def with_another_label(graph, node):
    matrix = graph.tables.labels.matrix.tolil()
    matrix[[node]] = np.roll(matrix[[node]].toarray(), 1)
    return graph.with_labels(replace(graph.tables.labels, matrix=matrix.tocsr()))


@pytest.mark.parametrize("sparse", [True, False])
def test_cross_fitted_ridge_is_one_ridge_regression_for_each_fit(monkeypatch, sparse):
    monkeypatch.setattr(ridge, "STEPS", 60)  # to convergence
    monkeypatch.setattr(ridge, "PENALTIES", (2.0,))
    rng = np.random.default_rng(0)
    lefts = [
        sp.random_array((30, 40), density=0.1, format="csr", dtype=np.float32, rng=rng) for _ in range(2)
    ]
    features = [rng.normal(size=(40, width)).astype(np.float32) / 2 for width in (5, 3)]
    targets, included = rng.normal(size=(30, 2)).astype(np.float32), rng.random((30, 4)) < 0.7
    blocks = [
        ridge.Product(a, sp.csr_array(x) if sparse else x) for a, x in zip(lefts, features, strict=True)
    ]
    found = np.concatenate(ridge.cross_fitted_ridge(blocks, targets, included))
    design = np.hstack([ref.dense(a) @ x for a, x in zip(lefts, features, strict=True)])
    for fit, rows in enumerate(included.T):
        x = design[rows]
        expected = np.linalg.solve(x.T @ x + 2 * np.eye(8), x.T @ targets[rows])
        np.testing.assert_allclose(found[:, fit], expected, atol=1e-4)


@pytest.mark.parametrize(("signal", "shrinks"), [(0.0, True), (3.0, False)])
def test_the_ridge_penalty_follows_the_error_on_left_out_rows(signal, shrinks):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 100)).astype(np.float32) / 10
    targets = (signal * x @ rng.normal(size=(100, 1)) + rng.normal(size=(200, 1)) / 3).astype(np.float32)
    block = ridge.Product(sp.eye_array(200, dtype=np.float32, format="csr"), x)
    (weights,) = ridge.cross_fitted_ridge([block], targets, (np.arange(200) % 5)[:, None] != np.arange(6))
    middling = np.linalg.solve(x.T @ x + 2 * np.eye(100), x.T @ targets)
    assert (np.linalg.norm(weights[:, -1]) < np.linalg.norm(middling)) == shrinks


def test_the_forest_gives_the_mean_of_the_leaves_that_a_row_reaches(monkeypatch):
    fitted, fit = [], ExtraTreesRegressor.fit
    monkeypatch.setattr(ExtraTreesRegressor, "fit", lambda *given: fitted.append(fit(*given)) or fitted[0])
    rng = np.random.default_rng(0)
    x, new = rng.normal(size=(2, 300, 6)).astype(np.float32)
    forest = Forest(2)
    forest.fit(x, np.c_[x[:, 0] > 0, x[:, 1] * x[:, 2]], np.ones(300), seed=0)
    np.testing.assert_allclose(forest(new), fitted[0].predict(new), atol=1e-5)


@pytest.mark.parametrize("make", [plain_graph, typed_graph])
def test_a_training_row_of_the_aggregates_does_not_hold_its_own_label(make):
    """Only the mean of all labels moves, by one part in their number."""
    graph = make(600)

    def rows(graph):
        view = view_of(graph.tensor("train", content=False), graph.spec)
        view = replace(view, seeds=view.seeds._replace(weight=view.seeds.node))  # tells the rows apart
        found = coalign.AggregateMLP(graph.spec, seed=0).precompute(view, training=True)
        values = np.hstack([found.inputs, found.estimates.numpy().reshape(len(found.inputs), -1)])
        return values[np.argsort(found.weight)]

    train, before = graph.nodes("train"), rows(graph)
    for row in np.argsort(-ref.adjacency(graph.tables)[np.ix_(train, train)].sum(axis=1))[:2]:
        change = np.abs(rows(with_another_label(graph, train[row])) - before).max(axis=1)
        assert change[row] < 5 / len(train) and change.max() > 0.1


@pytest.mark.parametrize("make", [plain_graph, typed_graph])
def test_the_residual_network_is_scored_only_on_labels_that_it_cannot_see(make):
    graph = make()
    model, train = coalign.ResidualGNN(graph.spec, depth=3, seed=0), graph.nodes("train")

    def training_pass(graph):
        return model.forward(view_of(graph.tensor("train"), graph.spec), RandomMasks(7))

    before = training_pass(graph)
    scored = before.scored.numpy()[train] > 0
    assert 0 < scored.mean() < 1
    for node in train[scored][:3]:
        np.testing.assert_array_equal(training_pass(with_another_label(graph, node)).logits, before.logits)
    shown = [training_pass(with_another_label(graph, node)).logits for node in train[~scored][:3]]
    assert np.abs(np.array(shown) - before.logits).max() > 1e-3


@pytest.mark.parametrize("task", TASKS)
def test_an_ensemble_saves_loads_and_exports(task, tmp_path):
    graph = task_graph(task)
    members = [
        coalign.AggregateMLP(graph.spec, seed=0),
        *(coalign.ResidualGNN(graph.spec, depth=2) for _ in "ab"),
    ]
    if task == "classification":
        members[2] = coalign.CoAlign(
            graph.spec, recipe=coalign.Recipe("a", first_hops=(1,), second_hops=(1,), mixer=1)
        )
    members[0].precompute(graph.tensor("train"), training=True)
    model = coalign.Ensemble(graph.spec, members=members, factors=[0.5, 0.3, 0.4])
    model.compile(run_eagerly=True)
    logits = [coalign.Run(graph, part).outputs["logits"] for part in (model, *members)]
    np.testing.assert_allclose(logits[0], np.tensordot(model.factors, logits[1:], 1), atol=1e-5)
    with pytest.raises(coalign.InputError, match="`fit` each of its `members`"):
        model.fit(graph.dataset("train"), verbose=0)

    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    np.testing.assert_array_equal(loaded(graph.tensor()), model(graph.tensor()))
    assert_served_as_inside(coalign.Run(graph, loaded), tmp_path / "export", *task_tables(task))
