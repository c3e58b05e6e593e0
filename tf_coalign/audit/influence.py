"""How much each input moves one node's answer: the input times the gradient of `Head.evidence`."""

from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp
import tensorflow as tf

from tf_coalign.graph.batches.packing import assemble, needed_lengths, pack, pack_readout
from tf_coalign.graph.batches.sampler import Sampler
from tf_coalign.graph.batches.subgraph import Subgraph
from tf_coalign.graph.view import GraphView, view_of
from tf_coalign.graph.view.view import merged
from tf_coalign.ops.feature_matrix import DenseFeatures, Features
from tf_coalign.ops.random_masks import RandomMasks
from tf_coalign.ops.sparse_adjacency import SparseAdjacency
from tf_coalign.tasks.base import Array
from tf_coalign.training.run import Run

WHOLE_UP_TO = 2e6  # stored features and edges; a larger graph is cut down to a neighbourhood
FANOUT = (100, 8, 3)


@dataclass(frozen=True)
class Influence:
    """The fall in the log odds or the value, to first order, if an input is taken away.

    Attributes:
        own, nearby: For each node type, the effect of each feature at the node, and summed over all others.
        edges: For each edge set, the flat indices of the node's neighbours and the effects of those edges.
    """

    own: dict[str, Array]
    nearby: dict[str, Array]
    edges: list[tuple[Array, Array]]


def _neighbourhood(run: Run, node_type: str, row: int) -> tuple[GraphView, dict[str, Array]]:
    """The part of the graph that matters to a node, and the rows that it holds of each type."""
    graph, content = run.graph, run.model.serves_content
    whole: Subgraph = graph.subgraph(content=content)
    if (
        sum(m.size for m in [*whole.features.values(), *(e.matrix for e in whole.edges.values())])
        <= WHOLE_UP_TO
    ):
        rows = {name: np.arange(size) for name, size in whole.sizes.items()}
        return view_of(graph.tensor(content=content), graph.spec), rows
    sampled = Sampler(whole).sample({node_type: np.array([row])}, FANOUT, np.random.default_rng(0))
    sampled = replace(sampled, hop_sizes=())  # the gradient is wanted for the edge sets themselves
    nobody = pack_readout(graph.spec, graph.readout("train").take(np.arange(0)), sampled.sizes, 1)
    tensor = assemble(graph.spec, pack(sampled, needed_lengths(sampled)), nobody)
    padded = {name: rows if len(rows) else np.zeros(1, int) for name, rows in sampled.rows.items()}
    return view_of(tensor, graph.spec), padded


def _values(features: Features) -> tf.Tensor:
    return features.values if isinstance(features, DenseFeatures) else features.entries.weight


def _matrix(adjacency: SparseAdjacency, values: Array) -> sp.csr_array:
    """Values on edges as `[targets, sources]`."""
    ends = np.asarray(adjacency.edge_targets), np.asarray(adjacency.source)
    return sp.csr_array((values, ends), shape=(adjacency.targets, adjacency.sources))


def _isolating(node: int, edges: SparseAdjacency) -> SparseAdjacency:
    return edges.weighted(tf.where((edges.source == node) | (edges.edge_targets == node), 0.0, edges.weight))


def influence(run: Run, node_type: str, row: int, column: int) -> Influence:
    """One eager pass forward and one back, since compiling would take longer than both."""
    view, rows = _neighbourhood(run, node_type, row)
    flat = np.concatenate([kept + run.graph.tables.span(name).start for name, kept in rows.items()])
    node = int(np.flatnonzero(flat == row + run.graph.tables.span(node_type).start)[0])
    inputs = [*map(_values, view.features.values()), *(adjacency.weight for adjacency in view.edge_sets)]

    def evidence_with(edge_sets: tuple[SparseAdjacency, ...]) -> tf.Tensor:
        changed = replace(
            view, edge_sets=edge_sets, adjacency=merged(edge_sets, type(view.adjacency), view.count)
        )
        return run.model.head.evidence(run.model.forward(changed, RandomMasks()).logits[node], column)

    with tf.GradientTape(watch_accessed_variables=False) as tape:
        tape.watch(inputs)
        evidence = evidence_with(view.edge_sets)
    gradients = tape.gradient(evidence, inputs, unconnected_gradients=tf.UnconnectedGradients.ZERO)
    # The length of an empty row has no gradient, but then there is nothing to take away.
    effects = [np.nan_to_num(x * tf.convert_to_tensor(g)) for x, g in zip(inputs, gradients, strict=True)]

    own, nearby = {}, {}
    for (name, features), effect in zip(view.features.items(), effects, strict=False):
        by_node = effect if isinstance(features, DenseFeatures) else _matrix(features.entries, effect)
        here = (rows[name] == row) & (name == node_type)
        own[name], nearby[name] = here @ by_node, ~here @ by_node
    edges = []
    for adjacency, effect in zip(view.edge_sets, effects[len(own) :], strict=True):
        matrix = _matrix(adjacency, effect)
        both_ways = (matrix[[node]] + matrix[:, [node]].T).tocoo()
        edges.append((flat[both_ways.col], both_ways.data))
    incoming = [edge_set.to_scipy()[[node]].indices for edge_set in view.edge_sets]
    if sum(map(len, incoming)) == 1:  # a mean over one edge has no gradient by its weight, so it is cut
        fall = float(evidence - evidence_with(tuple(_isolating(node, part) for part in view.edge_sets)))
        edges = [(flat[sources], np.full(len(sources), fall)) for sources in incoming]
    return Influence(own, nearby, edges)
