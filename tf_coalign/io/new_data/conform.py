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
from tf_coalign.io.edges.id_lookup import IdLookup
from tf_coalign.io.formats.sources import Source, open_table
from tf_coalign.io.node_ids import default_id_column, unique_rows
from tf_coalign.io.raw_table import RawTable
from tf_coalign.io.schema import ColumnSchema, Schema
from tf_coalign.io.tables import Column, NodeTable

PURPOSE = "that the model was trained on"


def read_like(
    schema: Schema, node_type: str, source: Source, encoding: str | None, notes: list[str]
) -> tuple[NodeTable, IdLookup, RawTable]:
    """The nodes in `source`, with the columns and kinds of `node_type`. The raw table has the others too."""
    layout = schema.layout.get("nodes", {}).get(node_type, {})
    trained = schema.nodes[node_type]
    names = [part for name, column in trained.items() for part in column.parts or [name]]
    header = None if layout.get("header", True) else False
    sheet = open_table(
        source,
        f"the {node_type} table",
        encoding=encoding,
        header=header,
        expected=names[:1] or [layout.get("id", "id")],
    )
    if not sheet.header and len(layout.get("unlabelled", ())) == len(sheet.columns):
        sheet = replace(sheet, columns=dict(zip(layout["unlabelled"], sheet.columns.values(), strict=True)))
    notes.extend(sheet.notes)
    id_name, id_column = layout.get("id", "id"), default_id_column(sheet)
    if sheet.find(id_name) or id_column in map(sheet.find, names):
        id_column = sheet.require(id_name, "for the ids")
    sheet, ids = unique_rows(sheet, id_column, notes)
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
    return NodeTable(ids, columns), IdLookup(sheet.name, id_column, ids, sheet.text(id_column)), sheet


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
