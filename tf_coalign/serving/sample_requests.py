"""One request for each signature, for warming a server up and for showing the user. It holds no raw text."""

import numpy as np
import pandas as pd

from tf_coalign.graph.graph import Graph
from tf_coalign.io.columns.kinds import column_kind
from tf_coalign.serving.description import (
    ID,
    KNOWN,
    NEW,
    SIMILAR,
    SIMILAR_TO_NEW,
    Arrays,
    Description,
    strings,
)
from tf_coalign.serving.neighbour_lists import DELIMITER, list_entries


def example_requests(graph: Graph, description: Description) -> dict[str, Arrays]:
    """The inputs of one instance, by signature."""
    requests = {}
    for node_type, inputs in description.inputs.items():
        by_id, new = {ID: strings(graph.tables.nodes[node_type].ids[:1])}, {}
        for name, column in inputs.columns.items():
            spec = graph.encoders[node_type].specs[column]
            kind = column_kind(description.schema.nodes[node_type][column].kind)
            text = "some words" if kind.free_text else "2025-01-31" if kind.cells == "dates" else ""
            sample = text if spec.dtype == "string" else 0
            new[name] = np.full([1, *spec.shape[1:]], sample, spec.dtype.as_numpy_dtype)
        for name, listed in inputs.neighbours.items():
            other = listed.relation.split(":")[2 if "source" in listed.ends else 0]
            ids = pd.Series(graph.tables.nodes[other].ids[:2])
            entries = ids[:1] if listed.link else list_entries(ids, pd.Series(np.nan, ids.index))
            new[name] = strings([DELIMITER.join(entries)])
        for name, request in {KNOWN: by_id, NEW: new, SIMILAR: by_id, SIMILAR_TO_NEW: new}.items():
            requests[description.signature(name, node_type)] = request or by_id
    return requests
