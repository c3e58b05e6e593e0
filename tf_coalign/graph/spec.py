"""What a layer or a model must know about a graph in order to make its weights."""

import base64
import json
import zlib
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

import numpy as np

from tf_coalign.io.tables import Relation
from tf_coalign.tasks import Classification, MultiLabel, Task, task_from_config


@dataclass(frozen=True)
class EdgeSetSpec:
    """One direction of a relation. Messages flow from source to target.

    Attributes:
        relation: The relation's key, `source:name:target`, or the name of a plain GraphTensor's edge set.
        reverse: Whether this runs against the direction in which the user gave the relation.
        symmetric: Whether it holds both directions, as an undirected relation within one type does.
        unit: The typical given weight. Weights are divided by it, so that a self-loop's 1 is comparable.
        degree: The mean number of edges into a node that has any.
        count: The number of edges.
    """

    relation: str
    source_type: str
    target_type: str
    reverse: bool = False
    symmetric: bool = False
    unit: float = 1.0
    degree: float = 1.0
    count: int = 0

    @property
    def name(self) -> str:
        return f"{self.relation}:reverse" if self.reverse else self.relation

    def ends(self, relation: Relation) -> tuple[Any, Any]:
        """The relation's (source, target) arrays, in this edge set's direction."""
        return (relation.target, relation.source) if self.reverse else (relation.source, relation.target)


@dataclass(frozen=True)
class GraphSpec:
    """Types, widths, the task and a few fitted statistics. It fits any graph with the same columns.

    `graph.spec` is that of a `Graph`. Layers also take a plain GraphTensor in its place.

    Attributes:
        widths: The number of features of each node type, in flat order.
        labelled: The types that get predictions.
        similarity_knots: For each type with features, quantiles of the content cosine of random pairs.
        vocabulary: A checksum of the features' names.
        node_count, train_count: The size of the graph that this was taken from. Defaults depend on them.
        log_lengths: For each type with features, the mean of `log(1 + a node's non-zero features)`.
        bins: For each type with features, the result of `quantile_bins`.
        weightings: For each type, `[2, width]` factors that turn its features into counts and into TF-IDF.
    """

    widths: dict[str, int]
    edge_sets: tuple[EdgeSetSpec, ...]
    labelled: tuple[str, ...]
    task: Task = field(default_factory=Classification)
    similarity_knots: dict[str, list[float]] = field(default_factory=dict, repr=False)
    vocabulary: int = 0
    node_count: int = 0
    train_count: int = 0
    log_lengths: dict[str, float] = field(default_factory=dict)
    bins: dict[str, list[list[Any]]] = field(default_factory=dict, repr=False)
    weightings: dict[str, Any] = field(default_factory=dict, compare=False, repr=False)

    @property
    def classes(self) -> tuple[str, ...]:
        """The names of the columns of `model.predict`. Regression has none."""
        return self.task.classes

    @property
    def content_types(self) -> list[str]:
        """The types whose nodes are linked by content: the labelled ones that have features."""
        return [name for name, width in self.widths.items() if width and name in self.labelled]

    @property
    def signature(self) -> str:
        """A checksum of all that a model's weights are tied to."""
        names = [edge_set.name for edge_set in self.edge_sets]
        return f"spec_{zlib.crc32(json.dumps([self.widths, names, self.classes, self.vocabulary]).encode())}"

    def get_config(self) -> dict[str, Any]:
        return {
            **asdict(replace(self, weightings={})),
            "widths": list(self.widths.items()),  # their order matters, and a JSON object's may not survive
            "task": self.task.get_config(),
            "weightings": {  # Keras would take a second over a list of this many numbers
                name: base64.b64encode(np.asarray(factors, "<f4").tobytes()).decode()
                for name, factors in self.weightings.items()
            },
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        config = config if "task" in config else _from_format_1(config)
        shaped = {
            "widths": dict(config["widths"]),
            "edge_sets": tuple(EdgeSetSpec(**edge_set) for edge_set in config["edge_sets"]),
            "labelled": tuple(config["labelled"]),
            "task": task_from_config(config["task"]),
            "weightings": {
                name: np.frombuffer(base64.b64decode(text), "<f4").reshape(2, -1).copy()
                for name, text in config["weightings"].items()
            },
        }
        return cls(**{**config, **shaped})


def _from_format_1(config: dict[str, Any]) -> dict[str, Any]:
    config = dict(config)
    kind = MultiLabel if config.pop("multi_label") else Classification
    task = kind(config.pop("classes"), config.pop("class_shares"))
    return {**config, "task": task.get_config()}
