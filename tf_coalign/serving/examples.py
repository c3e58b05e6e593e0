"""One request for each signature, for warming a server up and for showing the user. It holds no raw text."""

import numpy as np
import pandas as pd

from tf_coalign.graph.graph import Graph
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

SAMPLES = {"text": "some words", "doc2vec": "some words", "category": "", "date": "2025-01-31"}


def example_requests(graph: Graph, description: Description) -> dict[str, Arrays]:
    """The inputs of one instance, by signature."""
    requests = {}
    for node_type, inputs in description.inputs.items():
        by_id, new = {ID: strings(graph.tables.nodes[node_type].ids[:1])}, {}
        for name, column in inputs.columns.items():
            spec, kind = (
                graph.encoders[node_type].specs[column],
                description.schema.nodes[node_type][column].kind,
            )
            new[name] = np.full([1, *spec.shape[1:]], SAMPLES.get(kind, 0), spec.dtype.as_numpy_dtype)
        for name, listed in inputs.neighbours.items():
            other = listed.relation.split(":")[2 if "source" in listed.ends else 0]
            ids = pd.Series(graph.tables.nodes[other].ids[:2])
            new[name] = strings([DELIMITER.join(list_entries(ids, pd.Series(np.nan, ids.index)))])
        for name, request in {KNOWN: by_id, NEW: new, SIMILAR: by_id, SIMILAR_TO_NEW: new}.items():
            requests[description.signature(name, node_type)] = request or by_id
    return requests
