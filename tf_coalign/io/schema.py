"""What a model was trained on, without any of the data."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any

import scipy.sparse as sp

from tf_coalign.errors import InputError
from tf_coalign.io.columns.kinds import split_kind
from tf_coalign.io.shapes.link_cells import LinkCells
from tf_coalign.io.tables import Column, Kind, Tables


@dataclass(frozen=True)
class ColumnSchema:
    """A `Column` without its values. Only a vector has `parts`, a `width` or is `sparse`."""

    kind: Kind
    parts: tuple[str, ...] = ()
    width: int = 0
    sparse: bool = False
    cells: str = field(default="", compare=False)  # for a client that has not registered the kind

    @classmethod
    def of(cls, column: Column) -> ColumnSchema:
        width = int(column.values.shape[1]) if column.cells == "vectors" else 0
        kind, _ = split_kind(column.kind)  # the option may be a path
        return cls(kind, tuple(column.parts), width, sp.issparse(column.values), column.cells)


@dataclass(frozen=True)
class Schema:
    """Enough to read later files as the training files were read. It holds no ids, labels or paths.

    Attributes:
        nodes: The columns of each node type.
        relations: Whether each relation, by its key, is directed.
        labelled: The node types that get a prediction.
        layout: As `Tables.layout`.
    """

    nodes: dict[str, dict[str, ColumnSchema]]
    relations: dict[str, bool]
    labelled: tuple[str, ...]
    layout: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, tables: Tables) -> Schema:
        nodes = {
            node_type: {name: ColumnSchema.of(column) for name, column in table.columns.items()}
            for node_type, table in tables.nodes.items()
        }
        relations = {relation.key: bool(relation.directed) for relation in tables.relations}
        return cls(nodes, relations, tuple(tables.labels.types), json.loads(json.dumps(tables.layout)))

    @property
    def links(self) -> dict[str, LinkCells]:
        """The relations that come from a linked column, by key."""
        return {key: LinkCells(**cells) for key, cells in self.layout.get("links", {}).items()}

    @property
    def edge_files(self) -> dict[str, list[str]]:
        """The relations in each edge table, by the name that it was given under, or "" if it had none."""
        shared = {name: file["relations"] for name, file in self.layout.get("edge_files", {}).items()}
        others = {*self.links, *(key for keys in shared.values() for key in keys)}
        return shared | {key: [key] for key in self.relations if key not in others}

    def node_layout(self, node_type: str) -> dict[str, Any]:
        """How one type's table was read. Tables that were built in code say nothing."""
        return dict(self.layout.get("nodes", {}).get(node_type, {}))

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str | bytes) -> Schema:
        try:
            data = json.loads(text)
            nodes = {
                node_type: {
                    name: ColumnSchema(**{**column, "parts": tuple(column["parts"])})
                    for name, column in columns.items()
                }
                for node_type, columns in data["nodes"].items()
            }
            return cls(nodes, dict(data["relations"]), tuple(data["labelled"]), dict(data["layout"]))
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise InputError(f"The saved schema is damaged: {error!r}.") from error
