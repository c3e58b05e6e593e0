"""Graphs and labels of awkward kinds, through to a trained model."""

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from gensim.models import KeyedVectors
from hypothesis import given, settings
from hypothesis import strategies as st

import tf_coalign as coalign
from tests.training.quick import EVERY_PART, probabilities
from tf_coalign.registry import MODELS, model_class

ODD_IDS = ["007", "7", "NA", "1e3", "é/x", "9007199254740992", "9007199254740993", "=1+1", "two words"]


def quickly(graph, model, updates=1, **settings):
    options = {"coalign": {"recipe": EVERY_PART}, "hane": {"hidden": 8}, "cogl": {"content_units": 4}}
    if model == "aggregates":  # which cannot be sampled
        settings.pop("batch_size", None)
    return coalign.train(graph, model, updates=updates, options=options.get(model, {}), **settings)


def assert_probabilities(run):
    found = probabilities(run)
    assert ((found >= 0) & (found <= 1)).all()
    if run.graph.spec.task.exclusive:
        np.testing.assert_allclose(found.sum(axis=1), 1, atol=1e-5)


@pytest.fixture(scope="module")
def library(papers):
    """Papers with text and a topic, and authors with nothing but a field, which is their papers' topic."""
    nodes, _ = papers(["art", "law"] * 40)
    authors = pd.DataFrame({"id": nodes.id, "field": nodes.topic})
    writes = pd.DataFrame({"source": nodes.id, "target": np.roll(nodes.id, 2)})
    return {"paper": nodes, "author": authors}, {"author:writes:paper": writes}


@pytest.mark.usefixtures("eager")
@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("edges", ["source,target\n", None], ids=["header only", "no file"])
def test_a_graph_without_edges(papers, model, edges, tmp_path):
    if edges:
        (tmp_path / "edges.csv").write_text(edges)
    graph = coalign.read_graph(
        papers(["art", "law"] * 10)[0], edges and tmp_path / "edges.csv", label="topic"
    )
    run = quickly(graph, model, out=tmp_path / "run", batch_size=4 if edges else 0)
    assert_probabilities(run)
    assert "The graph has no edges." in run.metrics["verdict"]
    np.testing.assert_allclose(
        probabilities(coalign.load_run(tmp_path / "run")), probabilities(run), atol=1e-6
    )


@pytest.mark.usefixtures("eager")
@pytest.mark.parametrize("model", ["gcn", "hane", "coalign"])
def test_authors_without_attributes_learn_from_their_papers(library, model):
    graph = coalign.read_graph(*library, label="author.field", drop="paper.topic")
    options = {"recipe": "plain"} if model == "coalign" else {}
    run = coalign.train(graph, model, updates=10, learning_rate=0.05, options=options)
    assert graph.spec.widths["author"] == 0
    assert run.metrics["test"]["accuracy"] >= 0.9


@pytest.mark.usefixtures("eager")
@pytest.mark.parametrize("model", MODELS)
def test_labels_on_two_types_with_the_same_ids(library, model):
    graph = coalign.read_graph(*library, label=["paper.topic", "author.field"])
    run = quickly(graph, model, batch_size=16 if model in ("hane", "coalign") else 0)
    assert_probabilities(run)
    assert run.predictions().groupby("type").id.agg(list).to_dict() == dict.fromkeys(
        ["paper", "author"], library[0]["paper"].id.tolist()
    )


@pytest.mark.usefixtures("eager")
@pytest.mark.parametrize("model", MODELS)
def test_multi_label(papers, model):
    nodes, edges = papers(["art", "law", "both"] * 20, topical=1, homophily=1)
    nodes["topic"] = nodes.topic.replace("both", "art|law")
    graph = coalign.read_graph(nodes.assign(topic=nodes.topic.mask(nodes.index < 3)), edges, label="topic")
    run = quickly(graph, model, updates=8, learning_rate=0.1)
    assert run.metrics["test"]["micro_f1"] > 0.95
    assert run.metrics["test"]["average_precision"] > 0.95
    assert run.predictions().label[:3].tolist() == ["art", "law", "art|law"]


