"""`--labels`: a table of labels, joined onto the node tables as ordinary columns."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from tf_coalign.errors import InputError
from tf_coalign.io.formats.sources import open_table
from tf_coalign.io.node_ids import ROW_NUMBER, RawNodes
from tf_coalign.io.options import ReadOptions, as_list, require_columns
from tf_coalign.io.raw_table import Cells, RawTable, as_cells, listing, plain, series
from tf_coalign.io.shapes.groups import names_type
from tf_coalign.io.shapes.implied_nodes import nodes_named

MAX_UNLISTED = 0.5  # the share of the labels' ids that a node table may lack


@dataclass(frozen=True)
class Joined:
    """The result of a join.

    Attributes:
        nodes: The node types. One without a table also has the labelled nodes that no edge names.
        sheets: For each labelled type, its table with the columns of the labels file.
        options: The options, with `label`, `split_column` and `time_column` naming columns of `sheets`.
    """

    nodes: dict[str, RawNodes]
    sheets: dict[str, RawTable]
    options: ReadOptions


def join_labels(nodes: Mapping[str, RawNodes], options: ReadOptions, notes: list[str]) -> Joined:
    """Joins `options.labels` by id or, if it has no column to spare for ids, by row."""
    if options.label is not None and not options.label_names:
        raise InputError("With `labels`, `label` names its column. Pass an array as only one of them.")
    sheet = _open(nodes, options)
    notes.extend(sheet.notes)

    def find(name: str) -> str | None:
        return sheet.find(name, *(name.removeprefix(f"{t}.") for t in nodes))

    label = [find(name) or sheet.require(name, "for --label") for name in options.label_names]
    roles = set(map(find, options.target_names))
    spare = [column for column in sheet.columns if column not in roles]
    id_column = None
    tables = [*((t, raw.sheet) for t, raw in nodes.items()), ("labels", sheet)]
    require_columns([name for name in as_list(options.id_column) if name], tables, "--id-column")
    if len(spare) > (0 if label else 1) and not _holds_flags(sheet, spare[0]):
        names = [
            *as_list(options.id_column),
            *(raw.id_column for raw in nodes.values() if raw.sheet.header),
            "id",
        ]
        spare = (
            spare[1:] if len(spare) > (1 if label else 2) and sheet.may_be_saved_index(spare[0]) else spare
        )
        id_column = next((column for column in map(find, names) if column in spare), spare[0])
        spare.remove(id_column)
    if not label:
        if not spare or (len(spare) > 1 and id_column):
            raise InputError(f"{sheet.name}: say which column to predict with --label: {listing(spare)}.")
        label, spare = spare, []
    if unused := [column for column in spare if "mask" not in plain(column)]:
        notes.append(
            f"{sheet.name}: columns not used, as a labels file holds no features: {listing(unused, 6)}."
        )

    asked = [t for t in nodes if any(name.startswith(f"{t}.") for name in options.label_names)]
    nodes = dict(nodes)
    if id_column is None:
        rows = _by_position(sheet, nodes, asked, notes)
    else:
        file = RawNodes.of(sheet, id_column, notes)
        sheet, rows = file.sheet, _by_id(file, nodes, asked, notes)

    # Without a header, the file's `column2` must not be taken for the node table's.
    renamed = {c: c if sheet.header else f"({c} of the labels)" for c in sheet.columns if c != id_column}
    if not sheet.header and len(label) > 1:
        renamed |= {column: str(position) for position, column in enumerate(label)}
    sheets = {t: _joined(nodes[t].sheet, sheet, renamed, found) for t, found in rows.items()}

    def in_sheets(names: object) -> list[str]:
        return [renamed.get(find(name) or "", name) for name in as_list(names)]

    options = replace(
        options,
        label=[f"{t}.{renamed[column]}" for t in sheets for column in label],
        split_column=in_sheets(options.split_column),
        time_column=in_sheets(options.time_column),
    )
    return Joined(nodes, sheets, options)


def _holds_flags(sheet: RawTable, column: str) -> bool:
    """Whether the column is one of a 0/1 matrix, and so holds no ids."""
    return len(sheet) > 2 and bool(series(sheet.text(column)).isin(["0", "1", "0.0", "1.0", ""]).all())


def _open(nodes: Mapping[str, RawNodes], options: ReadOptions) -> RawTable:
    source = options.labels
    if isinstance(source, pd.Series):  # Its index may be the ids, as a DataFrame's may.
        source = source.to_frame(source.name or "label")

    def read(header: bool | None) -> RawTable:
        expected = [name for name in options.label_names if "." not in name][:1]
        return open_table(
            source,
            "the labels",
            labels=True,
            encoding=options.encoding,
            header=header,
            expected=expected,
        )

    sheet = read(options.header)
    if not len(sheet):
        raise InputError(f"{sheet.name}: there are no labels in it.")
    first, *others = sheet.columns
    if sheet.header_assumed and others and any(first in raw.ids for raw in nodes.values()):
        return read(False)
    return sheet


def _by_position(
    sheet: RawTable, nodes: dict[str, RawNodes], asked: list[str], notes: list[str]
) -> dict[str, NDArray[np.intp]]:
    """For the one labelled type, each node's row in the labels."""
    filled = np.flatnonzero(np.any([series(sheet.text(column)) != "" for column in sheet.columns], axis=0))
    lengths = range(
        filled.max(initial=0) + 1, len(sheet) + 1
    )  # blank lines at the end may or may not be rows
    listed = {t: raw for t, raw in nodes.items() if t in asked or not (asked or raw.implied)}
    fitting = [t for t, raw in listed.items() if not raw.implied and len(raw.ids) in lengths]
    if len(fitting) == 1:
        return {fitting[0]: np.arange(len(nodes[fitting[0]].ids))}
    if len(types := asked or list(nodes)) == 1 and nodes[types[0]].implied:
        numbered = RawNodes.of(sheet, ROW_NUMBER, notes)
        if nodes[types[0]].ids.isin(numbered.ids).all():
            return _by_id(numbered, nodes, types, notes)
    sizes = ", ".join(f"{raw.sheet.name} has {len(raw.ids):,}" for raw in (listed or nodes).values())
    raise InputError(
        f"{sheet.name}: without ids, its {len(sheet):,} rows must be those of one node table, or edges must"
        f" number them from 0, but {sizes}. Give it a header and a row for each node, or ids."
    )


