"""The models as ordinary Keras models."""

import keras
import numpy as np
import pandas as pd
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import tf_coalign as coalign
from tests import reference as ref
from tests.small_graphs import TASKS, task_graph, task_tables
from tf_coalign.registry import MODELS, model_class

LOSSES = ["classification_loss", "content_loss", "generator_loss", "discriminator_loss"]


@pytest.fixture(scope="module")
def graph(example_graph):
    return example_graph


@pytest.fixture(scope="module")
def fitted(graph, tmp_path_factory):
    """CoGL after `fit` with every stock callback, its history, and the folder that they wrote to."""
    folder = tmp_path_factory.mktemp("fit")
    model = coalign.CoGL(graph.spec, seed=0, pairs="nearest")
    model.compile(
        keras.optimizers.Adam(0.02), "sgd", metrics=[keras.metrics.TopKCategoricalAccuracy(2, "top")]
    )
    callbacks = [
        keras.callbacks.EarlyStopping("val_accuracy", patience=3, restore_best_weights=True),
        keras.callbacks.ModelCheckpoint(folder / "best.keras", "val_accuracy", save_best_only=True),
        keras.callbacks.ReduceLROnPlateau("val_accuracy", factor=0.5, patience=2),
        keras.callbacks.TensorBoard(folder / "logs", histogram_freq=2),
        keras.callbacks.CSVLogger(folder / "log.csv"),
        keras.callbacks.TerminateOnNaN(),
        coalign.EmbeddingProjector(graph, folder / "logs"),
    ]
    history = model.fit(
        graph.dataset("train"), validation_data=graph.dataset("val"), epochs=60, callbacks=callbacks
    )
    return model, pd.DataFrame(history.history), folder


def eager_gcn(graph, **options):
    model = coalign.GCN(graph.spec, **options)
    model.compile(run_eagerly=True, steps_per_execution=3)
    return model


def test_early_stopping_restores_the_best_epoch(graph, fitted):
    model, history, _ = fitted
    assert len(history) == history.val_accuracy.argmax() + 4 < 60
    scores = model.evaluate(graph.dataset("val"), return_dict=True, verbose=0)
    assert scores["accuracy"] == pytest.approx(history.val_accuracy.max())
    assert scores["top"] >= scores["accuracy"] > 0.8
    assert [int(optimizer.iterations) for optimizer in model.optimizers] == [10 * len(history)] * 2
    assert history.learning_rate.iloc[-1] <= 0.01 < history.learning_rate.iloc[0]


def test_predict_agrees_with_evaluate_and_a_call(graph, fitted):
    model, history, _ = fitted
    probabilities = model.predict(graph.dataset("val"), verbose=0)
    truth = graph.tables.labels.matrix[graph.nodes("val")].toarray().argmax(axis=1)
    assert (probabilities.argmax(axis=1) == truth).mean() == pytest.approx(history.val_accuracy.max())
    np.testing.assert_allclose(model(graph.tensor("val")), probabilities, atol=1e-5)
    np.testing.assert_array_equal(model.predict_on_batch(graph.tensor("val")), probabilities)


def test_a_class_that_training_lacks_counts_as_an_error():
    label, split = ["a", "b"] * 4 + ["c"] * 2, ["train"] * 4 + ["val"] * 4 + ["test"] * 2
    nodes = pd.DataFrame({"id": range(10), "x": np.linspace(0, 1, 10), "y": label, "split": split})
    graph = coalign.read_graph(nodes, label="y", split_column="split")
    model = coalign.ContentOnly(graph.spec)
    model.second.bias.assign([9.0, 0.0])
    model.compile()
    assert model.evaluate(graph.dataset("test"), verbose=0, return_dict=True)["accuracy"] == 0


def test_loggers_get_every_loss(fitted):
    _, history, folder = fitted
    pd.testing.assert_frame_equal(pd.read_csv(folder / "log.csv")[history.columns], history)
    assert (history[LOSSES] != 0).all(axis=None)
    tags = EventAccumulator(str(folder / "logs" / "train")).Reload().Tags()["tensors"]
    assert {f"epoch_{name}" for name in [*LOSSES, "loss", "accuracy"]} <= set(tags)


def test_the_projector_gets_embeddings_with_labels(fitted, example_files):
    logs = fitted[2] / "logs"
    shown = pd.read_csv(logs / "metadata.tsv", sep="\t", index_col="id").label
    assert shown.to_dict() == pd.read_csv(example_files[0], index_col="id").topic.fillna("(none)").to_dict()
    assert np.loadtxt(logs / "embeddings.tsv").shape == (300, 30)
    assert "embeddings.tsv" in (logs / "projector_config.pbtxt").read_text()