@pytest.mark.usefixtures("eager")
@pytest.mark.parametrize(("model", "batch_size"), [*((name, 0) for name in MODELS), ("coalign", 8)])
def test_test_labels_never_reach_the_weights(papers, model, batch_size):
    nodes, edges = papers(["art", "law"] * 15)
    nodes["part"] = np.repeat(["train", "val", "test"], 10)
    changed = nodes.assign(topic=nodes.topic.mask(nodes.part == "test", np.tile(["law", "law", "new"], 10)))
    first, second = (
        quickly(
            coalign.read_graph(table, edges, label="topic", split_column="part"),
            model,
            2,
            batch_size=batch_size,
        )
        for table in (nodes, changed)
    )
    np.testing.assert_equal(first.model.get_weights(), second.model.get_weights())
    assert first.metrics["test"] != second.metrics["test"]


def test_a_rare_class_is_found_and_a_class_of_one_trains(papers):
    nodes, edges = papers(["ok"] * 95 + ["fraud"] * 5 + ["alone"])
    run = coalign.train(coalign.read_graph(nodes, edges, label="topic"), preset="fast")
    labels = run.predictions().label
    assert labels[95:100].tolist() == ["fraud"] * 5
    assert (labels[:95] == "ok").mean() > 0.95
    assert set(run.metrics["test"]["classes"]) == {"ok", "fraud", "alone"}
    assert run.metrics["test"]["classes"]["fraud"]["recall"] == 1


def test_random_edges_do_no_harm_and_the_verdict_says_so(papers):
    graph = coalign.read_graph(*papers(["art", "law", "sea"] * 50, homophily=0), label="topic")
    run, alone = coalign.train(graph, preset="fast"), coalign.train(graph, "content")
    assert run.metrics["test"]["accuracy"] >= alone.metrics["test"]["accuracy"] > 0.9
    assert "no clear sign that the edges help" in run.metrics["verdict"]


@pytest.mark.usefixtures("eager")
def test_a_hub_gets_the_same_answer_every_time(papers):
    nodes, _ = papers(["art", "law"] * 51)
    graph = coalign.read_graph(nodes, pd.DataFrame({"source": "p0", "target": nodes.id[2:]}), label="topic")
    model = quickly(graph, "hane", batch_size=8, fanout=(2, 2)).model
    assert len({model.predict(graph.dataset(), verbose=0).tobytes() for _ in range(5)}) == 1


@pytest.mark.parametrize("model", ["cogl", "hane", "coalign"])
def test_a_ring_of_50000_nodes_makes_no_square_tensor(ring, model):
    model = model_class(model)(ring.spec, **({"recipe": EVERY_PART} if model == "coalign" else {}))
    model.compile()
    traced = tf.function(model.train_step, autograph=False).get_concrete_function(ring.tensor("train")).graph
    sizes = [output.shape.num_elements() or 0 for op in traced.get_operations() for output in op.outputs]
    assert 50_000 < max(sizes) < 50_000**2 / 50


