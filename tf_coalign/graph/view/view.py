"""`GraphView`: all node types in one flat index, and edge sets as sparse matrices."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import tensorflow as tf

from tf_coalign.errors import InputError
from tf_coalign.graph.batches.hop_blocks import HopBlock, Sizes, resized, split
from tf_coalign.graph.spec import GraphSpec
from tf_coalign.graph.view.embedding_cache import EmbeddingCache
from tf_coalign.ops.feature_matrix import Features
from tf_coalign.ops.sparse_adjacency import Size, SparseAdjacency


class Seeds(NamedTuple):
    """The nodes that a step scores: their flat indices, their targets from `Task.pack`, and loss weights."""

    node: tf.Tensor
    target: tf.Tensor
    weight: tf.Tensor


class DerivedEdges(NamedTuple):
    """What is derived from content and topology before a model runs.

    Attributes:
        knn: Edges of weight one from each node's nearest neighbours by content, if the batch holds them.
        rank: For each edge set, each edge's content cosine as a percentile among random pairs.
        reverse_weight: For each edge set, for each edge from u to v, the weight of those from v to u.
    """

    knn: SparseAdjacency | None
    rank: tuple[tf.Tensor, ...]
    reverse_weight: tuple[tf.Tensor, ...]


@dataclass(frozen=True)
class GraphView:
    """The nodes to compute, and the edges into them. States are `[nodes, width]`, with the types in order.

    Read neighbours through `neighbour_mean` or `source_states`. A model then also works for new nodes.

    Attributes:
        sizes, features: By node type, in flat order.
        edge_sets: In the order of `spec.edge_sets`, by flat index.
        adjacency: All edge sets as one matrix.
        labels: The targets of training nodes from `Task.pack`, and NaN for all other nodes.
        present: `[nodes]`, zero on padding.
        omitted: `[nodes]`, the weight of the edges that sampling left out.
        derive: Gives the `DerivedEdges`, or None if the batch was made without them.
        search_knn: Finds the content neighbours of a plain GraphTensor, only if a layer asks for them.
        component: `[nodes]`, the graph that each node is in, if a plain GraphTensor may hold several.
        hop_blocks: Those of a sampled batch, from the seeds outward.
        source_sizes: The `sizes` of the edges' sources, if `trim_to_layer` made the targets fewer.
        prepared: What the model's `prepare` computed for several steps at once.
    """

    spec: GraphSpec
    sizes: Sizes
    features: dict[str, Features]
    edge_sets: tuple[SparseAdjacency, ...]
    adjacency: SparseAdjacency
    labels: tf.Tensor
    present: tf.Tensor
    omitted: tf.Tensor
    derive: Callable[[], DerivedEdges | None] = lambda: None
    search_knn: Callable[[], SparseAdjacency | None] = lambda: None
    component: tf.Tensor | None = None
    seeds: Seeds = field(default_factory=lambda: Seeds(None, None, None))
    cache: EmbeddingCache = field(default_factory=EmbeddingCache)
    hop_blocks: tuple[HopBlock, ...] = ()
    source_sizes: Sizes | None = None
    prepared: Any = None

    @property
    def count(self) -> Size:
        return sum(self.sizes.values())

    @property
    def has_targets(self) -> bool:
        return self.seeds.target is not None

    @property
    def inductive(self) -> bool:
        """Whether these are new nodes, whose edges come from the stored nodes of an export."""
        return self.cache.mode == "read"

    def source_states(self, states: tf.Tensor, name: str = "states") -> Any:
        """The states of the edges' sources: `states` itself, or for new nodes the cached ones.

        Pass the result only to an adjacency's operations. It may be a very large variable.
        """
        return self.cache.exchange(name, states)

    def neighbour_mean(self, states: tf.Tensor) -> tf.Tensor:
        """Each node's weighted mean of its neighbours' states, over all edge sets. Zeros if it has none."""
        return self.adjacency.row_normalised().pool(self.source_states(states))

    def derived_edges(self) -> DerivedEdges:
        if (found := self.derive()) is None:
            raise InputError(
                "This model or layer reads content neighbours and similarities, which `content=False` left "
                "out. Remove that argument. In a model of your own, set `reads_content = True`."
            )
        return found

    def knn_graph(self) -> SparseAdjacency:
        """Edges of weight one from each node's nearest neighbours by content."""
        return self.derived_edges().knn or self.search_knn() or self.adjacency.empty(self.count)

    def with_features(self, change: Callable[[Features], Features]) -> Self:
        return replace(self, features={name: change(features) for name, features in self.features.items()})

    def by_type(self, states: tf.Tensor) -> dict[str, tf.Tensor]:
        """Splits flat states into node types."""
        return split(states, self.sizes)

    def trim_to_layer(self, hops: int) -> Self:
        """In a sampled batch, keeps as targets only the nodes within `hops` of a seed. Sources stay."""
        if hops >= len(self.hop_blocks):
            return self
        block = self.hop_blocks[hops]
        edge_sets = tuple(
            flat_adjacency(edges, way.source_type, self.sizes, way.target_type, block.sizes)
            for way, edges in zip(self.spec.edge_sets, block.edge_sets, strict=True)
        )
        adjacency = merged(edge_sets, type(self.adjacency), sum(block.sizes.values()))
        return replace(
            self, sizes=block.sizes, edge_sets=edge_sets, adjacency=adjacency, source_sizes=self.sizes
        )

    def target_states(self, states: tf.Tensor) -> tf.Tensor:
        """Slices `[source_nodes, d]` states to this layer's `[target_nodes, d]`, unless it has all nodes."""
        return resized(states, self.source_sizes or self.sizes, self.sizes)

    def predicted_mask(self) -> tf.Tensor:
        """`[nodes]`, one for the real nodes of the types that get predictions."""
        parts = self.by_type(self.present).items()
        return tf.concat([part * float(name in self.spec.labelled) for name, part in parts], 0)


def merged(edge_sets: Any, layout: type[SparseAdjacency], targets: Size) -> SparseAdjacency:
    """The sum of these matrices, or an empty one in this layout."""
    return edge_sets[0].plus(edge_sets[1:]) if edge_sets else layout.empty(targets)


def first_index(name: str, sizes: Sizes) -> Size:
    """The flat index of a type's first node."""
    return sum(list(sizes.values())[: list(sizes).index(name)])


def flat_adjacency(
    edges: SparseAdjacency, source_type: str, sources: Sizes, target_type: str, targets: Sizes
) -> SparseAdjacency:
    """From rows within the two types to flat indices."""
    return replace(
        edges,
        source=edges.source + first_index(source_type, sources),
        target=edges.target + first_index(target_type, targets),
        sources=sum(sources.values()),
        targets=sum(targets.values()),
    )
