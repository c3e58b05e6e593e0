"""The models as ordinary Keras models."""

import keras
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import tf_coalign as coalign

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


@pytest.mark.parametrize("name", ["CoAlign", "CoGL", "ContentOnly", "GCN", "HANE"])
def test_each_model_steps_summarises_and_reloads(graph, name, tmp_path, capsys, example_files):
    model = getattr(coalign, name)(graph.spec, seed=1)
    model.compile(run_eagerly=True)
    before = model.test_on_batch(graph.tensor("train"), return_dict=True)["loss"]
    model.train_on_batch(graph.tensor("train"))
    assert int(model.optimizer.iterations) == 1
    assert model.test_on_batch(graph.tensor("train"), return_dict=True)["loss"] < before
    model.summary()
    assert (
        f"Trainable params: {sum(w.numpy().size for w in model.trainable_weights):,}"
        in capsys.readouterr().out
    )

    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    for ours, theirs in zip(model.optimizers, loaded.optimizers, strict=True):
        np.testing.assert_equal([v.numpy() for v in ours.variables], [v.numpy() for v in theirs.variables])
    papers, cites = map(pd.read_csv, example_files)
    single = coalign.read_graph(papers[:1], cites[:0], like=graph).tensor()
    np.testing.assert_array_equal(loaded(single), model(single))
    assert float(tf.reduce_sum(loaded(single))) == pytest.approx(1)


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
