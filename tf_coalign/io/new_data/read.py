"""Tables that arrive after training: a few new nodes, or a newer copy of the whole graph."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tf_coalign.errors import InputError
from tf_coalign.io.columns.choose import VECTOR_NAME
from tf_coalign.io.edges.edge_table import EdgeTable
from tf_coalign.io.edges.read import RESPELLED, EndRows, median_weight, read_relation
from tf_coalign.io.formats.sources import Source, holds_edges
from tf_coalign.io.new_data.conform import open_nodes_like, read_like
from tf_coalign.io.new_data.edges import open_edges_like
from tf_coalign.io.new_data.labels import newer_labels
from tf_coalign.io.node_ids import ROW_NUMBER, RawNodes
from tf_coalign.io.options import Edges, Key, Names, Nodes, ReadOptions, relation_key
from tf_coalign.io.output import typed_text
from tf_coalign.io.raw_table import Cells, listing, series
from tf_coalign.io.schema import Schema
from tf_coalign.io.shapes.edge_summaries import DIRECTIONS, EdgeSummaries
from tf_coalign.io.shapes.implied_nodes import implied_nodes, nodes_named
from tf_coalign.io.shapes.label_file import join_labels
from tf_coalign.io.shapes.links import link_edges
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
        links: By relation key, each node's cell in the linked column.
        numbered: The types whose ids are only row numbers.
    """

    nodes: dict[str, NodeTable]
    edges: dict[str, pd.DataFrame]
    notes: tuple[str, ...] = ()
    links: dict[str, pd.Series] = field(default_factory=dict)
    numbered: tuple[str, ...] = ()


def read_new(
    schema: Schema,
    nodes: Nodes | None,
    edges: Edges = None,
    *,
    encoding: str | None = None,
    knows: Knows = lambda node_type, ids: np.zeros(len(ids), bool),
) -> NewNodes:
    """Reads new nodes and their edges. A lone table is of the labelled type, or of its only relation.

    Where the model had no node table, `nodes` may be None: the new nodes are the ends that it does not know.

    Args:
        knows: Says which of some ids of a type the model has already.
    """
    notes: list[str] = []
    raw = open_nodes_like(schema, nodes, encoding, notes)

    def fit(node_type: str, cells: Cells) -> NDArray[np.int_]:
        new = raw[node_type].lookup.find(cells) >= 0 if node_type in raw else False
        known = knows(node_type, series(cells))
        return np.where(new | known, 1, -1 if node_type in schema.labelled else 0)

    sheets = open_edges_like(schema, _own_edges(schema, nodes, edges), raw, fit, encoding, notes)
    raw = raw or _unknown_ends(schema, sheets, knows)
    tables = {t: read_like(schema, t, own, notes) for t, own in raw.items()}
    numbered = tuple(
        t for t, own in raw.items() if own.id_column == ROW_NUMBER or own.sheet.matrix is not None
    )
    frames, rows = {}, {}
    for key, table in sheets.items():
        for t in key[::2] if len(table.sheet) and set(key[::2]) <= set(raw) else ():
            if t in numbered and knows(t, raw[t].ids).any():
                raise _numbered_twice(raw[t], next(iter(tables[t].columns), VECTOR_NAME))
        (first, source), (second, target) = (
            _ends(table, column, t, raw.get(t), knows, notes)
            for column, t in ((table.source, key[0]), (table.target, key[2]))
        )
        rows[key] = source, target
        frames[":".join(key)] = _edge_frame(key, table, first, second, schema.relations[":".join(key)], notes)
    _add_summaries(schema, tables, sheets, rows)
    links = {}
    for name, cells in schema.links.items():
        if (own := relation_key(name)[0]) in raw:
            column = raw[own].sheet.require(cells.column, "that the model was trained on")
            links[name] = typed_text(raw[own].sheet, column).str.strip()
    return NewNodes(tables, frames, tuple(notes), links, numbered)