def _by_id(
    file: RawNodes, nodes: dict[str, RawNodes], asked: list[str], notes: list[str]
) -> dict[str, NDArray[np.intp]]:
    """For each labelled type, each node's row in the labels, or -1."""
    name, cells = file.sheet.name, as_cells(file.ids)
    named = [
        t
        for t, raw in nodes.items()
        if names_type(file.id_column, t)
        or plain(file.id_column) == plain(raw.id_column) not in ("id", "column1")
    ]
    found = owners(
        cells, {t: nodes[t] for t in asked or named or nodes}, f"{name}, column {file.id_column!r}"
    )
    unlisted = ~np.any([rows >= 0 for rows in found.values()], axis=0)
    if len(found) == 1 and nodes[only := next(iter(found))].implied and unlisted.any():
        nodes[only] = nodes_named(only, [pd.Series(nodes[only].ids), pd.Series(file.ids[unlisted])])
        found = {only: nodes[only].lookup.find(cells)}
        notes.append(f"{name}: nodes that no edge names, added without edges: {unlisted.sum():,}.")
    elif unlisted.mean() > MAX_UNLISTED:
        file.sheet.refuse(
            file.id_column, unlisted, "is not a node's id. If that is the wrong column, see --id-column."
        )
    elif unlisted.any():
        example = file.ids[unlisted.argmax()]
        notes.append(f"{name}: labels of unlisted nodes, such as {example!r}, not used: {unlisted.sum():,}.")
    places = {t: np.full(len(nodes[t].ids), -1) for t in found}
    for t, rows in found.items():
        twice = pd.Series(rows).duplicated() & (rows >= 0)
        file.sheet.refuse(
            file.id_column, twice, "is another spelling of an earlier id. Keep one of the rows."
        )
        places[t][rows[rows >= 0]] = np.flatnonzero(rows >= 0)
    return places


def owners(cells: Cells, nodes: Mapping[str, RawNodes], where: str) -> dict[str, NDArray[np.int32]]:
    """For each type that the ids in `cells` belong to, their rows in it, or -1."""
    found = {t: rows for t, raw in nodes.items() if ((rows := raw.lookup.find(cells)) >= 0).any()}
    if not found:
        tables = ", ".join(f"{raw.sheet.name}, column {raw.id_column!r}" for raw in nodes.values())
        raise InputError(f"{where}: none of its ids, such as {cells[0].as_py()[:60]!r}, is in {tables}.")
    if np.sum([rows >= 0 for rows in found.values()], axis=0).max() == 1:
        return found
    whole = [t for t, rows in found.items() if rows.min() >= 0]
    whole = [t for t in whole if not nodes[t].implied] or whole
    if len(whole) != 1:
        raise InputError(
            f"{where}: its ids fit each of the types {listing(found)}. Name the type: --label TYPE.COLUMN."
        )
    return {whole[0]: found[whole[0]]}


def _joined(
    nodes: RawTable, labels: RawTable, renamed: Mapping[str, str], rows: NDArray[np.intp]
) -> RawTable:
    """The node table with the labels' columns. Messages about it name the labels file and its lines."""
    positions = pa.array(rows, mask=rows < 0)
    columns = {new: labels.columns[old].take(positions) for old, new in renamed.items()}
    replaced = set(map(plain, columns))
    kept = {name: cells for name, cells in nodes.columns.items() if plain(name) not in replaced}

    def place(row: int) -> str:
        return labels.place(int(rows[row])) if rows[row] >= 0 else f"{nodes.name}, {nodes.place(row)}"

    return replace(nodes, name=labels.name, columns=kept | columns, place=place, delimiter=labels.delimiter)
