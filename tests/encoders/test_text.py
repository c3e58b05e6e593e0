import unicodedata

import numpy as np
import pytest
import tensorflow as tf
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize

from tf_coalign.encoders import fit_encoders, inputs, tokens


@pytest.fixture
def kind(request):
    if request.param == "doc2vec":
        request.getfixturevalue("gensim")
    return request.param


def corpus(size):
    rng = np.random.default_rng(0)
    return [" ".join(f"W{word}" for word in rng.zipf(1.5, rng.integers(0, 12))) for _ in range(size)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Graph-based, w12: 3 snake_case!", "graph based w12 3 snake_case"),
        ("ÉCOLE\tМосква\u00a0ΟΔΟΣ", "école москва οδος"),
        ("हिन्दी भाषा। مرحبا 한국어", "हिन्दी भाषा مرحبا 한국어"),
        ("GPU東京都x 猫。犬", "gpu 東 東京 京 京都 都 x 猫 犬"),
        ("データ", "デ デー ー ータ タ"),
        ("ไทย", "ไ ไท ท ทย ย"),
        ("<a><b> c", "a b c"),
        (b"a\xffb\0C", "a b c"),
        ("a≠b ❤️c", "a b c"),
        (" ?! ", ""),
    ],
)
def test_tokens(text, expected):
    assert [
        token.decode() for token in tokens.tokenise(tf.constant([text])).values.numpy()
    ] == unicodedata.normalize("NFD", expected).split()


@pytest.mark.parametrize(("size", "least"), [(40, 1), (800, 2)])
def test_equals_scikit_learn_across_batches(fit, monkeypatch, size, least):
    monkeypatch.setattr(inputs, "BATCH_CELLS", 5000)
    texts = corpus(size)
    encoder, encode = fit("text", texts)
    reference = TfidfVectorizer(sublinear_tf=True, min_df=least).fit(texts)
    assert sorted(encoder.names) == sorted(reference.vocabulary_)
    order = [reference.vocabulary_[word] for word in encoder.names]
    np.testing.assert_allclose(encode(texts), reference.transform(texts).toarray()[:, order], atol=1e-6)


def test_to_counts_takes_idf_out_and_keeps_the_mean_length(fit):
    texts = [text for text in corpus(60) if text]
    encoder, encode = fit("text", texts)
    plain = TfidfVectorizer(sublinear_tf=True, use_idf=False, vocabulary=encoder.names).fit_transform(texts)
    counts = encode(texts) * encoder.to_counts
    np.testing.assert_allclose(normalize(counts), plain.toarray(), atol=1e-6)
    assert np.linalg.norm(counts, axis=1).mean() == pytest.approx(1, abs=1e-5)
    assert (encoder.to_tfidf == 1).all()


def test_the_fitted_table_is_tokenised_once_and_gets_the_features_of_any_other(table, monkeypatch):
    nodes, copy = table(x=("text", corpus(60))), table(x=("text", corpus(60)))
    encoder = fit_encoders({"node": nodes})["node"]
    with monkeypatch.context() as patch:
        patch.setattr(tokens, "tokenise", None)
        features = encoder.transform(nodes)
    np.testing.assert_allclose(features.toarray(), encoder.transform(copy).toarray(), atol=1e-7)
    np.testing.assert_allclose(features.toarray(), encoder.transform(nodes).toarray(), atol=1e-7)


def test_the_cap_keeps_the_words_in_most_texts(fit, monkeypatch):
    monkeypatch.setattr(tokens, "MAX_WORDS", 2)
    encoder, _ = fit("text", ["a b c c c c", "a b", "a d"])
    assert sorted(encoder.names) == ["a", "b"]


@pytest.mark.parametrize("kind", ["text", "doc2vec"], indirect=True)
def test_a_text_encodes_the_same_each_time_and_unknown_text_is_zero(fit, kind):
    _, encode = fit(kind, corpus(40))
    first, other, again = encode(["w1 w2"]), encode(["w3"]), encode(["w1 w2"])
    assert np.array_equal(first, again)
    assert not np.allclose(first, other)
    assert not encode(["", "never seen", "?"]).any()


@pytest.mark.parametrize("kind", ["text", "doc2vec"], indirect=True)
def test_a_column_without_words_has_no_features(fit, kind):
    _, encode = fit(kind, ["", "?"])
    assert encode(["a", "b", ""]).shape == (3, 0)
