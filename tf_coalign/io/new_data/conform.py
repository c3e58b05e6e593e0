"""Reads a node table so that it has exactly the columns that a model was trained on."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from tf_coalign.errors import InputError
from tf_coalign.io.columns.choose import join_numbers, missing_values, read_column
from tf_coalign.io.columns.kinds import column_kind, readable_kind
from tf_coalign.io.columns.numbers import read_numbers, read_vectors
from tf_coalign.io.formats.sources import Source, open_table
from tf_coalign.io.node_ids import ROW_NUMBER, RawNodes, find_id_column
from tf_coalign.io.options import Nodes
from tf_coalign.io.raw_table import RawTable, listing
from tf_coalign.io.schema import ColumnSchema, Schema
from tf_coalign.io.shapes.node_tables import split_by_type
from tf_coalign.io.tables import Column, NodeTable

PURPOSE = "that the model was trained on"


def open_nodes_like(
    schema: Schema, nodes: Nodes | None, encoding: str | None, notes: list[str]
) -> dict[str, RawNodes]:
    """The given node tables by type. A lone table is of the labelled type, unless it has the type column."""
    if nodes is None:
        return {}
    if isinstance(nodes, Mapping):
        if not nodes or not set(nodes) <= set(schema.nodes):
            raise InputError(f"The model's node types are {listing(schema.nodes)}. Received: {list(nodes)}.")
        sheets = {t: _open(schema, t, source, encoding, notes) for t, source in nodes.items()}
    else:
        sheet, typed = (
            _open(schema, schema.labelled[0], nodes, encoding, notes),
            schema.layout.get("type_column"),
        )
        if typed and (column := sheet.find(typed["column"])) and len(sheet):
            sheets = split_by_type(sheet, column, typed["types"])
        elif len(schema.labelled) > 1:
            raise InputError(f"Say which type the nodes have, of {listing(schema.nodes)}: --nodes TYPE=FILE.")
        else:
            sheets = {schema.labelled[0]: sheet}
    return {t: RawNodes.of(sheet, _id_column(schema, t, sheet), notes) for t, sheet in sheets.items()}


def _own_columns(schema: Schema, node_type: str) -> dict[str, ColumnSchema]:
    """The trained columns that the node table holds, which the summaries of edges are not."""
    summaries = set(schema.node_layout(node_type).get("summaries", ()))
    return {name: column for name, column in schema.nodes[node_type].items() if name not in summaries}


def _file_columns(schema: Schema, node_type: str) -> list[str]:
    own = [
        part for name, column in _own_columns(schema, node_type).items() for part in column.parts or [name]
    ]
    return own + [cells.column for key, cells in schema.links.items() if key.split(":")[0] == node_type]


def _open(schema: Schema, node_type: str, source: Source, encoding: str | None, notes: list[str]) -> RawTable:
    layout = schema.node_layout(node_type)
    sheet = open_table(
        source,
        f"the {node_type} table",
        encoding=encoding,
        header=None if layout.get("header", True) else False,
        expected=_file_columns(schema, node_type)[:1] or [layout.get("id", "id")],
    )
    if not sheet.header and len(layout.get("unlabelled", ())) == len(sheet.columns):
        sheet = replace(sheet, columns=dict(zip(layout["unlabelled"], sheet.columns.values(), strict=True)))
    notes.extend(sheet.notes)
    return sheet


def _id_column(schema: Schema, node_type: str, sheet: RawTable) -> str:
    """The trained id column, or else what would be found in training."""
    trained = schema.node_layout(node_type).get("id", "id")
    features = set(filter(None, map(sheet.find, _file_columns(schema, node_type))))
    found = find_id_column(sheet, features, mentioned=lambda _: True)
    if trained == ROW_NUMBER:
        return found if found == sheet.find("id") else ROW_NUMBER
    return sheet.require(trained, "for the ids") if sheet.find(trained) or found == ROW_NUMBER else found


def read_like(schema: Schema, node_type: str, nodes: RawNodes, notes: list[str]) -> NodeTable:
    """The nodes, with the columns and kinds that `node_type` has in its own table."""
    sheet, id_column = nodes.sheet, nodes.id_column
    layout, trained = schema.node_layout(node_type), _own_columns(schema, node_type)
    columns = {}
    for name, column in trained.items():
        kind = readable_kind(column.kind, column.cells)
        if column_kind(kind).cells == "vectors":
            others = [key for key in sheet.columns if key != id_column] if len(trained) == 1 else []
            values = _read_vector(sheet, name, column, others, layout.get("habits", {}))
            columns[name] = Column(kind, values, column.parts)
        else:
            parse_options = dict(layout.get("habits", {}).get(name, {}))
            columns[name] = read_column(sheet, sheet.require(name, PURPOSE), kind, parse_options)
    notes.extend(missing_values(sheet, columns))
    return NodeTable(nodes.ids, columns)


def _read_vector(
    sheet: RawTable, name: str, column: ColumnSchema, others: list[str], parse_options: Mapping[str, Any]
) -> Any:
    """From a matrix, from one column, from the trained parts, or from `others` if there are just enough."""
    if sheet.matrix is not None:
        values = sheet.matrix
        if values.shape[1] != column.width:
            raise InputError(
                f"{sheet.name}: {values.shape[1]:,} features, and the model was trained on {column.width:,}."
            )
    elif sheet.find(name) or not (column.parts or len(others) == column.width):
        values = read_vectors(sheet, sheet.require(name, PURPOSE), column.width)
    else:
        values = join_numbers(
            [
                read_numbers(sheet, sheet.require(part, PURPOSE), dict(parse_options.get(part, {})))
                for part in column.parts or others
            ]
        )
    if column.sparse:
        values = sp.csr_array(values)
    elif not isinstance(values, np.ndarray):
        values = values.toarray()
    return values
