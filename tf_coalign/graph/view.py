"""What a layer sees of a graph: all node types in one flat index, and edges as `SparseAdjacency`.

A layer reads a neighbour's state only through `share`. In a whole graph that is the identity. For new nodes
it returns the state that was stored under that name, so one forward pass serves training and serving.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import tensorflow as tf

from tf_coalign.errors import InputError
from tf_coalign.graph._tfgnn import tfgnn
from tf_coalign.graph.batches.hop_blocks import HopBlock, Sizes, resized, split
from tf_coalign.graph.batches.packing import CONTENT, FEATURES, READOUT, RING, ring_count
from tf_coalign.graph.spec import GraphSpec
from tf_coalign.ops.ell_layout import EDGE_BUNDLE, FEATURE_BUNDLE, RING_BUNDLE
from tf_coalign.ops.feature_matrix import DenseFeatures, Features, SparseFeatures
from tf_coalign.ops.sparse_adjacency import Size, SparseAdjacency, rows


def multi_hot(numbers: tf.Tensor, classes: int) -> tf.Tensor:
    """Class numbers `[nodes, most labels]` as `[nodes, classes]`. Numbers out of range give nothing."""
    return tf.reduce_sum(tf.one_hot(numbers, classes), axis=1)


@dataclass(frozen=True)
class GraphView:
    """The nodes to compute, and the edges into them.

    Attributes:
        sizes, features: By node type, in flat order.
        edge_sets: In the order of `spec.edge_sets`, by flat index.
        content: Edges of weight one from each node's nearest neighbours by content.
        rank, returning: For each edge set, the edge features of those names (see `piece` and `tensor`).
        known: `[nodes, classes]`, the training labels.
        present: `[nodes]`, zero on padding.
        omitted: `[nodes]`, the weight of the edges that sampling left out.
        readout: The `node`, `label` and `weight` of the nodes to score.
        stored: States by name, if the edges' sources are stored nodes and not the nodes of this view.
        shared: Every state that has been shared so far, by name.
        rings: Those of a sampled batch, from the seeds outward.
        wider: The `sizes` of the view that this one was narrowed from.
    """

    spec: GraphSpec
    sizes: Sizes
    features: dict[str, Features]
    edge_sets: tuple[SparseAdjacency, ...]
    known: tf.Tensor
    present: tf.Tensor
    omitted: tf.Tensor
    readout: Mapping[str, tf.Tensor] = field(default_factory=dict)
    content: SparseAdjacency | None = None
    rank: tuple[tf.Tensor, ...] = ()
    returning: tuple[tf.Tensor, ...] = ()
    stored: dict[str, Any] | None = None
    shared: dict[str, tf.Tensor] = field(default_factory=dict)
    rings: tuple[HopBlock, ...] = ()
    wider: Sizes | None = None

    def __post_init__(self) -> None:
        _ = self.topology  # joined here, so that it is never first made inside a loop's own graph

    @classmethod
    def of(cls, graph: Any, spec: GraphSpec) -> Self:
        """The view of a GraphTensor from `Graph.dataset` or `Graph.tensor`. A view is returned as it is."""
        if isinstance(graph, cls):
            return graph
        _check(graph, spec)
        nodes = [graph.node_sets[name] for name in spec.widths]
        sizes = {name: rows(graph.node_sets[name]["present"]) for name in spec.widths}

        def flat(name: str) -> SparseAdjacency:
            ends = graph.edge_sets[name].adjacency
            links = _links(graph.edge_sets[name], EDGE_BUNDLE)
            return _flat(links, ends.source_name, sizes, ends.target_name, sizes)

        def ring(hops: int) -> HopBlock:
            return HopBlock(
                {name: rows(graph.node_sets[RING.format(hops, name)]["present"]) for name in spec.widths},
                tuple(
                    _links(graph.edge_sets[RING.format(hops, way.name)], RING_BUNDLE)
                    for way in spec.edge_sets
                ),
            )

        def features(name: str) -> Features:
            if FEATURES + name not in graph.edge_sets:
                return DenseFeatures(graph.node_sets[name]["features"])
            edges = graph.edge_sets[FEATURES + name]
            links = _links(edges, FEATURE_BUNDLE, sizes[name], spec.widths[name])
            if links.by_source is None:
                return SparseFeatures(links)
            back = replace(links.transposed(), source=edges["back_target"], weight=edges["back_weight"])
            return SparseFeatures(replace(links, transpose=back))

        given = [graph.edge_sets[edge_set.name] for edge_set in spec.edge_sets]
        content = [flat(CONTENT + name) for name in spec.widths if CONTENT + name in graph.edge_sets]
        return cls(
            spec=spec,
            sizes=sizes,
            features={name: features(name) for name in spec.widths},
            edge_sets=tuple(flat(edge_set.name) for edge_set in spec.edge_sets),
            known=tf.concat([multi_hot(part["known"], len(spec.classes)) for part in nodes], 0),
            present=tf.concat([part["present"] for part in nodes], 0),
            omitted=tf.concat([part["omitted"] for part in nodes], 0),
            readout=graph.node_sets[READOUT].features,
            content=SparseAdjacency.join(content) if content else None,
            rank=tuple(edges["rank"] for edges in given if "rank" in edges.features),
            returning=tuple(edges["returning"] for edges in given if "returning" in edges.features),
            rings=tuple(map(ring, range(ring_count(spec, graph.node_sets)))),
        )

    @cached_property
    def topology(self) -> SparseAdjacency:
        """All edge sets as one."""
        return SparseAdjacency.join(self.edge_sets) if self.edge_sets else self._no_links()

    def content_links(self) -> SparseAdjacency:
        if self.content is None and self.spec.content_types and self.stored is None:
            raise InputError(
                "This model reads content neighbours, which `content=False` left out of the dataset."
            )
        return self.content or self._no_links()

    @property
    def count(self) -> Size:
        return sum(self.sizes.values())

    def share(self, name: str, states: tf.Tensor) -> Any:
        """What the edges' sources hold under this name. Only gather from it: it may be a very large table."""
        if self.stored is not None:
            return self.stored[name]
        self.shared[name] = states
        return states

    def with_features(self, change: Callable[[Features], Features]) -> Self:
        return replace(self, features={name: change(features) for name, features in self.features.items()})

    def by_type(self, states: tf.Tensor) -> dict[str, tf.Tensor]:
        """Splits flat states into node types."""
        return split(states, self.sizes)

    def narrowed(self, hops: int) -> Self:
        """In a sampled batch, only the nodes within `hops` of a seed. Otherwise, all nodes.

        Its edges come from the nodes of this view. Only its sizes and its edges are narrowed.
        """
        if hops >= len(self.rings):
            return self
        ring = self.rings[hops]
        edge_sets = tuple(
            _flat(links, way.source_type, self.sizes, way.target_type, ring.sizes)
            for way, links in zip(self.spec.edge_sets, ring.edge_sets, strict=True)
        )
        return replace(self, sizes=ring.sizes, edge_sets=edge_sets, wider=self.sizes)

    def own(self, states: tf.Tensor) -> tf.Tensor:
        """This view's rows of states, which are those of the wider view if it was narrowed."""
        return resized(states, self.wider or self.sizes, self.sizes)

    def labelled(self) -> tf.Tensor:
        """`[nodes]`, one for the real nodes of the types that get predictions."""
        parts = self.by_type(self.present).items()
        return tf.concat([part * float(name in self.spec.labelled) for name, part in parts], 0)

    def _no_links(self) -> SparseAdjacency:
        if self.stored is not None:
            return SparseAdjacency(
                tf.zeros([0], tf.int32), tf.zeros([0], tf.int32), tf.zeros([0]), self.count
            )
        padding = tf.zeros([EDGE_BUNDLE], tf.int32)
        return SparseAdjacency(
            padding, padding[:1], tf.zeros([EDGE_BUNDLE]), self.count, self.count, EDGE_BUNDLE, padding
        )