def read_newer(
    old: Tables,
    nodes: Nodes | None,
    edges: Edges = None,
    *,
    encoding: str | None = None,
    drop_unknown_edges: bool = False,
    label: Any = None,
    labels: Source | None = None,
    split_column: Names = None,
    use_labels: bool = True,
) -> Tables:
    """Reads every table of `old` again, with its new and corrected labels. Nodes keep their split by id.

    Args:
        label, labels, split_column: As for `read_tables`. By default, the columns that `old` was read
            from. Where the tables lack them, nodes keep their labels by id.
        use_labels: If false, nodes keep their labels by id, and a note counts the labels that were not used.
    """
    schema = Schema.of(old)
    notes: list[str] = []
    raw = open_nodes_like(schema, nodes, encoding, notes)
    _require_all([t for t in schema.nodes if not schema.node_layout(t).get("implied")], raw, "--nodes")

    def fit(node_type: str, cells: Cells) -> NDArray[np.int_]:
        return (
            np.where(raw[node_type].lookup.find(cells) >= 0, 1, -1)
            if node_type in raw
            else np.zeros(len(cells), int)
        )

    sheets = open_edges_like(schema, _own_edges(schema, nodes, edges), raw, fit, encoding, notes)
    for name, cells in schema.links.items():
        sheets[relation_key(name)] = link_edges(raw[relation_key(name)[0]], cells)
    _require_all(schema.relations, [":".join(key) for key in sheets], "--edges")
    in_a_split = {t: table.ids[old.labels.split[old.span(t)] > 0] for t, table in old.nodes.items()}
    raw |= implied_nodes(sheets, raw, in_a_split)
    raw = {t: raw[t] for t in schema.nodes}
    labelled = {t: own.sheet for t, own in raw.items()}
    if labels is not None:
        joined = join_labels(
            raw, ReadOptions(label=label, labels=labels, split_column=split_column, encoding=encoding), notes
        )
        raw, label, split_column = joined.nodes, joined.options.label, joined.options.split_column or None
        labelled |= joined.sheets
    tables = {t: read_like(schema, t, own, notes) for t, own in raw.items()}
    for own in raw.values():
        if own.id_column == ROW_NUMBER:
            notes.append(
                f"{own.sheet.name}: rows are matched to the old ones by number, so new rows must come last."
            )
    relations, rows = [], {}
    for before in old.relations:
        key, usual = relation_key(before.key), median_weight(before.weight)
        relation, rows[key] = read_relation(
            key, sheets[key], raw, before.directed, drop_unknown_edges, notes, usual
        )
        relations.append(relation)
    _add_summaries(schema, tables, sheets, rows)
    targets, layout = newer_labels(old, tables, labelled, label, split_column, use_labels, notes)
    return Tables(tables, tuple(relations), targets, tuple(dict.fromkeys(notes)), layout)


def _own_edges(schema: Schema, nodes: Nodes | None, edges: Edges) -> Edges:
    """A whole graph in `nodes` brings its own edges."""
    return nodes if edges is None and schema.edge_files and holds_edges(nodes) else edges


def _unknown_ends(schema: Schema, sheets: Mapping[Key, EdgeTable], knows: Knows) -> dict[str, RawNodes]:
    """The new nodes of the labelled types that never had a table."""
    if not any(schema.node_layout(t).get("implied") for t in schema.labelled):
        raise InputError("The model reads the new nodes' own table. Pass --nodes FILE.")
    found = {}
    for t, ends in implied_nodes(sheets, set(schema.nodes) - set(schema.labelled)).items():
        if len(ids := ends.ids[~knows(t, ends.ids)]):
            found[t] = nodes_named(t, [pd.Series(ids)])
    if not found:
        raise InputError(
            "The edges name no new node. Ask for known ones with --id, or list them in --nodes FILE."
        )
    return found


def _add_summaries(
    schema: Schema,
    tables: Mapping[str, NodeTable],
    sheets: Mapping[Key, EdgeTable],
    rows: Mapping[Key, EndRows],
) -> None:
    """Gives the nodes the trained summaries of their edge rows. A relation that was not given has no rows."""
    none = np.zeros(0, np.int32)
    for name, layout in schema.layout.get("edges", {}).items():
        if layout.get("summaries"):
            key, summaries = relation_key(name), EdgeSummaries(**layout["summaries"])
            values = summaries.read(sheets.get(key))
            for direction, t, at in zip(DIRECTIONS, key[::2], rows.get(key, (none, none)), strict=True):
                if t in tables:
                    tables[t].columns.update(summaries.of_nodes(direction, at, len(tables[t]), values))


def _numbered_twice(nodes: RawNodes, column: str) -> InputError:
    fix = f": pd.DataFrame({{'id': new_ids, {column!r}: list(dense_array)}})"
    return InputError(
        f"{nodes.sheet.name}: its rows are numbered from 0, and the model knows those ids already, so an edge"
        " could mean either node. Give the new nodes ids of their own, in a column `id`, and use them in the"
        f" edges{'' if nodes.sheet.matrix is None else fix}."
    )


def _require_all(trained: Collection[str], given: Collection[str], option: str) -> None:
    if missing := [name for name in trained if name not in given]:
        raise InputError(
            f"The newer tables must be whole, and lack {listing(missing)}. Pass {option} {missing[0]}=FILE."
        )


def _ends(
    edges: EdgeTable,
    column: str,
    node_type: str,
    new: RawNodes | None,
    knows: Knows,
    notes: list[str],
) -> tuple[pd.Series, NDArray[np.int32]]:
    """One column of ends, and their rows among the `new` nodes or -1. The export matches known ids."""
    cells = edges.ends(column)
    ends = series(cells)
    edges.sheet.refuse(column, ends.str.strip() == "", "is not an id. Every edge needs two.")
    if new is None or not len(ends):
        return ends, np.full(len(ends), -1, np.int32)
    rows = new.lookup.find(cells)
    respelled = np.flatnonzero((rows >= 0) & ~ends.isin(new.ids))
    known = knows(node_type, ends.iloc[respelled])
    rows[respelled[known]] = -1
    ends = ends.mask(rows >= 0, pd.Series(new.ids[rows]))
    if count := (~known).sum():
        notes.append(f"{edges.sheet.name}: {RESPELLED}: {count:,}.")
    return ends, rows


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
