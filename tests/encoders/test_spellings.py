"""Other spellings of a word, a category, an id or a weight give the same answer."""

import sys
import unicodedata

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

import tf_coalign as coalign
from tf_coalign.encoders import NodeEncoder, fit_encoders
from tf_coalign.encoders.categories import CategoryEncoder
from tf_coalign.encoders.text import TextEncoder
from tf_coalign.encoders.unicode import decompose
from tf_coalign.encoders.vocabulary import choose
from tf_coalign.serving.ids import IdTable

WORDS = ["café", "Việt", "한국어", "データ", "Ångström", "ἄνθρωπος", "йод", "plain"]
FORMS = [("NFC", "NFD"), ("NFD", "NFC")]


def spelled(form, words=WORDS):
    return [unicodedata.normalize(form, word) for word in words]


def decomposed(texts):
    return [text.decode() for text in decompose(tf.constant(texts, tf.string)).numpy()]


def test_every_character_decomposes_as_in_python():
    characters = [chr(point) for point in range(sys.maxunicode + 1)]
    characters = [c for c in characters if unicodedata.category(c) not in ("Cs", "Cn", "Co")]
    texts = ["".join(characters[start : start + 500]) for start in range(0, len(characters), 500)]
    assert decomposed(texts) == spelled("NFD", texts)


@settings(max_examples=100)
@given(
    st.lists(st.text("a\0 éệǖᾅ각가\u0301\u0323\u0325\u0308\u0344\u0345\u0f73\u3099", max_size=8), max_size=4)
)
def test_marks_are_ordered_as_in_python(texts):
    assert decomposed(texts) == spelled("NFD", texts)


@pytest.mark.parametrize("kind", ["text", "category"])
@pytest.mark.parametrize(("trained", "asked"), FORMS)
def test_both_forms_of_accents_give_the_same_features(fit, serve, kind, trained, asked):
    encoder, encode = fit(kind, spelled(trained))
    expected, served = encode(spelled(trained)), serve(encoder)(x=spelled(asked))
    assert len(np.unique(expected, axis=0)) == len(WORDS)
    np.testing.assert_array_equal(encode(spelled(asked)), expected)
    np.testing.assert_allclose(served["features"], expected, atol=1e-6)
    assert not served["unknown"].any()
    assert (
        encoder.names
        == fit(kind, spelled(trained) + spelled(asked))[0].names
        == spelled("NFC", encoder.names)
    )


def test_categories_forgive_spelling_and_keep_real_differences(fit, serve):
    common = ["Pro", "3", "4.0", "3.1", "3.10", "Aa", "AA", "Été", ""]
    encoder, encode = fit("category", [*common * 20, "PRO", "once", "3.0", "3.0"])
    found = {"pro": "Pro", "PRO": "Pro", " Pro\u00a0": "Pro", "3.0": "3", "4": "4", "4.00": "4", "éTÉ": "Été"}
    found |= {value: value for value in ["3.1", "3.10", "Aa", "AA"]}
    unknown, missing = ["aa", "once", "new", "3.100", b"\xffpro"], ["", "  "]
    served = serve(encoder)(x=[*found, *unknown, *missing])
    names = [encoder.names[index] for index in served["features"].argmax(axis=1)]
    assert names == [f"x={value}" for value in found.values()] + ["x (other)"] * 7
    assert served["unknown"].tolist() == [0] * len(found) + [1] * 5 + [0] * 2
    assert served["unknown"].dtype == np.int32
    np.testing.assert_array_equal(encode(list(found)), served["features"][: len(found)])


def test_unknown_values_add_up_over_columns(table):
    nodes = table(a=("category", ["x", "y"]), b=("category", ["x", "y"]), t=("text", ["x", "y"]))
    inputs = {"a": ["x", "?", "?"], "b": ["", "y", "?"], "t": ["z"] * 3}
    assert fit_encoders({"node": nodes})["node"].unknown_values(inputs).numpy().tolist() == [0, 1, 2]


