"""Hands a graph to a script in `peers/`, which runs in an environment with PyTorch Geometric."""

import argparse
import json
import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

import tf_coalign as coalign

# glibc then reuses freed memory between the peer's steps, as TensorFlow's pool does between ours.
KEEP_BUFFERS = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**34)}


def add_peer_option(arguments: argparse.ArgumentParser) -> None:
    arguments.add_argument("--peer", help="a Python with torch_geometric and torch_sparse")


def run_peer(python: str, job: str, graph: coalign.Graph, *options: object) -> dict[str, Any]:
    """The peer gets the same encoded features, edges and split. Node types are laid out in flat order."""
    tables = graph.tables
    ends = [
        np.stack([r.source + tables.span(r.source_type).start, r.target + tables.span(r.target_type).start])
        for r in tables.relations
    ]
    edges = np.hstack(ends).astype(np.int64)
    with tempfile.TemporaryDirectory() as folder:
        for number, features in enumerate(graph.features.values()):
            sp.save_npz(Path(folder, f"features_{number}.npz"), sp.csr_array(features), compressed=False)
        np.savez(
            Path(folder, "graph.npz"),
            edges=np.hstack([edges, edges[::-1]]),
            relation=np.tile(np.repeat(np.arange(len(ends)), [part.shape[1] for part in ends]), 2),
            label=tables.labels.matrix.argmax(axis=1),
            **{split: graph.nodes(split) for split in ("train", "val", "test")},
        )
        script = Path(__file__).parent / "peers" / "pyg.py"
        command = [python, str(script), job, folder, *map(str, options)]
        done = subprocess.run(command, check=True, stdout=subprocess.PIPE, env=KEEP_BUFFERS | os.environ)
        return json.loads(done.stdout.splitlines()[-1])
