import numpy as np
import pytest

from tests import reference as ref
from tests.small_graphs import typed_graph
from tf_coalign import HANE
from tf_coalign.graph.view import view_of
from tf_coalign.ops.random_masks import RandomMasks


@pytest.fixture(scope="module")
def graph():
    return typed_graph()


def embed(graph, kernels, attend):
    a, tables = ref.adjacency(graph.tables), graph.tables
    parts = [ref.dense(f) if f.shape[1] else np.ones((f.shape[0], 1)) for f in graph.features.values()]
    for layer in range(0, len(kernels), 3):
        states = ref.hane_layer(a, parts, kernels[layer : layer + 3], attend)
        parts = [states[tables.span(name)] for name in tables.nodes]
    return states


def test_loss_and_gradients(check_against, graph):
    model = HANE(graph.spec, hidden=5, seed=0)
    tensor, train = graph.tensor("train", content=False), graph.nodes("train")
    labels = ref.dense(graph.tables.labels.matrix)[train]

    def loss():
        view = view_of(tensor, graph.spec)
        return model.task_loss(view.seeds, model.forward(view, RandomMasks()).logits)

    variables = [*(kernel for layer in model.projections for kernel in layer.kernels), model.kernel]
    check_against(
        loss, variables, lambda w: ref.cross_entropy((embed(graph, w[:-1], True) @ w[-1])[train], labels)
    )


@pytest.mark.parametrize(("depth", "attend"), [(1, True), (3, True), (2, False)])
def test_embeddings_of_every_type_at_any_depth(graph, depth, attend):
    model = HANE(graph.spec, hidden=4, depth=depth, attend=attend, seed=0)
    kernels = [ref.dense(kernel.numpy()) for layer in model.projections for kernel in layer.kernels]
    found = model.forward(view_of(graph.tensor(content=False), graph.spec), RandomMasks()).embedding
    np.testing.assert_allclose(found, embed(graph, kernels, attend), atol=1e-5)