def _links(edges: tfgnn.EdgeSet, bundle: int, targets: Size = None, sources: Size = None) -> SparseAdjacency:
    owner, by_source = edges.adjacency.target[::bundle], edges.features.get("by_source")
    return SparseAdjacency(
        edges.adjacency.source, owner, edges["weight"], targets, sources, bundle, by_source
    )


def _flat(
    links: SparseAdjacency, source_type: str, sources: Sizes, target_type: str, targets: Sizes
) -> SparseAdjacency:
    """From rows within the two types to flat indices."""

    def start(name: str, sizes: Sizes) -> Size:
        return sum(list(sizes.values())[: list(sizes).index(name)])

    return replace(
        links,
        source=links.source + start(source_type, sources),
        owner=links.owner + start(target_type, targets),
        sources=sum(sources.values()),
        targets=sum(targets.values()),
    )


def _check(graph: Any, spec: GraphSpec) -> None:
    """XLA clamps a bad index silently, so a graph that was packed for another model must not get that far."""
    if not isinstance(graph, tfgnn.GraphTensor) or READOUT not in graph.node_sets:
        raise InputError(
            f"A model takes the GraphTensors of `graph.dataset(...)`. Received: {type(graph).__name__}. "
            "To use a GraphTensor of your own, pass it to `read_graph` first."
        )
    if spec.signature not in graph.context.features:
        raise InputError(
            "This graph has other types, features or classes than the graph that the model was made for. "
            "Read it with `read_graph(..., like=graph)`, which encodes it in the same way."
        )
