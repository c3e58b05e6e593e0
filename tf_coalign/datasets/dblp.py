"""The DBLP citation network that CoGL was measured on (Pan et al. 2016), with raw titles."""

import numpy as np
import pandas as pd

from tf_coalign.datasets.assembly import one_hot, plain_tables, split_of
from tf_coalign.datasets.downloads import SOURCES, fetch
from tf_coalign.io.tables import Column, Tables

TRAIN_PER_CLASS = 20
VALIDATION_NODES = 500
TEST_NODES = 1000


def load_dblp(seed: int) -> Tables:
    """Loads the papers that have an edge. A paper's id is its line number, counted from 0."""
    titles = fetch(SOURCES["cogl_dblp/data.txt"]).read_text(encoding="utf-8").split("\n")
    groups = np.loadtxt(fetch(SOURCES["cogl_dblp/group.txt"]), dtype=np.int64)
    edges = np.loadtxt(fetch(SOURCES["cogl_dblp/graph.txt"]), dtype=np.int64)

    lines, edges = np.unique(edges, return_inverse=True)
    classes = groups[lines]

    order = np.random.default_rng(seed).permutation(len(lines))
    in_train = pd.Series(order).groupby(classes[order]).cumcount().to_numpy() < TRAIN_PER_CLASS
    val, test, _ = np.split(order[~in_train], [VALIDATION_NODES, VALIDATION_NODES + TEST_NODES])
    return plain_tables(
        {"title": Column("text", pd.Series([titles[line] for line in lines], dtype="str"))},
        edges,
        one_hot(classes),
        split_of(len(lines), order[in_train], val, test),
        ids=lines,
        notes=(f"Dropped {len(groups) - len(lines):,} papers without an edge.",),
    )