def test_a_checkpoint_holds_the_best_model_and_both_optimizers(fitted):
    model, history, folder = fitted
    loaded = keras.saving.load_model(folder / "best.keras")
    np.testing.assert_equal(loaded.get_weights(), model.get_weights())
    assert [type(optimizer).__name__ for optimizer in loaded.optimizers] == ["Adam", "SGD"]
    assert {int(o.iterations) for o in loaded.optimizers} == {10 * (history.val_accuracy.argmax() + 1)}
    assert loaded.get_compile_config()["metrics"][0]["config"]["k"] == 2


def test_graphs_of_other_sizes(graph, fitted, example_files):
    model = fitted[0]
    papers, cites = map(pd.read_csv, example_files)
    twin = cites.map("twin {}".format), papers.assign(id="twin " + papers.id)
    double = coalign.read_graph(pd.concat([papers, twin[1]]), pd.concat([cites, twin[0]]), like=graph)
    np.testing.assert_allclose(
        model.predict(double.dataset(), verbose=0), np.tile(model(graph.tensor()), (2, 1)), atol=1e-5
    )
    single = coalign.read_graph(papers[:1], cites[:0], like=graph)
    unlinked = coalign.read_graph(papers, cites[:0], like=graph)
    np.testing.assert_allclose(
        model.predict(single.dataset(), verbose=0), model(unlinked.tensor())[:1], atol=1e-5
    )


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("name", list(MODELS))
def test_each_model_learns_each_task_and_reloads(name, task, tmp_path):
    graph = task_graph(task)
    options = {"cogl": {"pairs": "nearest"}, "hane": {"hidden": 8}}.get(name, {})
    model = model_class(name)(graph.spec, seed=1, **options)
    model.compile(model.default_optimizer(learning_rate=0.001), run_eagerly=True, steps_per_execution=2)
    train = graph.dataset("train")
    model.precompute_for(train)
    before = model.evaluate(train, return_dict=True, verbose=0)["loss"]
    curves = model.fit(train, validation_data=train, verbose=0).history
    assert int(model.optimizer.iterations) == 2 and curves["val_loss"][0] < before
    assert (
        {"regression_loss", "mae"} <= set(curves) if task == "regression" else "classification_loss" in curves
    )
    assert ("agreement_loss" in curves) == (name == "coalign")

    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    for ours, theirs in zip(model.optimizers, loaded.optimizers, strict=True):
        np.testing.assert_equal([v.numpy() for v in ours.variables], [v.numpy() for v in theirs.variables])
    assert (loaded.weight_decay, loaded.get_config()) == (model.weight_decay, model.get_config())
    nodes, edges = task_tables(task)
    single = coalign.read_graph(nodes[:1].drop(columns="y"), edges[:0], like=graph).tensor()
    np.testing.assert_array_equal(loaded(single), model(single))
    assert loaded(single).shape == (1, graph.spec.task.width)


def test_one_batch_and_the_summary(graph, capsys):
    model = eager_gcn(graph, seed=1)
    before = model.test_on_batch(graph.tensor("train"), return_dict=True)["loss"]
    model.train_on_batch(graph.tensor("train"))
    assert int(model.optimizer.iterations) == 1
    assert model.test_on_batch(graph.tensor("train"), return_dict=True)["loss"] < before
    model.summary()
    assert (
        f"Trainable params: {sum(w.numpy().size for w in model.trainable_weights):,}"
        in capsys.readouterr().out
    )


def frozen_gcn(graph, **options):
    """Its first loss is that of its predictions."""
    model = coalign.GCN(graph.spec, dropout=0.0, weight_decay=0.0, seed=0)
    model.compile(keras.optimizers.SGD(0.0), run_eagerly=True, steps_per_execution=1, **options)
    return (
        model,
        ref.dense(graph.tables.labels.matrix[graph.nodes("train")]),
        model(graph.tensor("train")).numpy(),
    )


@pytest.mark.parametrize("weights", [{0: 5.0, 2: 0.5}, {"databases": 5.0, "robotics": 0.5}])
@pytest.mark.parametrize("how", ["whole", "sampled", "train"])
def test_class_weight_multiplies_each_nodes_loss(graph, weights, how, eager):
    model, truth, predicted = frozen_gcn(graph)
    expected = keras.losses.CategoricalCrossentropy()(truth, predicted, truth @ [5, 1, 0.5, 1])
    if how == "train":
        (epochs,) = coalign.train(graph, model, class_weight=weights, updates=1).history.values()
        found = epochs[0]["loss"]
    else:
        options = {"batch_size": 999, "fanout": (99, 99)} if how == "sampled" else {}
        dataset = graph.dataset("train", content=False, **options)
        found = model.fit(dataset, class_weight=weights, verbose=0).history["loss"][0]
    assert found == pytest.approx(float(expected), rel=1e-4)


def test_class_weight_names_a_task_that_has_no_use_for_it():
    graph = task_graph("regression")
    with pytest.raises(coalign.InputError, match="this task is regression"):
        eager_gcn(graph).fit(graph.dataset("train"), class_weight={0: 2})


