"""The `sentence` kind, on the real default model. In CI these tests cannot skip."""

import shutil
import unicodedata

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

import tf_coalign as coalign
from tests.optional import need
from tf_coalign.encoders import embedder as embedding
from tf_coalign.encoders import fit_encoders, hub, load_encoders, save_encoders, sentences

ANIMALS = [
    "the cat sleeps",
    "a dog barks loudly",
    "horses gallop",
    "my rabbit eats carrots",
    "lions hunt at night",
]
MONEY = [
    "stocks fell",
    "the bank raised interest rates",
    "inflation is high",
    "bond yields rise",
    "tax revenue",
]
TEXTS = [*ANIMALS, *MONEY, ""]
UNSEEN = ["kitten and puppy", "mortgage loan"]  # they share no word with the others


@pytest.fixture(scope="module")
def embedder():
    need("keras_hub"), need("tensorflow_text")
    return embedding.load_embedder(sentences.DEFAULT_MODEL, "")[0]


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TF_COALIGN_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_short_batches_give_the_vectors_of_full_padding(embedder, monkeypatch):
    monkeypatch.setattr(embedding, "CALL_TEXTS", 12)
    texts = np.array([*TEXTS, "word " * 300, *ANIMALS * 5, *UNSEEN], object)
    padded = embedder._model(embedder._preprocessor(tf.constant(texts[8:12]))).numpy()
    vectors = embedder.embed_all(texts)
    np.testing.assert_allclose(vectors[8:12], padded, atol=1e-5)
    np.testing.assert_allclose(embedder(tf.constant(texts)), vectors, atol=1e-5)


def test_accents_do_not_make_unknown_words(embedder):
    vectors = embedder(tf.constant(["cafe", "café", unicodedata.normalize("NFD", "Café")])).numpy()
    np.testing.assert_allclose(vectors, vectors[[0, 0, 0]], atol=1e-5)


def test_features_are_the_words_and_then_the_meaning(embedder, fit):
    (encoder, encode), (words, encode_words) = fit("sentence", TEXTS), fit("text", TEXTS)
    assert encoder.names == words.names + [f"x[{index}]" for index in range(9)]
    assert encoder.to_counts.shape == (encoder.width,)
    features, unseen = encode(TEXTS), encode(UNSEEN)
    np.testing.assert_array_equal(features[:, : words.width], encode_words(TEXTS))
    assert not features[-1].any()
    assert not unseen[:, : words.width].any()
    assert ((unseen @ features[:5].mean(axis=0) > 0) == [True, False]).all()

    vectors = embedder(tf.constant(TEXTS[:-1])).numpy().astype(float)
    centred, meaning = vectors - vectors.mean(axis=0), features[:-1, words.width :]
    np.testing.assert_allclose(
        meaning @ meaning.T, centred @ centred.T / centred.var(axis=0).sum(), atol=1e-4
    )


def test_components_equal_a_singular_value_decomposition(monkeypatch):
    monkeypatch.setattr(sentences, "COMPONENTS", 3)
    vectors = np.random.default_rng(0).normal(1, np.arange(1, 7), (50, 6)).astype("f")
    mean, basis = sentences.principal_components(vectors)
    left, sizes, _ = np.linalg.svd(vectors - vectors.mean(axis=0, dtype=float), full_matrices=False)
    expected = left[:, :3] * sizes[:3] / np.sqrt(np.square(sizes[:3]).sum() / 50)
    np.testing.assert_allclose(abs((vectors - mean) @ basis), abs(expected), atol=1e-5)


@pytest.mark.parametrize("texts", [["", ""], ["one", "one"], ["?", "!"]])
def test_degenerate_columns_give_finite_features(embedder, fit, texts):
    encoder, encode = fit("sentence", texts)
    inputs = {"x": ["one two", ""]}
    np.testing.assert_allclose(tf.sparse.to_dense(encoder(inputs)), encode(inputs["x"]), atol=1e-4)


