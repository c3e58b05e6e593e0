"""What the audit knows of a run, by flat index. It never reads a validation or test label."""

from functools import cached_property

import numpy as np
import scipy.sparse as sp
from sklearn.utils.extmath import randomized_svd

from tf_coalign.audit.linear import ridge, unit_length
from tf_coalign.graph.batches.sampler import sample_entries
from tf_coalign.graph.batches.subgraph import entry_rows
from tf_coalign.graph.content_knn.cosine import pair_cosines
from tf_coalign.io.splits import flat_ids
from tf_coalign.io.tables import Relation
from tf_coalign.models.base import GraphModel
from tf_coalign.models.ensemble import Ensemble
from tf_coalign.tasks.base import Array
from tf_coalign.training.run import Run

MOST_NEIGHBOURS = 32  # that stand for a node's neighbourhood, so that a hub costs no more than another node
COMPONENTS = 48  # principal components of the content
COMPONENT_ROWS = 3000  # on which they are fitted
FITTED_ROWS = 20_000  # on which a linear model is fitted
CHUNK = 8192  # pairs at a time


def at_most(count: int | None, values: Array, seed: int = 0) -> Array:
    """All the values, or a seeded sample of `count` of them in their order."""
    if count is None or len(values) <= count:
        return values
    return values[np.sort(np.random.default_rng(seed).choice(len(values), count, replace=False))]


class AuditContext:
    """Edges, content and predictions in the forms that the audit's lists share. Each is made on first use.

    Args:
        search_content: Whether the nodes' nearest neighbours by content may be searched for.
    """

    def __init__(self, run: Run, *, search_content: bool = True) -> None:
        self.search_content = search_content
        self.run, self.graph, self.tables = run, run.graph, run.graph.tables
        self.count, self.ids = self.tables.node_count, flat_ids(self.tables.nodes)
        self.task = run.graph.spec.task

    @property
    def members(self) -> list[GraphModel]:
        """The run's model, or the members of its ensemble."""
        return self.run.model.members if isinstance(self.run.model, Ensemble) else [self.run.model]

    def types(self, nodes: Array) -> Array:
        stops = [self.tables.span(name).stop for name in self.tables.nodes]
        return np.array(list(self.tables.nodes), object)[np.searchsorted(stops, nodes, side="right")]

    def predicted(self, nodes: Array) -> Array:
        """The nodes' predicted classes or values. Types without predictions get "" or NaN."""
        answers = next(iter(self.task.columns(self.run.answers(nodes)).values()))
        blank = "" if answers.dtype == object else np.nan
        return np.where(np.isin(self.types(nodes), self.graph.spec.labelled), answers, blank)

    def ends(self, relation: Relation) -> tuple[Array, Array]:
        """A relation's sources and targets."""
        starts = (self.tables.span(name).start for name in (relation.source_type, relation.target_type))
        return relation.source + np.int64(next(starts)), relation.target + np.int64(next(starts))

    @cached_property
    def adjacency(self) -> sp.csr_array:
        """Ones between nodes that any relation joins, either way."""
        ends = np.hstack([np.zeros((2, 0), int), *map(self.ends, self.tables.relations)]).astype(np.int32)
        edges = sp.csr_array((np.ones(ends.shape[1], np.float32), tuple(ends)), shape=(self.count,) * 2)
        return (edges + edges.T).sign()

    @cached_property
    def degree(self) -> Array:
        return np.diff(self.adjacency.indptr)

    @cached_property
    def sampled_adjacency(self) -> sp.csr_array:
        """`adjacency`, with the rows of hubs cut to a sample."""
        edges, rng = self.adjacency, np.random.default_rng(0)
        kept, taken = sample_entries(edges.indptr, np.arange(self.count), MOST_NEIGHBOURS, rng)
        indptr = np.r_[0, np.cumsum(taken)].astype(edges.indptr.dtype)
        return sp.csr_array((edges.data[kept], edges.indices[kept], indptr), shape=edges.shape)

    @cached_property
    def knn_adjacency(self) -> sp.csr_array:
        """The cosines of each node's nearest neighbours by content."""
        near = self.graph.content_neighbours if self.search_content else {}
        blocks = [
            near.get(name, sp.csr_array((len(table),) * 2, dtype=np.float32))
            for name, table in self.tables.nodes.items()
        ]
        return sp.block_diag(blocks, format="csr")

    @cached_property
    def components(self) -> Array:
        """The content's principal components, in rows of length one. Each type has columns of its own."""
        found = np.zeros((self.count, max(COMPONENTS * len(self.graph.unit_rows), 1)), np.float32)
        for number, (name, unit) in enumerate(self.graph.unit_rows.items()):
            sample = unit[at_most(COMPONENT_ROWS, np.arange(unit.shape[0]))]
            axes = randomized_svd(sample, min(COMPONENTS, *sample.shape), n_iter=2, random_state=0)[2]
            rows = unit @ axes.T
            rows = unit_length(rows - rows.mean(axis=0)) * rows.any(axis=1, keepdims=True)
            found[self.tables.span(name), number * COMPONENTS :][:, : len(axes)] = rows
        return found

    @cached_property
    def histograms(self) -> Array:
        """The predictions as `Task.histogram`s: class probabilities, or bins. Zero for types without any."""
        found, nodes = np.zeros((self.count, self.task.label_width), np.float32), self.graph.nodes()
        found[nodes] = self.task.expected_histogram(self.run.answers(nodes))
        return found

    @cached_property
    def content_histograms(self) -> Array:
        """The part of `histograms` that content predicts. Unlike them, it owes nothing to any one edge."""
        nodes = at_most(FITTED_ROWS, self.graph.nodes())
        centred = self.histograms[nodes] - self.histograms[nodes].mean(axis=0)
        return self.components @ ridge(self.components[nodes], centred)

    def content_similarity(self, relation: Relation, source: Array, target: Array) -> Array:
        """The content cosine of each pair, or NaN if the relation's ends have no columns in common."""
        name = relation.source_type
        if name != relation.target_type or name not in self.graph.unit_rows:
            return np.full(len(source), np.nan, np.float32)
        start = self.tables.span(name).start
        return pair_cosines(self.graph.unit_rows[name], source - start, target - start)

    def linked(self, source: Array, target: Array) -> Array:
        """Whether any relation joins each pair, either way."""
        wanted = source.astype(np.int64) * self.count + target
        return self._keys[np.searchsorted(self._keys, wanted)] == wanted

    def shared_neighbours(self, source: Array, target: Array) -> tuple[Array, Array]:
        """How many neighbours each pair shares, and the sum of their inverse degrees. Both are exact."""
        smaller = np.where(self.degree[source] <= self.degree[target], source, target)
        other, (counts, rare) = source + target - smaller, np.zeros((2, len(source)))
        for start in range(0, len(source), CHUNK):
            part = slice(start, start + CHUNK)
            rows = self.adjacency[smaller[part]]
            rows.data *= self.linked(other[part][entry_rows(rows)], rows.indices)
            counts[part] = rows.sum(axis=1)
            rows.data /= self.degree[rows.indices]
            rare[part] = rows.sum(axis=1)
        return counts.astype(int), rare

    @cached_property
    def _keys(self) -> Array:
        """A sorted number for each edge, and one beyond them all."""
        edges = self.adjacency.sorted_indices()
        return np.r_[entry_rows(edges).astype(np.int64) * self.count + edges.indices, self.count**2]
