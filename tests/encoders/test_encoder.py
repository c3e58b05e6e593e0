import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import tensorflow as tf
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from tf_coalign.encoders import fit_encoders, load_encoders, save_encoders
from tf_coalign.encoders import paragraph_vectors as paragraph
from tf_coalign.encoders.inputs import raw_values
from tf_coalign.errors import InputError
from tf_coalign.io.tables import Column, NodeTable


def raw_inputs(table):
    """Each column as the dense array that an export takes."""
    inputs = {name: raw_values(column) for name, column in table.columns.items()}
    return {name: values.toarray() if sp.issparse(values) else values for name, values in inputs.items()}


@pytest.fixture(scope="module")
def every_kind(table, gensim):
    def make(rows):
        rng = np.random.default_rng(0)
        texts = [f"secretword{row // 2} secretword{row % 7} 東京" for row in range(rows)]
        return table(
            title=("text", texts),
            year=("number", np.append(np.nan, rng.integers(1990, 2020, rows - 1))),
            abstract=("doc2vec", texts),
            country=("category", [f"secretland{row // 2}" for row in range(rows)]),
            day=("date", (np.datetime64("2001-01-01T00:00:00") + rng.integers(0, 10**9, rows)).astype(str)),
            embedding=("vector", rng.normal(size=(rows, 5)).astype("f")),
            counts=("vector", sp.csr_array(rng.poisson(0.3, (rows, 9)).astype("f"))),
        )

    return make


@pytest.fixture(scope="module")
def nodes(every_kind):
    return every_kind(100)


@pytest.fixture(scope="module")
def encoder(nodes):
    return fit_encoders({"node": nodes})["node"]


def export(encoder, folder):
    root = tf.Module()
    root.encoder = encoder
    # to_dense refuses indices that are not in row-major order.
    root.encode = tf.function(lambda inputs: tf.sparse.to_dense(encoder(inputs)), [encoder.specs])
    tf.saved_model.save(root, str(folder))
    return folder


@pytest.fixture(scope="module")
def exported(encoder, tmp_path_factory):
    return export(encoder, tmp_path_factory.mktemp("export"))


@pytest.fixture(scope="module")
def ask(encoder, exported):
    root = tf.saved_model.load(str(exported))
    return lambda raw: root.encode(
        {k: tf.constant(v, encoder.specs[k].dtype) for k, v in raw.items()}
    ).numpy()


def test_the_export_equals_transform_in_batches_of_any_size(encoder, nodes, ask):
    features, raw = encoder.transform(nodes), raw_inputs(nodes)
    assert (features.dtype, features.shape) == (np.float32, (100, encoder.width))
    assert len(encoder.names) == len(encoder.columns) == encoder.width
    for rows in [slice(None), slice(7, 8), slice(0, 0)]:
        served = ask({name: values[rows] for name, values in raw.items()})
        np.testing.assert_allclose(served, features[rows].toarray(), atol=1e-5)


@pytest.mark.parametrize(("string", "number"), [(b"", np.nan), (b"\xff\xc3", np.inf), (b"1-2-3", -np.inf)])
def test_bad_values_count_as_missing_and_harm_no_other_row(encoder, nodes, ask, string, number):
    raw = {name: values[:3].copy() for name, values in raw_inputs(nodes).items()}
    clean = ask(raw)
    for values in raw.values():
        values[1] = string if values.dtype == object else number
    served = ask(raw)
    np.testing.assert_allclose(served[[0, 2]], clean[[0, 2]], atol=1e-6)
    assert [encoder.names[index] for index in np.flatnonzero(served[1])] == [
        "year (missing)",
        "country (other)",
    ]


def test_the_largest_floats_give_finite_features(encoder, nodes, ask):
    raw = {name: values[:2].copy() for name, values in raw_inputs(nodes).items()}
    for name in ["year", "embedding", "counts"]:
        limits = np.finfo(raw[name].dtype)
        raw[name][0], raw[name][1] = limits.max, limits.smallest_subnormal
    assert np.abs(ask(raw)).max() <= 100


def test_the_export_holds_no_text_and_no_python(exported):
    assert not any(b"secret" in file.read_bytes() for file in exported.rglob("*") if file.is_file())
    graph = SavedModel.FromString((exported / "saved_model.pb").read_bytes()).meta_graphs[0].graph_def
    ops = {node.op for function in graph.library.function for node in function.node_def}
    assert "LowerBound" in ops
    assert not [op for op in ops if "PyFunc" in op or "Xla" in op]


def test_the_graph_does_not_grow_with_the_data(every_kind, exported, tmp_path, monkeypatch):
    monkeypatch.setattr(paragraph, "EPOCHS", (1, 1))
    large = export(fit_encoders({"node": every_kind(10_000)})["node"], tmp_path)
    assert (large / "saved_model.pb").stat().st_size < 1.05 * (exported / "saved_model.pb").stat().st_size


def test_row_order_does_not_matter(encoder, nodes):
    order = np.random.default_rng(1).permutation(len(nodes))
    columns = {name: Column(column.kind, column.values[order]) for name, column in nodes.columns.items()}
    other = fit_encoders({"node": NodeTable(nodes.ids[order], columns)})["node"]
    assert other.names == encoder.names
    assert (other.transform(nodes) != encoder.transform(nodes)).nnz == 0