@pytest.fixture(scope="module")
def ring():
    place = np.arange(50_000)
    features = np.random.default_rng(0).normal(place[:, None] // 25_000, size=(50_000, 2))
    return coalign.read_graph(features, np.c_[place, np.roll(place, 1)], label=place // 25_000)


@pytest.mark.usefixtures("eager")
def test_odd_ids_are_spelled_the_same_in_every_output(papers, tmp_path):
    nodes, _ = papers(["art", "law", "law"] * 3)
    edges = pd.DataFrame({"source": ODD_IDS[:3], "target": ODD_IDS[3:6]})
    graph = coalign.read_graph(nodes.assign(id=ODD_IDS), edges, label="topic")
    run = quickly(graph, "gcn", out=tmp_path)
    vectors = run.embeddings().to_numpy()
    assert_probabilities(run)
    assert coalign.load_run(tmp_path).predictions().id.tolist() == ODD_IDS

    run.save_embeddings(tmp_path / "vectors.csv")
    for name in ("predictions.csv", "vectors.csv"):
        table = pd.read_csv(tmp_path / name, dtype={"id": str}, keep_default_na=False, index_col="id")
        assert table.index.tolist() == [id_.replace("=", "'=") for id_ in ODD_IDS]
    np.testing.assert_allclose(table, vectors, rtol=1e-6)
    for name in ("vectors.txt", "vectors.bin"):
        run.save_embeddings(tmp_path / name)
        loaded = KeyedVectors.load_word2vec_format(tmp_path / name, binary=name.endswith("bin"))
        assert loaded.index_to_key == [*ODD_IDS[:-1], "two_words"]
        np.testing.assert_allclose(loaded.vectors, vectors, rtol=1e-6)


@st.composite
def small_graphs(draw):
    size = draw(st.integers(4, 9))

    def cells(values):
        return draw(st.lists(values, min_size=size, max_size=size))

    columns = {
        "text": cells(st.sampled_from(["", "red fox", "red red hen", "東京", "?"])),
        "size": cells(st.sampled_from([0, 1, -3.5, 1e30, np.nan])),
    }
    kinds = {
        name: {"text": "text", "size": "number"}[name] for name in draw(st.sets(st.sampled_from([*columns])))
    }
    labels = [
        "a",
        "b",
        "a",
        *cells(st.sampled_from(["a", "b", "c", "", *draw(st.sampled_from([[], ["a|b"]]))])),
    ]
    nodes = pd.DataFrame({"id": range(size), "y": labels[:size], **{n: columns[n] for n in sorted(kinds)}})
    end = st.integers(0, size - 1)
    edges = draw(st.lists(st.tuples(end, end, st.sampled_from([1e-6, 1, 1e6])), max_size=12))
    edges = pd.DataFrame([(0, 1, 1), *edges], columns=["source", "target", "weight"])
    return coalign.read_graph(nodes, edges, label="y", kinds=kinds, directed=draw(st.booleans()))


@pytest.mark.usefixtures("eager")
@settings(max_examples=12)
@given(small_graphs(), st.sampled_from(list(MODELS)[::-1]), st.sampled_from([0, 2]))
def test_any_small_graph_trains_to_probabilities(graph, model, batch_size):
    assert_probabilities(quickly(graph, model, 2, batch_size=batch_size))


@pytest.mark.usefixtures("eager")
@pytest.mark.parametrize("model", ["cogl", "hane", "coalign"])
def test_names_and_order_do_not_change_the_answers(papers, model):
    nodes, edges = papers(["art", "law"] * 12, topical=0.5)
    nodes["size"] = np.random.default_rng(0).normal(size=len(nodes))  # so that no two are equally near
    graph = coalign.read_graph(nodes, edges, label="topic")
    run = quickly(graph, model, 2)
    unlabelled = nodes.assign(id="was " + nodes.id, topic=None), "was " + edges  # or they would be new labels

    def answers(nodes, edges):
        other = coalign.read_graph(nodes, edges, like=graph)
        return pd.DataFrame(run.model(other.tensor()).numpy(), nodes.index).sort_index()

    expected = answers(*unlabelled)

    @settings(max_examples=4)
    @given(
        st.permutations(nodes.index.tolist()),
        st.permutations(edges.index.tolist()),
        st.permutations(nodes.id.tolist()),
    )
    def check(node_order, edge_order, names):
        shuffled = nodes.loc[node_order], edges.loc[edge_order]
        np.testing.assert_allclose(answers(*shuffled), probabilities(run), atol=1e-5)
        name = {old: f"now {new}" for old, new in zip(nodes.id, names, strict=True)}.get
        renamed = shuffled[0].assign(id=shuffled[0].id.map(name), topic=None), shuffled[1].map(name)
        np.testing.assert_allclose(answers(*renamed), expected, atol=1e-5)

    check()
