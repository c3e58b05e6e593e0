"""Opens the edge tables, and shares their rows out among relations."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

import pandas as pd

from tf_coalign.errors import InputError
from tf_coalign.io.edges.edge_table import EdgeTable, open_edges
from tf_coalign.io.formats.sources import Source
from tf_coalign.io.node_ids import RawNodes
from tf_coalign.io.options import (
    Edges,
    Key,
    ReadOptions,
    as_list,
    columns_meant,
    relation_key,
    require_columns,
)
from tf_coalign.io.raw_table import listing
from tf_coalign.io.shapes.end_types import split_by_types
from tf_coalign.io.shapes.groups import names_type
from tf_coalign.io.shapes.implied_nodes import distinct
from tf_coalign.io.shapes.relation_column import RelationColumn, usual_relation_column
from tf_coalign.io.tables import DEFAULT_RELATION, DEFAULT_TYPE

UNNAMED = ""  # in `layout["edge_files"]`, the table that was given without a relation's name
NO_IDS = pd.Index([], dtype="str")


def open_relations(
    edges: Edges,
    nodes: Mapping[str, RawNodes],
    options: ReadOptions,
    layout: dict[str, Any],
    notes: list[str],
) -> dict[Key, EdgeTable]:
    """The edge table of each relation.

    `layout["edge_files"]` receives, for each given table that is not simply one relation, the `relations`
    that it held and its `relation_column`.
    """
    if edges is None:
        return {}
    given = {relation_key(k): source for k, source in edges.items()} if isinstance(edges, Mapping) else None
    _require_related(given or {}, nodes)
    relations: dict[Key, EdgeTable] = {}
    whole = []
    sources: Mapping[Any, Source] = {None: edges} if given is None else given
    for key, source in sources.items():
        table = _open(source, key, nodes, options)
        notes.extend(table.sheet.notes)
        name = key[1] if key else DEFAULT_RELATION
        whole.append((name, table.sheet))
        column = _relation_column(table, name, options, notes)
        parts = column.split(table, notes) if column else {name: table}
        own: dict[Key, EdgeTable] = {}
        for name, part in parts.items():
            typed = {(key[0], key[2]): part} if key else split_by_types(part, nodes, notes)
            own |= {(a, name, b): _with_weight(rows, name, options) for (a, b), rows in typed.items()}
        if twice := [":".join(k) for k in own if k in relations]:
            raise InputError(f"Two edge tables hold the relation {twice[0]!r}. Join them into one.")
        relations |= own
        if column or len(own) > 1:
            layout.setdefault("edge_files", {})[":".join(key or [UNNAMED])] = {
                "relations": [":".join(k) for k in own],
                "relation_column": asdict(column) if column else None,
            }
    sheets = [*whole, *((key[1], table.sheet) for key, table in relations.items())]
    for role in ("source", "target", "weight", "relation"):
        require_columns(getattr(options, f"{role}_column") or None, sheets, f"--{role}-column")
    return relations


def oriented(edges: EdgeTable, key: Key) -> EdgeTable:
    """A join table lists its two types in either order: `paper_id,author_id` may be author:writes:paper."""
    if key[0] != key[2] and names_type(edges.source, key[2]) and names_type(edges.target, key[0]):
        return replace(edges, source=edges.target, target=edges.source)
    return edges


def _require_related(given: Mapping[Key, Any], nodes: Mapping[str, RawNodes]) -> None:
    """A type without a table, beside a table without a relation, is usually one type under two names."""
    named = {t for key in given for t in key[::2]}
    if (unlisted := sorted(named - set(nodes))) and (apart := [t for t in nodes if t not in named]):
        raise InputError(
            f"The relations need the node type {unlisted[0]!r}, and none names {listing(apart)}."
            f" If they are the same, pass --nodes {unlisted[0]}=FILE."
        )


def _open(source: Source, key: Key | None, nodes: Mapping[str, RawNodes], options: ReadOptions) -> EdgeTable:
    name = key[1] if key else DEFAULT_RELATION
    weights = [column.removeprefix(f"{name}.") for column in as_list(options.weight_column)]
    wanted = {
        "source": options.source_column,
        "target": options.target_column,
        "weight": weights[0] if len(weights) == 1 and "." not in weights[0] else None,
    }
    if key:
        ids = [nodes[t].ids if t in nodes else NO_IDS for t in key[::2]]
    else:
        first, *rest = [raw.ids for raw in nodes.values()] or [NO_IDS]
        ids = [first.append(rest).unique() if rest else first] * 2
    key = key or (DEFAULT_TYPE, name, DEFAULT_TYPE)
    edges = open_edges(source, key, wanted, ids, options.encoding, options.header)
    if edges.sheet.header_assumed and not all(map(len, ids)):
        ends = pd.concat(distinct(edges.ends(column)) for column in (edges.source, edges.target))
        if ends.isin([edges.source, edges.target]).any():  # No table lists the ids, but other edges do.
            edges = open_edges(source, key, wanted, ids, options.encoding, False)
    return edges if options.source_column or options.target_column else oriented(edges, key)


def _relation_column(
    edges: EdgeTable, name: str, options: ReadOptions, notes: list[str]
) -> RelationColumn | None:
    sheet = edges.sheet
    if options.relation_column is not None:
        column = sheet.find(options.relation_column) if options.relation_column and len(sheet) else None
        return RelationColumn.fit(edges, column, notes) if column else None
    column = usual_relation_column(edges)
    if column is None or column in columns_meant(
        [*as_list(options.drop), *(options.kinds or ())], sheet, name
    ):
        return None
    if name != DEFAULT_RELATION and len(distinct(sheet.text(column))) == 1:
        return None  # The user's name for it stands.
    notes.append(f'{sheet.name}: column {column!r} names the relations. --relation-column "" makes them one.')
    return RelationColumn.fit(edges, column, notes)


def _with_weight(edges: EdgeTable, name: str, options: ReadOptions) -> EdgeTable:
    """Of the weight columns that apply to the relation `name`, one that is given for it alone wins."""
    names = sorted(as_list(options.weight_column), key=lambda column: not column.startswith(f"{name}."))
    found = columns_meant(names, edges.sheet, name)
    return replace(edges, weight=found[0]) if found else edges
