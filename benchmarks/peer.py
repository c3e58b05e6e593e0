"""Hands a graph to `peers/pyg.py`, which runs in an environment with PyTorch Geometric."""

import tempfile
from pathlib import Path

import numpy as np
import scipy.sparse as sp

import tf_coalign as coalign
from benchmarks.cache import Metrics
from benchmarks.script import run_peer


def write_graph(graph: coalign.Graph, folder: Path) -> None:
    """The peer gets the same encoded features, edges and split. Node types are laid out in flat order."""
    tables = graph.tables
    ends = [
        np.stack([r.source + tables.span(r.source_type).start, r.target + tables.span(r.target_type).start])
        for r in tables.relations
    ]
    edges = np.hstack(ends).astype(np.int64)
    for number, features in enumerate(graph.features.values()):
        sp.save_npz(folder / f"features_{number}.npz", sp.csr_array(features), compressed=False)
    np.savez(
        folder / "graph.npz",
        edges=np.hstack([edges, edges[::-1]]),
        relation=np.tile(np.repeat(np.arange(len(ends)), [part.shape[1] for part in ends]), 2),
        label=tables.labels.matrix.argmax(axis=1),
        **{split: graph.nodes(split) for split in ("train", "val", "test")},
    )


def run_pyg(python: str | None, job: str, graph: coalign.Graph, *options: object) -> tuple[Metrics, float]:
    """What a job of `peers/pyg.py` returns, and the CPU seconds of its whole process."""
    with tempfile.TemporaryDirectory() as folder:
        write_graph(graph, Path(folder))
        return run_peer(python, "pyg.py", job, folder, *options)
