"""A user's own nodes, edges and labels to checked `Tables`."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from typing import Any

import numpy as np
import scipy.sparse as sp

from tf_coalign.errors import InputError
from tf_coalign.io.columns.choose import choose_columns
from tf_coalign.io.columns.leaks import LeakCheck
from tf_coalign.io.edges.read import EndRows, read_relation
from tf_coalign.io.label_options import LabelOptions, check_task, find_split
from tf_coalign.io.labels import read_labels
from tf_coalign.io.node_ids import ROW_NUMBER
from tf_coalign.io.options import (
    Edges,
    Key,
    Nodes,
    ReadOptions,
    as_list,
    columns_meant,
    directed_relations,
    kinds_meant,
)
from tf_coalign.io.raw_table import RawTable
from tf_coalign.io.shapes.edge_columns import plan_summaries
from tf_coalign.io.shapes.edge_summaries import DIRECTIONS
from tf_coalign.io.shapes.links import link_kinds
from tf_coalign.io.shapes.raw_graph import RawGraph, open_graph, with_targets
from tf_coalign.io.splits import flat_ids, keep_duplicates_together
from tf_coalign.io.tables import Labels, NodeTable, Relation, Tables
from tf_coalign.tasks import Classification


def read_tables(
    nodes: Nodes | None = None, edges: Edges = None, *, needs_label: bool = True, **given: Any
) -> Tables:
    """Reads and checks a graph.

    Args:
        nodes: A file, a DataFrame, a feature matrix or a NetworkX graph; or a mapping from node type to one
            of these. Without it, the nodes are the edges' ends.
        edges: The same, with pairs or an adjacency matrix as the array; or a mapping from
            "source_type:name:target_type" to one. A whole graph in `nodes` brings its own.
        needs_label: If false and no label is given, the result has no labelled type.
        **given: The fields of `ReadOptions`.

    Raises:
        InputError: Naming the file, the line and the cause.
    """
    options, notes = ReadOptions(**given), list[str]()
    check_task(options.task)
    has_label = options.label is not None or options.labels is not None
    if needs_label and not has_label:
        raise InputError("Say what to predict: --label COLUMN, or --labels FILE.")
    raw = open_graph(nodes, edges, options, notes)
    sheets = {t: own.sheet for t, own in raw.nodes.items()}
    label_columns, options = with_targets(raw.nodes, sheets, options, notes) if has_label else ({}, options)
    bare = {t: NodeTable(own.ids) for t, own in raw.nodes.items()}

    # Arrow and NumPy release the interpreter, so a second core reads the edges meanwhile.
    with ThreadPoolExecutor(1) as background:
        repairs: list[str] = []
        edges_read = background.submit(_read_relations, raw, options, repairs)
        labels, target = _read_labels(sheets, bare, label_columns, options, notes)
        layout: dict[str, Any] = raw.layout | {"nodes": {}, "edges": {}, "suspect_columns": []}
        tables = Tables(bare, (), labels, layout=layout | (target.layout() if has_label else {}))
        leaks = {t: LeakCheck.of(labels, t, tables.span(t), layout["suspect_columns"]) for t in bare}
        for node_type, check in leaks.items():
            _add_columns(tables, node_type, raw, target, check, options, notes)
        relations = edges_read.result()
    notes += repairs
    _add_edge_summaries(tables, raw, relations, leaks, options, notes)
    kept = tuple(relation for relation, _ in relations.values())
    tables = Tables(tables.nodes, kept, labels, tuple(dict.fromkeys(notes)), tables.layout)
    return keep_duplicates_together(tables) if has_label else tables


def _read_relations(
    raw: RawGraph, options: ReadOptions, notes: list[str]
) -> dict[Key, tuple[Relation, EndRows]]:
    tables = raw.edges | raw.links
    directed = directed_relations(options.directed, tables)
    return {
        key: read_relation(key, edges, raw.nodes, key in directed, options.drop_unknown_edges, notes)
        for key, edges in tables.items()
    }


def _read_labels(
    sheets: dict[str, RawTable],
    nodes: dict[str, NodeTable],
    columns: dict[str, list[str]],
    options: ReadOptions,
    notes: list[str],
) -> tuple[Labels, LabelOptions]:
    ids = flat_ids(nodes)
    if not columns:
        nothing = sp.csr_array((len(ids), 0), dtype=bool)
        return Labels((), Classification(()), nothing, np.zeros(len(ids), np.int8)), LabelOptions({})
    splits, times = find_split(
        {t: sheets[t] for t in columns}, options.split_column, options.time_column, options.drop
    )
    target = LabelOptions(
        columns,
        splits,
        times,
        options.label_separator,
        options.fractions,
        options.seed,
        options.task,
        as_list(options.unlabelled),
        as_list(options.keep_class),
    )
    return read_labels(sheets, ids, target, notes)


def _add_columns(
    tables: Tables,
    node_type: str,
    raw: RawGraph,
    target: LabelOptions,
    leaks: LeakCheck | None,
    options: ReadOptions,
    notes: list[str],
) -> None:
    """Gives one type its own columns, and records how they were read."""
    nodes = raw.nodes[node_type]
    sheet, parse_options = nodes.sheet, dict[str, Any]()
    kinds = link_kinds(node_type, raw.links) | kinds_meant(options.kinds, sheet, node_type)
    label = set(map(sheet.find, target.labels.get(node_type, ())))
    without_label = [name for name in sheet.columns if name not in label and name != ROW_NUMBER]
    taken = {
        *map(sheet.find, target.split.get(node_type, ())),
        *columns_meant(options.drop, sheet, node_type),
    }
    names = [name for name in without_label if name not in taken | ({nodes.id_column} - set(kinds))]
    prefix = f"{node_type}." if sum(not own.implied for own in raw.nodes.values()) > 1 else ""
    tables.nodes[node_type].columns.update(
        choose_columns(sheet, names, kinds, leaks, prefix, parse_options, notes)
    )
    tables.layout["nodes"][node_type] = {
        "id": nodes.id_column,
        "header": sheet.header,
        "habits": parse_options,
        "implied": nodes.implied,
        "summaries": [],
    } | ({} if sheet.header else {"unlabelled": without_label})


def _add_edge_summaries(
    tables: Tables,
    raw: RawGraph,
    relations: dict[Key, tuple[Relation, EndRows]],
    leaks: dict[str, LeakCheck | None],
    options: ReadOptions,
    notes: list[str],
) -> None:
    """Gives the nodes summaries of their edge rows, and records how each edge table was read."""
    sizes, uses = {t: len(table) for t, table in tables.nodes.items()}, Counter(key[1] for key in raw.edges)
    for key, edges in raw.edges.items():
        relation, ends = relations[key]
        prefix, merged = (
            key[1] if uses[key[1]] == 1 else "_".join(key),
            len(edges.sheet) - len(relation.source),
        )
        summaries, values = plan_summaries(key, prefix, edges, ends, merged, sizes, leaks, options, notes)
        tables.layout["edges"][relation.key] = edges.layout | {"summaries": summaries and asdict(summaries)}
        for direction, t, rows in zip(DIRECTIONS, key[::2], ends, strict=True):
            columns = summaries.of_nodes(direction, rows, sizes[t], values) if summaries else {}
            if clash := columns.keys() & tables.nodes[t].columns:
                raise InputError(f"Column {min(clash)!r} has the name of a summary of the edges. Rename it.")
            tables.nodes[t].columns.update(columns)
            tables.layout["nodes"][t]["summaries"] += columns
