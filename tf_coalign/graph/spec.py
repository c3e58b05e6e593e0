"""What a model must know about a graph in order to make its weights."""

import json
import zlib
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

from tf_coalign.io.tables import Relation


@dataclass(frozen=True)
class EdgeSetSpec:
    """One direction of a relation. Messages flow from source to target.

    Attributes:
        relation: The relation's key, `source:name:target`.
        reverse: Whether this runs against the direction in which the user gave the relation.
        symmetric: Whether it holds both directions, as an undirected relation within one type does.
        unit: The typical given weight. Weights are divided by it, so that a self-loop's 1 is comparable.
        degree: The mean number of edges into a node that has any.
    """

    relation: str
    source_type: str
    target_type: str
    reverse: bool = False
    symmetric: bool = False
    unit: float = 1.0
    degree: float = 1.0

    @property
    def name(self) -> str:
        return f"{self.relation}:reverse" if self.reverse else self.relation

    def ends(self, relation: Relation) -> tuple[Any, Any]:
        """The relation's (source, target) arrays, in this edge set's direction."""
        return (relation.target, relation.source) if self.reverse else (relation.source, relation.target)


@dataclass(frozen=True)
class GraphSpec:
    """Types, widths, classes and a few fitted statistics. It fits any graph with the same columns.

    Attributes:
        widths: The number of features of each node type, in flat order.
        labelled: The types that get predictions.
        similarity_knots: For each type with features, quantiles of the content cosine of random pairs.
        vocabulary: A checksum of the features' names.
        node_count, train_count: The size of the graph that this was taken from. Defaults depend on them.
        class_shares: Each class's share of that graph's validation labels.
        log_lengths: For each type with features, the mean of `log(1 + a node's non-zero features)`.
        weightings: For each type, `[2, width]` factors that turn its features into plain counts and into
            TF-IDF. They are not in the config: a model that uses them keeps them among its weights.
    """

    widths: dict[str, int]
    edge_sets: tuple[EdgeSetSpec, ...]
    classes: tuple[str, ...]
    multi_label: bool
    labelled: tuple[str, ...]
    similarity_knots: dict[str, list[float]]
    vocabulary: int
    node_count: int
    train_count: int
    class_shares: list[float]
    log_lengths: dict[str, float] = field(default_factory=dict)
    weightings: dict[str, Any] = field(default_factory=dict, compare=False, repr=False)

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
        # Widths go as pairs, because their order matters and a JSON object's may not survive.
        return {**asdict(replace(self, weightings={})), "widths": list(self.widths.items())}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        shaped = {
            "widths": dict(config["widths"]),
            "edge_sets": tuple(EdgeSetSpec(**edge_set) for edge_set in config["edge_sets"]),
            "classes": tuple(config["classes"]),
            "labelled": tuple(config["labelled"]),
        }
        return cls(**{**config, **shaped})
