"""Opens later edge tables, and shares their rows out among the trained relations."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from tf_coalign.errors import InputError
from tf_coalign.io.edges.edge_table import EdgeTable, open_edges
from tf_coalign.io.formats.sources import Source
from tf_coalign.io.node_ids import RawNodes
from tf_coalign.io.options import Edges, Key, relation_key
from tf_coalign.io.raw_table import Cells, listing
from tf_coalign.io.schema import Schema
from tf_coalign.io.shapes.edge_tables import UNNAMED, oriented
from tf_coalign.io.shapes.end_types import take_edges
from tf_coalign.io.shapes.relation_column import RelationColumn

type Fit = Callable[[str, Cells], NDArray[np.int_]]
"""Says of each id whether it is of a type: 1 for yes, -1 for no, and 0 if nothing can tell."""


def open_edges_like(
    schema: Schema,
    edges: Edges,
    nodes: Mapping[str, RawNodes],
    fit: Fit,
    encoding: str | None,
    notes: list[str],
) -> dict[Key, EdgeTable]:
    """The table of each relation in `edges`, which are named as in training or by the trained relations."""
    if edges is None:
        return {}
    files = schema.edge_files
    if not files:
        cause = (
            "its links come from the nodes' own columns"
            if schema.relations
            else "it was trained without edges"
        )
        raise InputError(f"The model takes no edges, as {cause}. Leave out --edges.")
    sources: Mapping[str, Source]
    if isinstance(edges, Mapping):
        sources = {":".join(relation_key(name)): source for name, source in edges.items()}
    else:
        sources = {_lone_table(files, nodes or schema.labelled): edges}
    relations = [key for keys in files.values() for key in keys]
    tables = {}
    for name, source in sources.items():
        if name not in files and name not in relations:
            raise InputError(f"The model's relations are {listing(relations)}. Received: {name!r}.")
        keys = list(map(relation_key, files.get(name, [name])))
        layouts = {key: schema.layout.get("edges", {}).get(":".join(key), {}) for key in keys}
        ids = [nodes[t].ids for t in keys[0][::2] if t in nodes]
        whole = open_edges(source, keys[0], layouts[keys[0]], ids, encoding=encoding, header=None)
        if whole.sheet.find(layouts[keys[0]].get("source") or "") != whole.source:
            whole = oriented(whole, keys[0])
        notes.extend(whole.sheet.notes)
        column = schema.layout.get("edge_files", {}).get(name, {}).get("relation_column")
        parts = RelationColumn(**column).split(whole, notes) if column else {keys[0][1]: whole}
        for relation, part in parts.items():
            for key, table in _by_types(part, [key for key in keys if key[1] == relation], fit).items():
                weight = layouts[key].get("weight")
                own = replace(table, weight=table.sheet.find(weight) if weight else None)
                tables[key] = own if len(keys) > 1 else table
                if weight and not tables[key].weight:
                    notes.append(
                        f"{table.sheet.name}: no column {weight!r}, so each edge has the median weight of the"
                        " training edges."
                    )
    return tables


def _lone_table(files: Mapping[str, list[str]], types: Collection[str]) -> str:
    fitting = [name for name, keys in files.items() if any(set(k.split(":")[::2]) & set(types) for k in keys)]
    if UNNAMED not in files and len(fitting) != 1:
        raise InputError(f"Say which relation the edges have, of {listing(files)}: --edges RELATION=FILE.")
    return UNNAMED if UNNAMED in files else fitting[0]


def _by_types(edges: EdgeTable, keys: list[Key], fit: Fit) -> dict[Key, EdgeTable]:
    """Gives each row to the relations, of one name, whose types its ends fit best."""
    if len(keys) == 1 or not len(edges.sheet):
        return dict.fromkeys(keys, edges)
    source, target = edges.ends(edges.source), edges.ends(edges.target)
    scores = np.array([fit(key[0], source) + fit(key[2], target) for key in keys])
    return {
        key: take_edges(edges, best) for key, best in zip(keys, scores == scores.max(axis=0), strict=True)
    }
