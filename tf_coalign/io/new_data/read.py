"""Tables that arrive after training: a few new nodes, or a newer copy of the whole graph."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tf_coalign.errors import InputError
from tf_coalign.io.columns.choose import VECTOR_NAME
from tf_coalign.io.edges.edge_table import EdgeTable, open_edges
from tf_coalign.io.edges.id_lookup import IdLookup
from tf_coalign.io.edges.read import RESPELLED, median_weight, read_relation
from tf_coalign.io.formats.sources import Source, holds_edges, is_array
from tf_coalign.io.new_data.conform import read_like
from tf_coalign.io.new_data.labels import newer_labels
from tf_coalign.io.options import Edges, Key, Names, Nodes, relation_sources
from tf_coalign.io.raw_table import listing, series
from tf_coalign.io.schema import Schema
from tf_coalign.io.tables import NodeTable, Tables

__all__ = ["NewNodes", "Schema", "read_new", "read_newer"]

Knows = Callable[[str, Collection[str]], NDArray[np.bool_]]


@dataclass(frozen=True)
class NewNodes:
    """Nodes to predict, for the types and relations that were given.

    Attributes:
        edges: By relation key, the columns `source` and `target`, as ids that are not checked against any
            list, and `weight`, which is NaN where none was given. It has no self-loops or zero weights, and
            a pair repeats only as one edge with a weight and one without.
    """

    nodes: dict[str, NodeTable]
    edges: dict[str, pd.DataFrame]
    notes: tuple[str, ...] = ()


def read_new(
    schema: Schema,
    nodes: Nodes,
    edges: Edges = None,
    *,
    encoding: str | None = None,
    knows: Knows = lambda node_type, ids: np.zeros(len(ids), bool),
) -> NewNodes:
    """Reads new nodes and their edges. A lone table is of the labelled type, or of its only relation.

    Args:
        knows: Says which of some ids of a type the model has already.
    """
    notes: list[str] = []
    sources, tables, lookups = _node_sources(schema, nodes), {}, {}
    for node_type, source in sources.items():
        tables[node_type], lookups[node_type], _ = read_like(schema, node_type, source, encoding, notes)
    frames = {}
    for key, edge_sheet in _edge_sheets(schema, nodes, edges, tables, encoding, notes).items():
        notes.extend(edge_sheet.sheet.notes)
        if len(edge_sheet.sheet) and set(key[::2]) <= set(tables):
            for t in key[::2]:
                if is_array(sources[t]) and knows(t, tables[t].ids).any():
                    raise _numbered_twice(lookups[t].name, next(iter(tables[t].columns), VECTOR_NAME))
        first, second = (
            _ends(edge_sheet, column, t, lookups.get(t), knows, notes)
            for column, t in ((edge_sheet.source, key[0]), (edge_sheet.target, key[2]))
        )
        directed = schema.relations[":".join(key)]
        frames[":".join(key)] = _edge_frame(key, edge_sheet, first, second, directed, notes)
    return NewNodes(tables, frames, tuple(notes))


def read_newer(
    old: Tables,
    nodes: Nodes,
    edges: Edges = None,
    *,
    encoding: str | None = None,
    drop_unknown_edges: bool = False,
    label: Any = None,
    split_column: Names = None,
    use_labels: bool = True,
) -> Tables:
    """Reads every table of `old` again, with its new and corrected labels. Nodes keep their split by id.

    Args:
        label, split_column: As for `read_tables`. By default, the columns that `old` was read from. Where the
            tables lack them, nodes keep their labels by id.
        use_labels: If false, nodes keep their labels by id, and a note counts the labels that were not used.
    """
    schema = Schema.of(old)
    notes: list[str] = []
    sources = _node_sources(schema, nodes)
    _require_all(schema.nodes, sources, "--nodes")
    tables, lookups, raw = {}, {}, {}
    for node_type in schema.nodes:
        tables[node_type], lookups[node_type], raw[node_type] = read_like(
            schema, node_type, sources[node_type], encoding, notes
        )
    sheets = _edge_sheets(schema, nodes, edges, tables, encoding, notes)
    _require_all(schema.relations, [":".join(key) for key in sheets], "--edges")
    relations = []
    for relation in old.relations:
        key = (relation.source_type, relation.name, relation.target_type)
        relations.append(
            read_relation(
                key,
                sheets[key],
                lookups,
                directed=relation.directed,
                drop_unknown=drop_unknown_edges,
                notes=notes,
                usual_weight=median_weight(relation.weight),
            )
        )
    labels, layout = newer_labels(old, tables, raw, label, split_column, use_labels, notes)
    return Tables(tables, tuple(relations), labels, tuple(notes), layout)


def _numbered_twice(table: str, column: str) -> InputError:
    return InputError(
        f"{table}: an array's rows are numbered from 0, and the model knows those ids already, so an edge"
        " could mean either node. Give the new nodes ids of their own, and use them in the edges:"
        f" pd.DataFrame({{'id': new_ids, {column!r}: list(dense_array)}})."
    )


def _require_all(trained: Collection[str], given: Collection[str], option: str) -> None:
    if missing := [name for name in trained if name not in given]:
        raise InputError(
            f"The newer tables must be whole, and lack {listing(missing)}. Pass {option} {missing[0]}=FILE."
        )


def _node_sources(schema: Schema, nodes: Nodes) -> dict[str, Source]:
    if not isinstance(nodes, Mapping):
        if len(schema.labelled) > 1:
            raise InputError(f"Say which type the nodes have, of {listing(schema.nodes)}: --nodes TYPE=FILE.")
        return {schema.labelled[0]: nodes}
    if not nodes or not set(nodes) <= set(schema.nodes):
        raise InputError(f"The model's node types are {listing(schema.nodes)}. Received: {list(nodes)}.")
    return dict(nodes)


def _edge_sheets(
    schema: Schema,
    nodes: Nodes,
    edges: Edges,
    tables: Mapping[str, NodeTable],
    encoding: str | None,
    notes: list[str],
) -> dict[Key, EdgeTable]:
    if edges is None and holds_edges(nodes) and schema.relations:
        edges = nodes
    if edges is not None and not schema.relations:
        raise InputError("The model was trained without edges, so it takes none. Leave out --edges.")
    if edges is not None and not isinstance(edges, Mapping):
        fitting = [key for key in schema.relations if set(key.split(":")[::2]) & set(tables)]
        if len(fitting) != 1:
            raise InputError(
                f"Say which relation the edges have, of {listing(schema.relations)}: --edges RELATION=FILE."
            )
        edges = {fitting[0]: edges}
    sheets = {}
    for key, source in relation_sources(edges, schema.nodes).items():
        if ":".join(key) not in schema.relations:
            raise InputError(
                f"The model's relations are {listing(schema.relations)}. Received: {':'.join(key)!r}."
            )
        wanted = schema.layout.get("edges", {}).get(":".join(key), {})
        ids = [tables[node_type].ids for node_type in key[::2] if node_type in tables]
        sheets[key] = open_edges(source, key, wanted, ids, encoding=encoding, header=None)
        if wanted.get("weight") and not sheets[key].weight:
            notes.append(
                f"{sheets[key].sheet.name}: no column {wanted['weight']!r}, so each edge has the median"
                " weight of the training edges."
            )
    return sheets


def _ends(
    edges: EdgeTable, column: str, node_type: str, new: IdLookup | None, knows: Knows, notes: list[str]
) -> pd.Series:
    """One column of ends, matched to the `new` ids as in training. The export matches those that it knows."""
    cells = edges.ends(column)
    ends = series(cells)
    edges.sheet.refuse(column, ends.str.strip() == "", "is not an id. Every edge needs two.")
    if new is not None and len(ends):
        rows = new.rows_of_respelled(cells)
        found = np.flatnonzero((rows >= 0) & ~ends.isin(new.ids))
        found = found[~knows(node_type, ends.iloc[found])]
        if len(found):
            ends.iloc[found] = new.ids[rows[found]]
            notes.append(f"{edges.sheet.name}: {RESPELLED}: {len(found):,}.")
    return ends


def _edge_frame(
    key: Key, edges: EdgeTable, source: pd.Series, target: pd.Series, directed: bool, notes: list[str]
) -> pd.DataFrame:
    weight = edges.weights(notes)
    frame = pd.DataFrame({"source": source, "target": target, "weight": np.nan if weight is None else weight})
    if key[0] == key[2] and not directed:
        source, target = source.where(source < target, target), target.where(source < target, source)
    alike = [source, target, frame["weight"].isna()]  # Only the export knows what an absent weight is.
    frame["weight"] = frame["weight"].groupby(alike).transform("max").astype(np.float32)
    repeated = pd.concat(alike, axis=1).duplicated()
    keep = (frame["weight"] != 0) & ~repeated & ((source != target) | (key[0] != key[2]))
    if dropped := (~keep).sum():
        notes.append(f"{edges.sheet.name}: repeats, self-loops and edges of weight 0 dropped: {dropped:,}.")
    return frame[keep].reset_index(drop=True)
