"""A graph ready for training: tables, their encoders, and datasets of GraphTensors."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
import tensorflow as tf
from numpy.typing import NDArray

from tf_coalign.arrays import is_large
from tf_coalign.encoders import NodeEncoder, fit_encoders
from tf_coalign.errors import InputError
from tf_coalign.graph._tfgnn import tfgnn
from tf_coalign.graph.batches.loader import FANOUT, NeighbourLoader, as_written
from tf_coalign.graph.batches.packing import assemble, needed_lengths, pack, pack_readout
from tf_coalign.graph.batches.subgraph import EdgeMatrix, Matrix, Readout, Subgraph, entry_rows
from tf_coalign.graph.building import build_edges, build_spec, fastest_form, label_fields
from tf_coalign.graph.content_knn.cosine import pair_cosines, similarity_rank, unit_rows
from tf_coalign.graph.content_knn.knn import nearest_neighbours
from tf_coalign.graph.release_memory import release_memory
from tf_coalign.graph.spec import GraphSpec
from tf_coalign.graph.view import view_of
from tf_coalign.io.splits import flat_ids
from tf_coalign.io.tables import SPLITS, Labels, Tables
from tf_coalign.ops.feature_matrix import MappedFeatures


def _tensors(subgraph: Subgraph, *, transposed: bool = True) -> Any:
    return tf.nest.map_structure(tf.constant, pack(subgraph, needed_lengths(subgraph), transposed=transposed))


class Graph:
    """Encoded nodes, edges and labels. `read_graph` and `load_dataset` make one.

    Args:
        encoders, spec: Those of an earlier graph, if this one is to suit that graph's models.
        features: What the encoders give for these tables, if that is at hand.
        seed: For encoders that train, such as Doc2Vec.

    Example:
        >>> model = coalign.GCN(graph.spec)
        >>> model.compile()
        >>> history = model.fit(graph.dataset("train"), validation_data=graph.dataset("val"), verbose=0)
    """

    def __init__(
        self,
        tables: Tables,
        *,
        encoders: dict[str, NodeEncoder] | None = None,
        spec: GraphSpec | None = None,
        features: dict[str, Matrix] | None = None,
        seed: int = 0,
    ) -> None:
        self.tables = tables
        self.encoders = encoders or fit_encoders(tables.nodes, seed=seed)
        self.features: dict[str, Matrix] = features or {
            name: fastest_form(self.encoders[name].transform(table)) for name, table in tables.nodes.items()
        }
        self.unit_rows: dict[str, Matrix] = {
            name: unit_rows(features, self.encoders[name].to_tfidf)
            for name, features in self.features.items()
            if features.shape[1]
        }
        self.spec = spec or build_spec(tables, self.encoders, self.features, self.unit_rows)
        self._packed: dict[bool, Any] = {}

    def with_tables(self, tables: Tables) -> Self:
        """Other nodes and edges with the same columns, encoded so that this graph's models can read them."""
        return type(self)(tables, encoders=self.encoders, spec=self.spec)

    def with_labels(self, labels: Labels) -> Self:
        """The same nodes and edges with another split, without encoding or searching again."""
        graph = copy.copy(self)
        graph.tables, graph._packed = replace(self.tables, labels=labels), {}
        graph.spec = replace(self.spec, **label_fields(labels))
        return graph

    def nodes(self, split: str = "all") -> NDArray[np.intp]:
        """Flat indices of the nodes of "train", "val" or "test", or of "all" nodes of the labelled types."""
        if split == "all":
            spans = [self.tables.span(name) for name in self.tables.nodes if name in self.spec.labelled]
            return np.concatenate([np.arange(span.start, span.stop) for span in spans])
        if split not in SPLITS:
            raise InputError(f"`split` must be one of {[*SPLITS, 'all']}. Received: {split!r}")
        return self.tables.labels.nodes(split)

    def ids(self, split: str = "all") -> NDArray[Any]:
        """The ids of a split's nodes, in the order of the rows that `model.predict` returns for it."""
        return flat_ids(self.tables.nodes)[self.nodes(split)].to_numpy(object)

    def tensor(self, split: str = "all", *, content: bool = True) -> tfgnn.GraphTensor:
        """The whole graph, reading out the nodes of one split. See `dataset` for `content`."""
        if content not in self._packed:
            self._packed[content] = _tensors(self.subgraph(content=content))
        return self._assemble(self._packed[content], split)

    def whole(self, *, content: bool) -> Any:
        """What `model.infer` reads: `tensor` without what only gradients need, and large features on disk."""
        mapped: dict[str, Any] = {name: MappedFeatures(x) for name, x in self.features.items() if is_large(x)}
        features = {name: x[:, :0] if name in mapped else x for name, x in self.features.items()}
        subgraph = replace(self.subgraph(content=content), features=features)
        release_memory(self.tables)
        tensor = self._assemble(_tensors(subgraph, transposed=False), "all")
        release_memory(self.tables)
        if not mapped:
            return tensor
        view = view_of(tensor, self.spec)
        return replace(view, features=view.features | mapped)

    def dataset(
        self,
        split: str = "all",
        *,
        batch_size: int | None = None,
        fanout: Sequence[int] = FANOUT,
        unlabelled: int = 0,
        content: bool = True,
        seed: int = 0,
    ) -> tf.data.Dataset:
        """GraphTensors for `fit`, `evaluate` and `predict`: the whole graph once, or sampled batches.

        Args:
            batch_size: Seeds per sampled batch. Only "train" can be sampled; scores are always exact.
            fanout: How many neighbours to sample in each edge set, hop by hop.
            unlabelled: Further random seeds in each batch, for CoAlign's consistency loss.
            content: Whether to add content neighbours and similarities. CoGL and CoAlign read them;
                the other models train faster without.
        """
        if batch_size is not None:
            if split != "train":
                raise InputError(f"Only the 'train' split takes a `batch_size`. Received: {split!r}")
            batches = self.batches(
                batch_size, fanout=fanout, unlabelled=unlabelled, content=content, seed=seed
            )
            return batches.dataset()
        tensor = self.tensor(split, content=content)
        dataset = as_written(tf.data.Dataset.from_tensors(tensor))
        dataset.whole_graph = tensor  # which `fit` places on the device once
        return dataset

    def batches(self, batch_size: int, *, content: bool = True, **options: Any) -> NeighbourLoader:
        """Sampled training batches, which can be drawn from any step onward."""
        subgraph = self.subgraph(content=content)
        return NeighbourLoader(
            self.spec, subgraph, self.readout("train"), self.nodes(), batch_size=batch_size, **options
        )

    def subgraph(self, *, content: bool) -> Subgraph:
        """The whole graph as arrays."""
        train = self.readout("train")
        labels = np.full((self.tables.node_count, train.target.shape[1]), np.nan, np.float32)
        labels[train.node] = train.target
        by_type = {name: labels[self.tables.span(name)] for name in self.features}
        if not content:
            return Subgraph(self.features, by_type, self.edges)
        knn = {name: EdgeMatrix(name, name, near.sign()) for name, near in self.content_neighbours.items()}
        return Subgraph(self.features, by_type, self._ranked_edges, knn)

    def readout(self, split: str) -> Readout:
        """A split's nodes, with their targets and their weights in the loss. "all" has no targets."""
        nodes, task = self.nodes(split), self.spec.task
        if split == "all":
            return Readout(nodes, np.full((len(nodes), 1), np.nan, np.float32), np.zeros(len(nodes)))
        targets = self.tables.labels.matrix[nodes]
        weights = task.training_weights(targets) if split == "train" else np.ones(len(nodes))
        return Readout(nodes, task.pack(targets), weights)

    @cached_property
    def edges(self) -> dict[str, EdgeMatrix]:
        return {edge_set.name: build_edges(self.tables, edge_set) for edge_set in self.spec.edge_sets}

    @cached_property
    def content_neighbours(self) -> dict[str, sp.csr_array]:
        """For each content type, the cosines of every node's nearest neighbours."""
        return {name: nearest_neighbours(self.unit_rows[name]) for name in self.spec.content_types}

    @cached_property
    def _ranked_edges(self) -> dict[str, EdgeMatrix]:
        def rank(edges: EdgeMatrix) -> NDArray[np.float32]:
            name = edges.target_type
            if edges.source_type != name or name not in self.unit_rows:
                return np.ones(edges.matrix.nnz, np.float32)  # content says nothing against these
            cosines = pair_cosines(self.unit_rows[name], entry_rows(edges.matrix), edges.matrix.indices)
            return similarity_rank(cosines, self.spec.similarity_knots[name]).numpy()

        return {name: replace(edges, rank=rank(edges)) for name, edges in self.edges.items()}

    def _assemble(self, packed: Any, split: str) -> tfgnn.GraphTensor:
        sizes = {name: len(table) for name, table in self.tables.nodes.items()}
        return assemble(self.spec, packed, pack_readout(self.spec, self.readout(split), sizes))
