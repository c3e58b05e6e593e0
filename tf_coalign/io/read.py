"""A user's own nodes, edges and labels to checked `Tables`."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from tf_coalign.errors import InputError
from tf_coalign.io.columns.choose import choose_columns
from tf_coalign.io.columns.leaks import LeakCheck
from tf_coalign.io.edges.edge_table import open_edges
from tf_coalign.io.edges.id_lookup import IdLookup
from tf_coalign.io.edges.read import read_relation
from tf_coalign.io.formats.sources import Source, holds_edges, open_table
from tf_coalign.io.label_options import LabelOptions, check_task, find_labels, find_split
from tf_coalign.io.labels import read_labels
from tf_coalign.io.node_ids import default_id_column, unique_rows
from tf_coalign.io.options import (
    Edges,
    Key,
    Names,
    Nodes,
    as_list,
    find_column,
    find_columns,
    find_kinds,
    names_columns,
    own_names,
    relation_sources,
)
from tf_coalign.io.splits import FRACTIONS, check_fractions, flat_ids, keep_duplicates_together
from tf_coalign.io.tables import DEFAULT_TYPE, NodeTable, Relation, Tables


def read_tables(
    nodes: Nodes,
    edges: Edges = None,
    *,
    label: Any,
    task: str | None = None,
    unlabelled: Any = (),
    keep_class: Any = (),
    id_column: Names = None,
    source_column: str | None = None,
    target_column: str | None = None,
    weight_column: str | None = None,
    directed: bool = False,
    kinds: Mapping[str, str] | None = None,
    drop: Names = (),
    split_column: Names = None,
    time_column: Names = None,
    fractions: Sequence[float] = FRACTIONS,
    seed: int = 0,
    encoding: str | None = None,
    header: bool | None = None,
    label_separator: str | None = None,
    drop_unknown_edges: bool = False,
) -> Tables:
    """Reads and checks a graph. A node column is named as "column" or "type.column", in any letter case.

    Args:
        nodes: A CSV, TSV, Parquet or GraphML path, a DataFrame, a feature matrix or a NetworkX graph; or a
            mapping from node type to one of these.
        edges: The same, with pairs or an adjacency matrix as the array; or a mapping from
            "source_type:name:target_type" to one. A whole graph in `nodes` brings its own.
        label: A column; a list of columns, which within one type hold 0 or 1; an array of classes or
            numbers, with None or NaN for no label; a 0/1 matrix; or a mapping from node type to an array.
        task: "classification", "multilabel" or "regression". None infers it from the labels.
        unlabelled: Label cells that mean "no label", besides the usual ones such as `unknown` and -1.
        keep_class: Label cells that look like "no label", but are classes.
        id_column: Otherwise the column called `id`, or the first.
        source_column, target_column: Otherwise `source` and `target`, or the first two columns.
        weight_column: Otherwise the column called `weight`, if there is one.
        directed: Whether `a,b` and `b,a` are different edges.
        kinds: A `Kind` for each column that should not be inferred. Such a column is always kept.
        drop: Columns not to learn from.
        split_column: A column of `train`, `val`, `test` or nothing.
        time_column: A column of numbers or dates. The earliest nodes train and the latest test.
        fractions: The shares of train, val and test, where no column gives the split.
        seed: Draws the split.
        encoding: For text files that are not UTF-8, UTF-16 or Windows-1252.
        header: Whether text files start with their columns' names. None works it out for each.
        label_separator: Splits a cell into several labels. None infers it, and "" never splits.
        drop_unknown_edges: Drop edges to unlisted nodes, which are otherwise refused.

    Raises:
        InputError: Naming the file, the line and the cause.
    """
    check_task(task)
    check_fractions(fractions)
    if split_column and time_column:
        raise InputError("Pass either --split-column or --time-column, not both.")
    sources = dict(nodes) if isinstance(nodes, Mapping) else {DEFAULT_TYPE: nodes}
    if not sources or not all(isinstance(name, str) and name and ":" not in name for name in sources):
        raise InputError(f"Each node type needs a name without ':'. Received: {list(sources)}.")
    edge_sources = relation_sources(nodes if edges is None and holds_edges(nodes) else edges, sources)

    landmarks = as_list(label if names_columns(label) else id_column)
    sheets = {}
    for t, source in sources.items():
        expected = own_names(landmarks, t, sources)[:1]
        sheets[t] = open_table(source, f"the {t} table", encoding=encoding, header=header, expected=expected)
    notes = [note for sheet in sheets.values() for note in sheet.notes]
    id_columns = {t: default_id_column(sheet) for t, sheet in sheets.items()}
    id_columns |= find_column(id_column, sheets, "--id-column")
    label_columns = find_labels(label, sheets)
    lookups = {}
    for t, sheet in sheets.items():
        if id_columns[t] in label_columns.get(t, ()):
            raise InputError(
                f"{sheet.name}: column {id_columns[t]!r} cannot be both the id and the label."
                " Name the ids with --id-column."
            )
        sheets[t], ids = unique_rows(sheet, id_columns[t], notes)
        lookups[t] = IdLookup(sheet.name, id_columns[t], ids, sheet.text(id_columns[t]))
    tables = {t: NodeTable(lookup.ids) for t, lookup in lookups.items()}

    splits, times = find_split({t: sheets[t] for t in label_columns}, split_column, time_column)
    target = LabelOptions(
        label_columns,
        splits,
        times,
        label_separator,
        fractions,
        seed,
        task,
        as_list(unlabelled),
        as_list(keep_class),
    )
    dropped, chosen = find_columns(drop, sheets, "--drop"), find_kinds(kinds or {}, sheets)
    suspects: list[str] = []
    layout: dict[str, Any] = {"nodes": {}, "suspect_columns": suspects}

    # Arrow and NumPy release the interpreter, so a second core reads the edges meanwhile.
    with ThreadPoolExecutor(1) as background:
        wanted = {"source": source_column, "target": target_column, "weight": weight_column}
        edges_read = background.submit(
            _read_edges, edge_sources, wanted, lookups, encoding, header, directed, drop_unknown_edges
        )
        labels, target = read_labels(sheets, flat_ids(tables), target, notes)
        bare = Tables(dict(tables), (), labels)
        for t, sheet in sheets.items():
            without_label = [name for name in sheet.columns if name not in label_columns.get(t, ())]
            taken = {*splits.get(t, ()), *dropped.get(t, ())} | ({id_columns[t]} - set(chosen[t]))
            names = [name for name in without_label if name not in taken]
            leaks = LeakCheck.of(labels, t, bare.span(t), suspects)
            prefix = f"{t}." if len(sheets) > 1 else ""
            parse_options: dict[str, dict[str, Any]] = {}
            columns = choose_columns(sheet, names, chosen[t], leaks, prefix, parse_options, notes)
            tables[t] = NodeTable(lookups[t].ids, columns)
            layout["nodes"][t] = {"id": id_columns[t], "header": sheet.header, "habits": parse_options}
            if not sheet.header:
                layout["nodes"][t]["unlabelled"] = without_label
        relations, layout["edges"], repairs = edges_read.result()
    return keep_duplicates_together(
        Tables(tables, relations, labels, (*notes, *repairs), layout | target.layout())
    )


def _read_edges(
    sources: Mapping[Key, Source],
    wanted: Mapping[str, str | None],
    lookups: Mapping[str, IdLookup],
    encoding: str | None,
    header: bool | None,
    directed: bool,
    drop_unknown: bool,
) -> tuple[tuple[Relation, ...], dict[str, Any], list[str]]:
    """The relations, their layout, and notes on their repairs."""
    opened = {
        key: open_edges(source, key, wanted, [lookups[t].ids for t in key[::2]], encoding, header)
        for key, source in sources.items()
    }
    sheets = {":".join(key): edges.sheet for key, edges in opened.items()}
    for role, name in wanted.items() if opened else ():
        find_columns(name, sheets, f"--{role}-column")  # Refuses a name that no table has.
    notes: list[str] = []
    relations = [
        read_relation(key, edges, lookups, directed, drop_unknown, notes) for key, edges in opened.items()
    ]
    return tuple(relations), {":".join(key): edges.layout for key, edges in opened.items()}, notes