def test_encoders_of_format_1_know_exact_spellings_only():
    composed, other = spelled("NFC", ["é"]) + spelled("NFD", ["é"])
    _, table = choose(np.array([composed], object), np.ones(1), least=1, most=1)
    category = CategoryEncoder("c", ["é", "other"], {"table": table, "length": np.float32(1)})
    encoder = NodeEncoder([category, TextEncoder("t", ["é"], {"table": table, "idf": np.ones(1, "f")})])
    inputs = dict.fromkeys("ct", (composed, other, "É", ""))
    assert tf.sparse.to_dense(encoder(inputs)).numpy().tolist() == [
        [1, 0, 1],
        [0, 1, 0],
        [0, 1, 1],
        [0, 1, 0],
    ]
    assert encoder.unknown_values(inputs).numpy().tolist() == [0, 1, 1, 0]


def neighbours(ids, *lists):
    edges, unknown = ids.links(tf.constant(lists), 7.0)
    return edges.source.numpy().tolist(), edges.weight.numpy(), unknown.numpy().tolist()


@pytest.mark.parametrize(("trained", "asked"), FORMS)
def test_both_forms_of_an_id_find_its_row(trained, asked):
    ids, rows = IdTable(pd.Index(spelled(trained))), list(range(len(WORDS)))
    assert ids.rows(tf.constant([*spelled(asked), "cafe", b"\xff"])).numpy().tolist() == [*rows, -1, -1]
    found, _, unknown = neighbours(ids, " | ".join(spelled(asked)))
    assert (found, unknown) == (rows, [0])


def test_ids_that_differ_only_in_form_stay_apart():
    both = ["\u00c5", "A\u030a"]
    assert IdTable(pd.Index(both)).rows(tf.constant([*both, "\u212b"])).numpy().tolist() == [0, 1, -1]


@pytest.fixture(scope="module")
def ids():
    return IdTable(pd.Index(["p6", "p7"]))


@pytest.mark.parametrize(
    "number",
    [
        "0.012345678901234567",
        ".5",
        "5.",
        "1000000000",
        "+2",
        "1E+003",
        " 2.5 ",
        "0",
        "0e399",
        "1e-320",
        "0" * 50 + "3",
    ],
)
def test_a_weight_is_any_printed_float(ids, number):
    found, weights, unknown = neighbours(ids, f"p6={number}|p7")
    assert (found, unknown) == ([0, 1], [0])
    np.testing.assert_allclose(weights, [np.float32(number), 7], rtol=1e-6)


@given(st.floats(1e-30, 1e300), st.sampled_from(["", "f", ".60f", "e", ".30E", "g"]))
def test_weights_equal_pythons(ids, weight, style):
    text = format(weight, style)
    expected = min(float(text), float(np.finfo("f").max))
    np.testing.assert_allclose(neighbours(ids, f"p6={text}")[1], [expected], rtol=1e-6)


def test_a_bare_export_answers_the_same_for_both_forms(tmp_path):
    words = WORDS * 5
    names = [f"{word}{row}" for row, word in enumerate(words)]
    nodes = pd.DataFrame({"id": names, "title": words, "plan": words, "y": list("ab") * 20})
    edges = pd.DataFrame({"source": names[:-2], "target": names[2:]})
    graph = coalign.read_graph(nodes, edges, label="y", kinds={"title": "text", "plan": "category"})
    run = coalign.train(graph, model="gcn", updates=5)
    loaded = tf.saved_model.load(coalign.export(run.model, graph, tmp_path))

    def ask(form):
        ids, texts = tf.constant(spelled(form, names)), tf.constant(spelled(form, words))
        new = loaded.signatures["new_nodes"](title=texts, plan=texts, neighbours=ids + "=.5")
        return loaded.signatures["serving_default"](id=ids), new

    (known, new), (composed_known, composed_new) = ask("NFD"), ask("NFC")
    assert known["known"].numpy().all()
    assert not new["unknown_neighbours"].numpy().any()
    np.testing.assert_array_equal(known["probabilities"], composed_known["probabilities"])
    np.testing.assert_array_equal(new["probabilities"], composed_new["probabilities"])
