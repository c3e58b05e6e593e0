"""Tables of new nodes and their edges, as the rows of a request."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from tf_coalign.io.columns.kinds import column_kind
from tf_coalign.io.new_data.read import NewNodes
from tf_coalign.io.tables import Column
from tf_coalign.serving.description import ID, Inputs, strings
from tf_coalign.serving.neighbour_lists import DELIMITER, list_entries

OTHER_END = {"source": "target", "target": "source"}


def usable_edges(
    new: NewNodes, asked: Mapping[str, pd.Index], unseen: Mapping[str, pd.Index], notes: list[str]
) -> dict[str, pd.DataFrame]:
    """Leaves out, and counts, the edges that can tell no node anything.

    Args:
        asked: By type, the ids to answer for.
        unseen: Those of them that the export does not know.
    """
    usable, between, apart = {}, 0, 0
    for key, edges in new.edges.items():
        types = dict(zip(OTHER_END, key.split(":")[::2], strict=True))
        both_new = np.all([edges[end].isin(unseen.get(name, ())) for end, name in types.items()], axis=0)
        touching = np.any([edges[end].isin(asked.get(name, ())) for end, name in types.items()], axis=0)
        usable[key] = edges[touching & ~both_new]
        between, apart = between + int(both_new.sum()), apart + int((~touching).sum())
    if between:
        notes.append(f"Edges between two new nodes, ignored: {between:,}.")
    if apart:
        notes.append(f"Edges that touch none of the nodes to predict, ignored: {apart:,}.")
    return usable


def instances(
    new: NewNodes, node_type: str, inputs: Inputs, edges: Mapping[str, pd.DataFrame]
) -> dict[str, Any]:
    """The inputs for the new nodes of one type. Sparse vectors stay sparse until they are sent."""
    table = new.nodes[node_type]
    request = {name: _values(table.columns[column]) for name, column in inputs.columns.items()}
    for name, listed in inputs.neighbours.items():
        if listed.link:
            request[name] = strings(new.links[listed.relation])
            continue
        request[name] = np.full(len(table), "", object)
        if (given := edges.get(listed.relation)) is not None and len(given):
            entries = pd.concat(
                list_entries(given[OTHER_END[end]], given["weight"]).set_axis(given[end])
                for end in listed.ends
            )
            lists = entries.groupby(level=0, sort=False).agg(DELIMITER.join)
            request[name] = strings(lists.reindex(table.ids, fill_value=""))
    return request or {ID: strings(table.ids)}


def _values(column: Column) -> Any:
    if column.cells == "paths":  # a server cannot open the files, so this one case needs TensorFlow here
        return column_kind(column.kind).encoder_class().read_files(np.asarray(column.values, object))
    return column.values if sp.issparse(column.values) else np.asarray(column.values)
