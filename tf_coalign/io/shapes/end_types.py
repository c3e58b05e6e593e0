"""Works out the node types at the ends of an edge table that was given without them."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import PurePath

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tf_coalign.errors import InputError
from tf_coalign.io.columns.infer import IDENTIFIER_NAME
from tf_coalign.io.edges.edge_table import EdgeTable
from tf_coalign.io.node_ids import RawNodes
from tf_coalign.io.raw_table import listing, plain
from tf_coalign.io.shapes.groups import names_type, safe_names, stem
from tf_coalign.io.shapes.implied_nodes import are_serial_numbers, distinct
from tf_coalign.io.tables import DEFAULT_TYPE

NAME_THEM = "--edges SOURCE_TYPE:NAME:TARGET_TYPE=FILE"
SAME_RANGE = 0.8
# Words for an end's place in an edge, which say nothing of its type.
ROLE = re.compile(
    r"(^|_)(source|target|src|dst|dest|destination|origin|orig|from|to|start|end|head|tail|subject|object"
    r"|left|right|first|second|in|out|parent|child|sender|receiver|recipient|buyer|seller|lender|borrower"
    r"|winner|loser|home|away|friend|follow\w*|cit(ing|ed)|neighbou?r|manager|other|node|vertex|id|[a-z])"
    r"\d*($|_)|\d$"
)

type TypePair = tuple[str, str]


def split_by_types(
    edges: EdgeTable, nodes: Mapping[str, RawNodes], notes: list[str]
) -> dict[TypePair, EdgeTable]:
    """The edges between each pair of types. A type that is not in `nodes` has no table."""
    if len(nodes) > 1:
        types = list(nodes)
        source, target = (_types_by_id(edges, column, nodes) for column in (edges.source, edges.target))
        pairs = source * len(types) + target
        return {
            (types[pair // len(types)], types[pair % len(types)]): take_edges(edges, pairs == pair)
            for pair in np.flatnonzero(np.bincount(pairs))
        }
    only = next(iter(nodes), DEFAULT_TYPE)
    pair = _beside_table(edges, only, nodes[only], notes) if nodes else _without_tables(edges)
    if pair:
        notes.append(
            f"{edges.sheet.name}: {edges.source!r} and {edges.target!r} are read as two node types. If they"
            f" hold the same kind of node, pass --edges {only}:edge:{only}=FILE."
        )
    return {pair or (only, only): edges}


def take_edges(edges: EdgeTable, chosen: NDArray[np.bool_]) -> EdgeTable:
    return edges if chosen.all() else replace(edges, sheet=edges.sheet.take(np.flatnonzero(chosen)))


def _types_by_id(edges: EdgeTable, column: str, nodes: Mapping[str, RawNodes]) -> NDArray[np.intp]:
    """Each end's type, by its place in `nodes`. An unlisted end takes the commonest, to be refused later."""
    named = [k for k, (t, raw) in enumerate(nodes.items()) if _names_table(column, t, raw)]
    if len(named) == 1:
        return np.full(len(edges.sheet), named[0])
    found = np.stack([raw.lookup.find(edges.ends(column)) >= 0 for raw in nodes.values()])
    if not found.any():
        raise InputError(f"With several node types, name each relation: {NAME_THEM}.")
    twice = found.sum(axis=0) > 1
    types = listing(t for t, has in zip(nodes, found[:, twice.argmax()], strict=True) if has)
    edges.sheet.refuse(column, twice, f"is an id of the types {types}, so name each relation: {NAME_THEM}.")
    return np.where(found.any(axis=0), found.argmax(axis=0), found.sum(axis=1).argmax())


def _names_table(column: str, node_type: str, nodes: RawNodes) -> bool:
    file = PurePath(nodes.sheet.name).name.partition(".")[0]
    is_id = plain(column) == plain(nodes.id_column) != "id"
    return is_id or names_type(column, node_type) or names_type(column, file)


def _named_types(edges: EdgeTable) -> TypePair | None:
    """The two types that the ends' names suggest, as `user_id` and `product_id` do."""
    first, second = stem(edges.source), stem(edges.target)
    alike = first in second or second in first or first[:4] == second[:4]
    if not edges.sheet.header or alike or ROLE.search(first) or ROLE.search(second):
        return None
    source, target = safe_names([first, second])
    return source, target


def _is_join_table(edges: EdgeTable) -> bool:
    return all(IDENTIFIER_NAME.search(column) for column in (edges.source, edges.target))


def _same_range(first: pd.Series, second: pd.Series) -> bool:
    """Whether two sets of serial numbers end near each other, as two samples of one table's ids do."""
    low, high = sorted(ids.astype(np.int64).max() for ids in (first, second))
    return bool(low >= SAME_RANGE * high)


def _without_tables(edges: EdgeTable) -> TypePair | None:
    if not (pair := _named_types(edges)):
        return None
    source, target = distinct(edges.ends(edges.source)), distinct(edges.ends(edges.target))
    if not source.isin(target).any():
        return pair
    if not (are_serial_numbers(source) and are_serial_numbers(target)):
        return None
    if _is_join_table(edges) and not _same_range(source, target):
        return pair
    raise InputError(
        f"{edges.sheet.name}: {edges.source!r} and {edges.target!r} share numbers, which may or may not be"
        f" the same nodes. Pass --edges node:edge:node=FILE if they are, and otherwise"
        f" --edges {pair[0]}:edge:{pair[1]}=FILE."
    )


def _beside_table(edges: EdgeTable, node_type: str, nodes: RawNodes, notes: list[str]) -> TypePair | None:
    """Two types if one end is of the table's, and the other is of another kind of node."""
    if not (pair := _named_types(edges)):
        return None
    columns = edges.source, edges.target
    listed = [nodes.lookup.find(edges.ends(column)) >= 0 for column in columns]
    for own, other in ((0, 1), (1, 0)):
        (implied,) = safe_names([pair[other]], [node_type])
        types = (implied, node_type) if own else (node_type, implied)
        if listed[own].any() and not listed[other].any():
            return types
        if _names_table(columns[own], node_type, nodes) and _is_join_table(edges):
            ends, ids = distinct(edges.ends(columns[other])), pd.Series(nodes.ids)
            if are_serial_numbers(ends) and are_serial_numbers(ids):
                if not _same_range(ends, ids):
                    return types
                notes.append(
                    f"{edges.sheet.name}: {columns[other]!r} is read as ids of {nodes.sheet.name}. If it"
                    f" holds another kind of node, pass --edges {types[0]}:edge:{types[1]}=FILE."
                )
    return None