@pytest.mark.parametrize(
    ("task", "loss", "metric"),
    [
        ("classification", keras.losses.CategoricalFocalCrossentropy(), keras.metrics.F1Score("macro")),
        ("classification", keras.losses.CategoricalCrossentropy(label_smoothing=0.2), keras.metrics.AUC()),
        ("multilabel", "binary_crossentropy", keras.metrics.Precision()),
        ("regression", "mse", keras.metrics.R2Score()),
        ("regression", keras.losses.LogCosh(), keras.metrics.MeanAbsolutePercentageError()),
    ],
)
def test_a_users_loss_and_metric_get_what_keras_would_give_them(task, loss, metric, tmp_path):
    graph = task_graph(task)
    model, truth, predicted = frozen_gcn(graph, loss=loss, metrics=[metric])
    expected = np.mean(keras.losses.get(loss)(truth, predicted)), float(metric(truth, predicted))
    model.save(tmp_path / "model.keras")
    found = model.fit(graph.dataset("train"), verbose=0).history
    assert (found["loss"][0], found[metric.name][0]) == pytest.approx(expected, rel=1e-3, abs=1e-5)
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    loaded.run_eagerly, loaded.jit_compile = True, False
    found = loaded.evaluate(graph.dataset("train"), verbose=0, return_dict=True)
    assert (found["loss"], found[metric.name]) == pytest.approx(expected, rel=1e-3, abs=1e-5)


def test_sparse_losses_and_metrics_get_class_numbers_and_logits(graph):
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model, truth, predicted = frozen_gcn(
        graph, loss=loss, metrics=["accuracy", "sparse_categorical_accuracy"]
    )
    found = model.evaluate(graph.dataset("train"), verbose=0, return_dict=True)
    assert found["loss"] == pytest.approx(-np.log(predicted[truth > 0]).mean(), rel=1e-4)
    assert found["sparse_categorical_accuracy"] == pytest.approx(found["accuracy"])


def test_train_calls_keras_callbacks_and_reports_a_users_metric(graph, tmp_path, eager):
    model = coalign.GCN(graph.spec, seed=0)
    model.compile(metrics=[keras.metrics.TopKCategoricalAccuracy(2, "top")], steps_per_execution=2)
    never = {"monitor": "val_top", "mode": "max", "min_delta": 9}
    callbacks = [
        keras.callbacks.EarlyStopping(patience=3, restore_best_weights=True, **never),
        keras.callbacks.ReduceLROnPlateau(factor=0.5, patience=2, **never),
        keras.callbacks.ModelCheckpoint(tmp_path / "best.keras", "val_loss", save_best_only=True),
        keras.callbacks.TensorBoard(tmp_path / "logs"),
        keras.callbacks.CSVLogger(tmp_path / "log.csv"),
    ]
    (epochs,) = coalign.train(graph, model, callbacks=callbacks).history.values()
    log = pd.read_csv(tmp_path / "log.csv")
    assert len(log) == len(epochs) == 4
    assert log.learning_rate.tolist() == pytest.approx([0.01, 0.01, 0.01, 0.005])
    assert log.val_top.tolist() == pytest.approx([epoch["val_top"] for epoch in epochs])
    best = keras.saving.load_model(tmp_path / "best.keras")
    scores = best.evaluate(graph.dataset("val"), verbose=0, return_dict=True)
    assert scores["loss"] == pytest.approx(log.val_loss.min(), rel=1e-4)
    assert "epoch_top" in EventAccumulator(str(tmp_path / "logs" / "validation")).Reload().Tags()["tensors"]


def test_a_sampled_epoch_uses_every_batch_once(graph):
    model = coalign.GCN(graph.spec, seed=0)
    model.compile()
    batches = graph.dataset("train", batch_size=11, fanout=(4, 4), content=False)
    history = model.fit(batches, epochs=3, verbose=0).history
    assert int(model.optimizer.iterations) == 3 * 13  # 143 training nodes
    assert history["loss"][-1] < 0.9 * history["loss"][0]


def test_the_same_seed_gives_the_same_weights(graph):
    def weights(seed):
        keras.utils.set_random_seed(seed)
        model = eager_gcn(graph)
        model.fit(graph.dataset("train", content=False), verbose=0)
        assert int(model.optimizer.iterations) == 3
        return np.concatenate([weight.ravel() for weight in model.get_weights()])

    first = weights(3)
    np.testing.assert_array_equal(first, weights(3))
    assert not np.array_equal(first, weights(4))


def test_wrong_inputs_are_explained(graph, example_files):
    model = eager_gcn(graph)
    for method in (model.fit, model.evaluate, model.predict):
        with pytest.raises(coalign.InputError, match=r"takes a `graph.dataset\(split\)`. Received: Graph"):
            method(graph)
    with pytest.raises(coalign.InputError, match="validation_data"):
        model.fit(graph.dataset("train"), validation_data=graph.tensor("val"))
    other = coalign.read_graph(*example_files, label="topic", drop="year")
    with pytest.raises(coalign.InputError, match="like=graph"):
        model.predict(other.dataset(), verbose=0)