def test_the_hash_seed_does_not_matter(gensim, fit, tmp_path):
    texts = ["a b c", "c d", "e a f"]
    script = f"""
import pandas as pd
from tf_coalign.io.tables import Column, NodeTable
from tf_coalign.encoders import fit_encoders
from tf_coalign.encoders import save_encoders
nodes = NodeTable(pd.RangeIndex(3), {{"x": Column("doc2vec", pd.Series({texts}))}})
save_encoders(fit_encoders({{"node": nodes}}), {str(tmp_path / "there")!r})
"""
    settings = {
        "PYTHONHASHSEED": "7",
        "TF_COALIGN_CACHE": str(tmp_path),
        "PYTHONPATH": os.pathsep.join(sys.path),
    }
    subprocess.run([sys.executable, "-c", script], env=os.environ | settings, check=True)
    save_encoders({"node": fit("doc2vec", texts)[0]}, tmp_path / "here")
    with np.load(tmp_path / "here/encoders.npz") as here, np.load(tmp_path / "there/encoders.npz") as there:
        np.testing.assert_equal(dict(here), dict(there))


@pytest.mark.parametrize(
    ("text", "numbers", "categories", "expected"),
    [(True, 1, 1, (0.3, 0.5)), (True, 20, 9, (1, 1)), (False, 3, 1, (0.75**0.5, 0.5))],
)
def test_columns_are_balanced(table, text, numbers, categories, expected):
    columns = {f"n{index}": ("number", [1, 2, 3, 5]) for index in range(numbers)}
    columns |= {f"c{index}": ("category", list("abab")) for index in range(categories)}
    nodes = table(**columns, t=("text", list("wxyz") if text else [""] * 4))
    encoder = fit_encoders({"node": nodes})["node"]
    squares = pd.Series(encoder.transform(nodes).power(2).mean(axis=0))
    lengths = squares.groupby([column[0] for column in encoder.columns]).sum() ** 0.5
    assert (lengths["n"], lengths["c"]) == pytest.approx(expected, abs=1e-5)


def test_numeric_marks_standardised_quantities(table):
    nodes = table(
        n=("number", [1, np.nan]), d=("date", ["2001-01-01", ""]), v=("vector", np.eye(2, dtype="f") + 1)
    )
    nodes.columns["joined"] = Column("vector", np.eye(2, dtype="f") + 1, ("a", "b"))
    encoder = fit_encoders({"node": nodes})["node"]
    assert np.array(encoder.names)[encoder.numeric].tolist() == ["n", "d", "a", "b"]


@pytest.mark.parametrize("between", [("category", list("abab")), ("date", ["2001-01-01", "2002-03-04"] * 2)])
def test_numbers_are_encoded_together_and_keep_their_places(table, between):
    nodes = table(
        a=("number", [1, np.nan, 3, 9]),
        b=between,
        c=("number", [4, 2, 1, 1]),
        d=("number", [np.nan, 5, 6, 8]),
        e=between,
    )
    encoder, raw = fit_encoders({"node": nodes})["node"], raw_inputs(nodes)
    apart = sp.hstack([sp.csr_array(each.transform(raw[each.state.column])) for each in encoder.encoders])
    np.testing.assert_allclose(sp.csr_array(encoder.transform(nodes)).toarray(), apart.toarray(), atol=1e-7)
    np.testing.assert_allclose(tf.sparse.to_dense(encoder(raw)), apart.toarray(), atol=1e-7)


def test_a_type_without_attributes():
    nodes = NodeTable(pd.Index(["a", "b"]))
    encoder = fit_encoders({"node": nodes})["node"]
    assert (encoder.width, encoder.specs, encoder.to_counts.shape) == (0, {}, (0,))
    assert encoder.transform(nodes).shape == (2, 0)
    assert tf.function(lambda rows: encoder({}, rows=rows))(tf.constant(3)).shape == (3, 0)
    assert encoder.unknown_values({}, rows=2).numpy().tolist() == [0, 0]


def test_a_table_of_another_shape_is_refused(fit, table):
    encode = fit("vector", np.ones((2, 3), "f"))[0].transform
    with pytest.raises(InputError, match=r"lacks columns .*'x'"):
        encode(table(y=("text", ["a"])))
    with pytest.raises(
        InputError, match="'x' holds vectors of width 2, but was trained on vectors of width 3"
    ):
        encode(table(x=("vector", np.ones((1, 2), "f"))))


def test_saved_encoders_load_the_same(encoder, nodes, tmp_path):
    save_encoders({"../é": encoder, "": fit_encoders({"": NodeTable(nodes.ids)})[""]}, tmp_path / "run")
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["encoders.json", "encoders.npz", "run"]
    loaded = load_encoders(tmp_path / "run")
    assert [(name, each.width) for name, each in loaded.items()] == [("../é", encoder.width), ("", 0)]
    again = loaded["../é"]
    assert (again.names, again.columns, again.specs) == (encoder.names, encoder.columns, encoder.specs)
    np.testing.assert_array_equal([again.to_counts, again.to_tfidf], [encoder.to_counts, encoder.to_tfidf])
    assert abs(again.transform(nodes) - encoder.transform(nodes)).max() < 1e-5


@pytest.mark.parametrize("name", ["encoders.json", "encoders.npz"])
@pytest.mark.parametrize("damage", ["absent", "empty", "cut short", "one bit"])
def test_damage_is_an_input_error(encoder, tmp_path, name, damage):
    save_encoders({"node": encoder}, tmp_path)
    content = bytearray((tmp_path / name).read_bytes())
    (tmp_path / name).unlink()
    middle = len(content) // 2
    content[middle] ^= 1
    if damage != "absent":
        (tmp_path / name).write_bytes(content[: {"empty": 0, "cut short": middle, "one bit": None}[damage]])
    with pytest.raises(InputError, match="Cannot load the encoders"):
        load_encoders(tmp_path)