def test_each_text_is_embedded_once(embedder, fit, cache, monkeypatch):
    seen, embed_all = [], embedder.embed_all
    monkeypatch.setattr(embedder, "embed_all", lambda texts: seen.extend(texts) or embed_all(texts))
    first = fit("sentence", TEXTS * 2)[1](TEXTS)
    fit("sentence", [*UNSEEN, *ANIMALS])
    assert sorted(seen) == sorted([*ANIMALS, *MONEY, *UNSEEN])
    for entry in cache.rglob("*.npz"):
        entry.write_bytes(entry.read_bytes()[:1000])
    np.testing.assert_allclose(fit("sentence", TEXTS * 2)[1](TEXTS), first, atol=1e-5)
    monkeypatch.setenv("TF_COALIGN_CACHE", str(entry / "cache"))  # cannot be made
    np.testing.assert_allclose(fit("sentence", TEXTS * 2)[1](TEXTS), first, atol=1e-5)


def test_a_folder_is_a_model_and_must_not_change(embedder, table, tmp_path):
    folder = shutil.copytree(hub.download(sentences.DEFAULT_MODEL), tmp_path / "model")
    nodes = table(x=(f"sentence:{folder}", TEXTS))
    encoders = fit_encoders({"node": nodes})
    assert encoders["node"].encoders[0].state.arrays["model"].tolist() == [str(folder), "", embedder.digest]
    encoders["node"].encoders[0].state.arrays["model"][2] = "other"
    save_encoders(encoders, tmp_path)
    with pytest.raises(coalign.InputError, match="another version"):
        load_encoders(tmp_path)["node"].transform(nodes)


def test_a_model_is_downloaded_even_if_its_cache_cannot_be_written(embedder, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "file" / "hub"))
    monkeypatch.setattr(hub, "_WANTED", ["config.json"])
    assert (hub.download(sentences.DEFAULT_MODEL) / "config.json").is_file()


def test_a_folder_without_a_model_is_named(embedder, fit, tmp_path):
    with pytest.raises(coalign.InputError, match=r"Cannot load the sentence encoder .*test_a_folder"):
        fit(f"sentence:{tmp_path}", TEXTS)


def test_without_the_extra_reading_stops(hide, example_files):
    hide("tensorflow_text")
    with pytest.raises(coalign.InputError, match=r"tensorflow_text.*\[text\]"):
        coalign.read_graph(*example_files, label="topic", kinds={"title": "sentence"})


def test_a_run_opens_without_the_model_and_its_export_reads_raw_text(embedder, hide, monkeypatch, tmp_path):
    ids = [f"n{row}" for row in range(40)]
    nodes = pd.DataFrame({"id": ids, "title": TEXTS[:-1] * 4, "y": (["animal"] * 5 + ["money"] * 5) * 4})
    graph = coalign.read_graph(nodes, label="y", kinds={"title": "sentence"})
    trained = coalign.train(graph, model="gcn", updates=40, out=tmp_path / "run")

    embedding.load_embedder.cache_clear()
    hide("keras_hub", "tensorflow_text", "huggingface_hub")
    run = coalign.load_run(tmp_path / "run")
    pd.testing.assert_frame_equal(run.predictions(), trained.predictions())
    with pytest.raises(coalign.InputError, match=r"\[text\]"):
        coalign.export(run.model, run.graph, tmp_path / "export")
    monkeypatch.undo()

    export = coalign.export(run.model, run.graph, tmp_path / "export")
    stored = sum(file.stat().st_size for file in export.rglob("*") if file.is_file())
    assert 1 < stored / sum(weight.numpy().nbytes for weight in embedder.weights) < 1.1
    answers = coalign.Client(export).predict(nodes.assign(id=nodes["id"] + "-new"))
    np.testing.assert_allclose(answers["probability"], run.predictions()["probability"], atol=1e-4)
    assert answers["label"].tolist() == run.predictions()["label"].tolist()
    new_nodes = tf.saved_model.load(export).signatures["new_nodes"]
    for titles in [[], [b"\xff\xc3", b"", b"\0", b"a" * 5000] * 5]:
        inputs = {name: tf.constant(titles, tf.string) for name in new_nodes.structured_input_signature[1]}
        probabilities = new_nodes(**inputs)["probabilities"].numpy()
        np.testing.assert_allclose(probabilities.sum(axis=1), np.ones(len(titles)), atol=1e-5)
