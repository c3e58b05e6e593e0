"""A checked graph, as every reader returns it.

Nodes are numbered within their type by row. Their *flat* index runs through all types in the order of
`Tables.nodes`.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tf_coalign.io.columns.kinds import Cells, column_kind
from tf_coalign.tasks import Task

Kind = str  # a name in `io.columns.kinds.KINDS`, perhaps followed by ":OPTION"

DEFAULT_TYPE = "node"
DEFAULT_RELATION = "edge"
SPLITS = {"train": 1, "val": 2, "test": 3}  # 0 is a node in no split


@dataclass(frozen=True)
class Column:
    """One attribute of a node type.

    | `cells` | `values` | Missing |
    |---|---|---|
    | strings | pandas Series of str | "" |
    | dates | Series of str, `YYYY-MM-DDTHH:MM:SS` | "" |
    | paths | Series of str, absolute paths | "" |
    | numbers | float64 array `[nodes]` | NaN |
    | vectors | float32 array or `csr_array`, `[nodes, width]` | NaN |

    `parts` names the file's columns, in order, when a run of number columns was joined into one vector.
    """

    kind: Kind
    values: Any
    parts: tuple[str, ...] = ()

    @property
    def cells(self) -> Cells:
        return column_kind(self.kind).cells


@dataclass(frozen=True)
class NodeTable:
    """The nodes of one type: unique ids, spelled as the user did, and their attributes (perhaps none)."""

    ids: pd.Index
    columns: dict[str, Column] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.ids)


@dataclass(frozen=True)
class Relation:
    """Unique edges without self-loops, by row within each type, with positive weights.

    An undirected relation within one type holds each pair once, with `source < target`.
    """

    source_type: str
    name: str
    target_type: str
    source: NDArray[np.int32]
    target: NDArray[np.int32]
    weight: NDArray[np.float32]
    directed: bool = False

    @property
    def key(self) -> str:
        return f"{self.source_type}:{self.name}:{self.target_type}"

    @property
    def symmetric(self) -> bool:
        """Whether `a,b` and `b,a` are one edge."""
        return self.source_type == self.target_type and not self.directed


@dataclass(frozen=True)
class Labels:
    """Targets and splits, by flat index.

    Attributes:
        types: The node types whose nodes get a prediction.
        task: What the targets are. It is not yet fitted to them, as `GraphSpec.task` is.
        matrix: The targets of all nodes, in the task's form. For classes, a boolean `csr_array` of shape
            `[nodes, len(classes) + len(unseen)]`. For numbers, float64 `[nodes, 1]` with NaN for none.
        split: A value of `SPLITS`, or 0, for every node. Only labelled nodes are in a split.
        unseen: Classes that only other nodes have. They count as errors, and must not shape the model.
    """

    types: tuple[str, ...]
    task: Task
    matrix: Any
    split: NDArray[np.int8]
    unseen: tuple[str, ...] = ()

    @property
    def classes(self) -> tuple[str, ...]:
        return self.task.classes

    def targets(self, split: str) -> Any:
        """The rows of `matrix` for the nodes in "train", "val" or "test"."""
        return self.matrix[self.nodes(split)]

    def nodes(self, split: str) -> NDArray[np.intp]:
        """Flat indices of the nodes in "train", "val" or "test"."""
        return np.flatnonzero(self.split == SPLITS[split])


@dataclass(frozen=True)
class Tables:
    """Nodes, edges and labels.

    Attributes:
        notes: One short sentence for each kind of repair made while reading, with its count.
        layout: JSON data on how the files were read (id columns, header and so on), so that later files
            are read the same way.
    """

    nodes: dict[str, NodeTable]
    relations: tuple[Relation, ...]
    labels: Labels
    notes: tuple[str, ...] = ()
    layout: dict[str, Any] = field(default_factory=dict)

    @property
    def node_count(self) -> int:
        return sum(map(len, self.nodes.values()))

    @property
    def is_large(self) -> bool:
        """Whether memory matters more than the time that it takes to give it back."""
        return (
            self.node_count > 50_000 or sum(len(relation.source) for relation in self.relations) > 1_000_000
        )

    def span(self, node_type: str) -> slice:
        """The flat indices of one type."""
        sizes = [len(table) for table in self.nodes.values()]
        position = list(self.nodes).index(node_type)
        return slice(sum(sizes[:position]), sum(sizes[: position + 1]))
