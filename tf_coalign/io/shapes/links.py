"""`--link`: a column's values as nodes, each linked to the rows that hold it."""

from collections.abc import Collection, Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from tf_coalign.errors import InputError
from tf_coalign.io.edges.ends import known_ids
from tf_coalign.io.edges.read import EdgesFromRows
from tf_coalign.io.node_ids import RawNodes
from tf_coalign.io.options import Key, Names, as_list, find_columns
from tf_coalign.io.output import typed_text
from tf_coalign.io.raw_table import RawTable, is_list, listing, plain
from tf_coalign.io.shapes.groups import names_type, safe_names, stem
from tf_coalign.io.shapes.implied_nodes import are_serial_numbers, distinct, usual_spelling
from tf_coalign.io.shapes.link_cells import BAR, LinkCells
from tf_coalign.io.tables import Kind

MIN_KEY_MATCH = 0.9  # the share of a foreign key's values that are ids of its table
SAMPLE_VALUES = 10_000
OWN_ROW = "(row)"


def link_columns(link: Names) -> list[str]:
    """Every column that the option names."""
    return [name.strip() for group in as_list(link) for name in [group, *group.partition("=")[0].split(",")]]


def open_links(
    link: Names,
    nodes: Mapping[str, RawNodes],
    related: Collection[Key],
    layout: dict[str, Any],
    notes: list[str],
) -> dict[Key, EdgesFromRows]:
    """An edge table for each linked column. `layout` receives each one's `LinkCells`, by relation.

    Args:
        related: The relations that edge tables give.
    """
    sheets = {t: raw.sheet for t, raw in nodes.items()}
    groups = []
    for group in as_list(link):
        whole = any(sheet.find(group) for sheet in sheets.values())  # the name itself has "," or "="
        listed, _, node_type = (group, "", "") if whole else group.partition("=")
        names = [listed] if whole else [name.strip() for name in listed.split(",")]
        found = find_columns(names, sheets, "--link") if sheets else {}
        if not found or ":" in node_type:
            raise InputError(f"--link takes COLUMN[,COLUMN][=TYPE], of a node table. Received: {group!r}.")
        # A bare name may also be the id column of the table that it points at.
        columns = [(t, name) for t in found for name in found[t] if name != nodes[t].id_column]
        groups.append((columns, node_type or _named_table(columns, nodes)))

    tables: dict[Key, EdgesFromRows] = {}
    connected = {t for key in related for t in key[::2]} | {node_type for _, node_type in groups}
    for columns, node_type in groups:
        cells = {(t, name): _link_cells(sheets[t], name) for t, name in columns}
        edges = {(t, name): link_edges(nodes[t], cells[t, name]) for t, name in columns}
        target = node_type or _table_of_ids(edges, nodes, connected)
        if target in nodes and not node_type:
            notes.append(f"{listing(name for _, name in columns)}: read as ids of the {target} nodes.")
        stems = dict.fromkeys(stem(name) for _, name in columns)
        target = (
            target or safe_names(["_".join(stems)], {*nodes, *(t for key in related for t in key[::2])})[0]
        )
        for (t, name), table in edges.items():
            key = (t, safe_names([name])[0], target)
            if key in tables or key in related:
                raise InputError(f"The relation {':'.join(key)!r} is given twice. Link {name!r} only once.")
            if not len(table.sheet):
                raise InputError(f"{sheets[t].name}: column {name!r} is empty, so it cannot be a link.")
            tables[key] = table
            layout.setdefault("links", {})[":".join(key)] = asdict(cells[t, name])
    return tables


def link_edges(nodes: RawNodes, cells: LinkCells) -> EdgesFromRows:
    """An edge from each row to each value in its cell."""
    sheet = nodes.sheet
    values = cells.values(typed_text(sheet, sheet.require(cells.column, "that the model was trained on")))
    rows = values.index.to_numpy(np.int32)
    table = pa.table({OWN_ROW: nodes.ids.array.take(rows), cells.column: values.array})
    columns = dict(zip(table.column_names, table.columns, strict=True))
    edges = RawTable(sheet.name, columns, lambda row: sheet.place(int(rows[row])))
    return EdgesFromRows(edges, OWN_ROW, cells.column, None, rows)


def link_kinds(node_type: str, links: Mapping[Key, EdgesFromRows]) -> dict[str, Kind]:
    """A linked column stays a feature of its rows, since its values' nodes may have none. Lists are words."""
    return {
        edges.target: "category" if np.diff(edges.source_rows).all() else "text"
        for key, edges in links.items()
        if key[0] == node_type
    }


def _link_cells(sheet: RawTable, column: str) -> LinkCells:
    if is_list(sheet.columns[column].type):
        return LinkCells(column, separator=BAR)
    return LinkCells.infer(column, typed_text(sheet, column))


def _named_table(columns: list[tuple[str, str]], nodes: Mapping[str, RawNodes]) -> str:
    """The type whose name or id column a linked column has, or ""."""
    for t, raw in nodes.items():
        if any(
            names_type(name, t) or plain(name) == plain(raw.id_column) for own, name in columns if own != t
        ):
            return t
    return ""


def _table_of_ids(
    edges: Mapping[tuple[str, str], EdgesFromRows], nodes: Mapping[str, RawNodes], connected: Collection[str]
) -> str:
    """The type whose ids the linked values are, or "".

    Serial numbers match any table by chance, so they count only for another table that nothing else links.
    """
    values = pd.concat(distinct(table.ends(table.target)) for table in edges.values()).drop_duplicates()
    values = usual_spelling(values.iloc[:: len(values) // SAMPLE_VALUES + 1])
    if not len(values):
        return ""
    serial = are_serial_numbers(values)
    owners = {t for t, _ in edges}
    found = [
        t
        for t, raw in nodes.items()
        if not (serial and (t in owners or t in connected))
        and len(known_ids(values, raw.ids)) >= MIN_KEY_MATCH * len(values)
    ]
    if len(found) > 1:
        names = ",".join(name for _, name in edges)
        raise InputError(
            f"--link {names}: its values are ids of each of the types {listing(found)}. Name their type,"
            f" which may be a new one: --link {names}=TYPE."
        )
    return found[0] if found else ""
