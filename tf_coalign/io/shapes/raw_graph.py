"""A graph's tables, whatever their shape, as one table for each node type and one for each relation."""

from dataclasses import dataclass, field, replace
from typing import Any

from tf_coalign.errors import InputError
from tf_coalign.io.columns.kinds import check_kind
from tf_coalign.io.edges.edge_table import EdgeTable
from tf_coalign.io.edges.read import EdgesFromRows
from tf_coalign.io.formats.sources import holds_edges
from tf_coalign.io.label_options import find_labels
from tf_coalign.io.node_ids import RawNodes
from tf_coalign.io.options import Edges, Key, Nodes, ReadOptions, as_list, columns_meant, require_columns
from tf_coalign.io.raw_table import RawTable
from tf_coalign.io.shapes.edge_tables import open_relations
from tf_coalign.io.shapes.implied_nodes import implied_nodes
from tf_coalign.io.shapes.label_file import join_labels
from tf_coalign.io.shapes.links import open_links
from tf_coalign.io.shapes.node_tables import open_nodes
from tf_coalign.io.shapes.split_folder import SPLIT_COLUMN, with_split_column


@dataclass(frozen=True)
class RawGraph:
    """Tables whose cells are not yet parsed.

    Attributes:
        edges, links: The relations from edge tables, and those from linked columns.
        layout: As `Tables.layout`, so far.
    """

    nodes: dict[str, RawNodes]
    edges: dict[Key, EdgeTable]
    links: dict[Key, EdgesFromRows]
    layout: dict[str, Any] = field(default_factory=dict)


def open_graph(nodes: Nodes | None, edges: Edges, options: ReadOptions, notes: list[str]) -> RawGraph:
    if edges is None and holds_edges(nodes):
        edges = nodes
    layout: dict[str, Any] = {}
    listed = open_nodes(nodes, edges, options, layout, notes)
    relations = open_relations(edges, listed, options, layout, notes)
    if not listed and not relations:
        raise InputError("There is nothing to read. Pass --nodes, --edges or both.")
    links = open_links(options.link, listed, relations, layout, notes)
    for (t, _, _), table in links.items():
        if table.target in columns_meant(
            [*options.label_names, *as_list(options.split_column)], listed[t].sheet, t
        ):
            raise InputError(
                f"--link {table.target} would give the answers away: it is the label or the split."
            )
    implied = implied_nodes(relations | links, listed)
    if unlisted := [t for t in implied if any(t in key[::2] for key in relations)]:
        notes.append(f"Nodes without a table, taken from the edges' ends: {', '.join(unlisted)}.")

    sheets = [
        *((t, raw.sheet) for t, raw in listed.items()),
        *((k[1], e.sheet) for k, e in relations.items()),
    ]
    for name, kind in (options.kinds or {}).items():
        check_kind(kind, f"--kind {name}={kind}")
    require_columns(options.kinds, sheets, "--kind")
    require_columns(options.drop, sheets, "--drop")
    return RawGraph(listed | implied, relations, links, layout)


def with_targets(
    nodes: dict[str, RawNodes], sheets: dict[str, RawTable], options: ReadOptions, notes: list[str]
) -> tuple[dict[str, list[str]], ReadOptions]:
    """Puts the labels and the split into `sheets` as columns, wherever they were given.

    Labelled nodes that no edge names are added to `nodes`, if their type has no table.

    Returns:
        The label columns by type, and options whose `split_column` and `time_column` name such columns.
    """
    if options.labels is not None:
        joined = join_labels(nodes, options, notes)
        nodes |= joined.nodes
        sheets |= joined.sheets
        options = joined.options
    # An array of labels needs no type's name beside the types that links add.
    tabled = {t: sheet for t, sheet in sheets.items() if not nodes[t].implied or options.labels is not None}
    if not tabled:
        raise InputError("Without a node table, the labels need a table of their own: --labels FILE.")
    columns = find_labels(options.label, tabled)
    sheets |= tabled
    if options.splits is not None:
        sheets |= with_split_column(options.splits, {t: sheets[t] for t in columns}, nodes, options.encoding)
        options = replace(options, split_column=SPLIT_COLUMN, splits=None)
    return columns, options
