"""A graph on disk: its tables and encoders, and the slow things computed from them. No pickles."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import scipy.sparse as sp

from tf_coalign.encoders import load_encoders, save_encoders
from tf_coalign.graph.batches.subgraph import Matrix
from tf_coalign.graph.graph import Graph
from tf_coalign.graph.spec import GraphSpec
from tf_coalign.io.storage import load_tables, save_tables


def save_graph(graph: Graph, folder: Path) -> None:
    """Features are kept too, so that opening the folder needs neither the images nor Doc2Vec's inference."""
    save_tables(graph.tables, folder / "tables")
    save_encoders(graph.encoders, folder / "encoders")
    for number, matrix in enumerate(graph.features.values()):
        if sp.issparse(matrix):
            sp.save_npz(folder / f"features_{number}.npz", matrix, compressed=False)
        else:
            np.save(folder / f"features_{number}.npy", matrix)


def load_graph(folder: Path, spec: GraphSpec | None = None) -> Graph:
    """Dense features are memory-mapped. `spec` is that of a model which must be able to read the graph."""
    tables = load_tables(folder / "tables")

    def features(number: int, rows: int, width: int) -> Matrix:
        path = folder / f"features_{number}.npz"
        if path.exists():
            matrix = sp.csr_array(sp.load_npz(path))
            matrix.check_format()
        else:
            matrix = np.load(path.with_suffix(".npy"), mmap_mode="r" if width else None)
        if matrix.shape != (rows, width):
            raise ValueError(f"{path.stem} has shape {matrix.shape}, not {(rows, width)}")
        return matrix

    encoders = load_encoders(folder / "encoders")
    stored = {
        name: features(number, len(table), encoders[name].width)
        for number, (name, table) in enumerate(tables.nodes.items())
    }
    graph = Graph(tables, encoders=encoders, features=stored)
    if spec is not None:
        if spec.signature != graph.spec.signature:
            raise ValueError("the model was trained on another graph")
        graph.spec = replace(spec, weightings=graph.spec.weightings)  # which a config of format 1 lacks
    return graph
