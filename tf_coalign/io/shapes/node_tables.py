"""Opens the node tables: one for each type, or one whose type column names several."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tf_coalign.errors import InputError
from tf_coalign.io.formats.sources import Source, open_table
from tf_coalign.io.node_ids import ROW_NUMBER, RawNodes, find_id_column
from tf_coalign.io.options import (
    Edges,
    Nodes,
    ReadOptions,
    as_list,
    columns_meant,
    find_column,
    own_names,
)
from tf_coalign.io.raw_table import Cells, RawTable, is_string, series
from tf_coalign.io.shapes.groups import group_codes, safe_names
from tf_coalign.io.shapes.links import link_columns
from tf_coalign.io.tables import DEFAULT_TYPE

MAX_TYPES = 100
SAMPLE_ROWS = 1000


def open_nodes(
    nodes: Nodes | None, edges: Edges, options: ReadOptions, layout: dict[str, Any], notes: list[str]
) -> dict[str, RawNodes]:
    """The types that have a table. `layout` receives the type column, if there is one."""
    sources = {} if nodes is None else dict(nodes) if isinstance(nodes, Mapping) else {DEFAULT_TYPE: nodes}
    if not all(isinstance(name, str) and name and ":" not in name for name in sources):
        raise InputError(f"Each node type needs a name without ':'. Received: {list(sources)}.")
    id_names = [name for name in as_list(options.id_column) if name]
    landmarks = (options.label_names if options.labels is None else []) or id_names
    sheets = {}
    for t, source in sources.items():
        expected = own_names(landmarks, t, sources)[:1]
        sheets[t] = open_table(
            source, f"the {t} table", encoding=options.encoding, header=options.header, expected=expected
        )
        notes.extend(sheets[t].notes)
    if options.type_column:
        if len(sheets) != 1:
            raise InputError("--type-column goes with one node table, which holds all the types.")
        (whole,) = sheets.values()
        column = whole.require(options.type_column, "for --type-column")
        layout["type_column"] = {"column": column, "types": {}}
        parts = split_by_type(whole, column, layout["type_column"]["types"])
        sheets = {t: _without_empty_columns(part) for t, part in parts.items()}

    if options.labels is not None:  # The option may name the ids of the labels alone.
        id_names = [name for name in id_names if any(columns_meant(name, s, t) for t, s in sheets.items())]
    given = find_column(id_names, sheets, "--id-column") if sheets else {}
    referring = [*(edges.values() if isinstance(edges, Mapping) else [edges]), options.labels]
    others = [source for source in referring if source is not None]
    mentioned = partial(_mentioned, others, options) if others else None
    roles = [*options.label_names, *as_list(options.split_column), *link_columns(options.link)]
    opened = {}
    for t, sheet in sheets.items():
        taken = columns_meant(roles, sheet, t) if sheet.header or options.labels is None else []
        numbered = "" in as_list(options.id_column) and len(sheet)
        first = next(iter(sheet.columns), None)
        asked = given.get(t) or sheet.find("id") or (first if len(sheet.columns) == 1 else None)
        if not numbered and asked in taken and asked in columns_meant(options.label_names, sheet, t):
            raise InputError(
                f"{sheet.name}: column {asked!r} cannot be both the id and the label."
                ' Name the ids with --id-column, or number the rows with --id-column "".'
            )
        column = given.get(t) or (ROW_NUMBER if numbered else find_id_column(sheet, taken, mentioned))
        if t not in given and not numbered and column not in (sheet.find("id"), first):
            found = f"column {column!r} is the id"
            if column == ROW_NUMBER:
                found = "no column holds ids, so the rows are numbered from 0"
            notes.append(f"{sheet.name}: {found}. --id-column names another.")
        opened[t] = RawNodes.of(sheet, column, notes)
    return opened


def split_by_type(sheet: RawTable, column: str, types: dict[str, str]) -> dict[str, RawTable]:
    """The rows of each type, without the type column.

    Args:
        types: The type of each folded value. If empty, it is filled. Otherwise other values are refused.
    """
    text = series(sheet.text(column))
    sheet.refuse(column, text.str.strip() == "", "is not a node type. Every node needs one.")
    codes, spellings = group_codes(text)
    if len(spellings) > MAX_TYPES:
        raise InputError(
            f"{sheet.name}: column {column!r} has {len(spellings):,} values, and the limit is {MAX_TYPES}"
            " node types. Without --type-column, it is learned from as a category."
        )
    if not types:
        types |= dict(zip(spellings.index, safe_names(spellings), strict=True))
    sheet.refuse(column, ~spellings.index.isin(types)[codes], "is not a type that the model was trained on.")
    rest = replace(sheet, columns={name: cells for name, cells in sheet.columns.items() if name != column})
    return {types[value]: rest.take(np.flatnonzero(codes == k)) for k, value in enumerate(spellings.index)}


def _without_empty_columns(sheet: RawTable) -> RawTable:
    """Leaves out the columns that belong to other types."""

    def filled(cells: Cells) -> bool:
        if is_string(cells.type):
            return bool(pc.max(pc.binary_length(cells)).as_py())
        return bool(cells.null_count < len(cells))

    return replace(sheet, columns={name: cells for name, cells in sheet.columns.items() if filled(cells)})


def _mentioned(sources: list[Source], options: ReadOptions, ids: Cells) -> bool:
    """Whether most cells of some column in the edges or the labels are among `ids`."""
    for source in sources:
        is_labels = source is options.labels
        sheet = open_table(
            source,
            "the labels" if is_labels else "the edges",
            edges=not is_labels,
            labels=is_labels,
            encoding=options.encoding,
            header=options.header,
        )
        sample = sheet.take(np.arange(min(len(sheet), SAMPLE_ROWS)))
        for name, cells in sample.columns.items():
            if len(cells) and not pa.types.is_nested(cells.type):
                found = pc.is_in(sample.text(name).cast(ids.type), ids)
                least = 0.9 * len(cells) if is_labels else 1  # The labels themselves are no ids.
                if 2 * pc.sum(found).as_py() >= len(cells) and len(pc.unique(cells)) > least:
                    return True
    return False
