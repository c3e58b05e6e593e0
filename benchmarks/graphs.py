"""Every graph that the benchmarks run on, by name."""

import re
from dataclasses import replace

import numpy as np

from benchmarks import hgb, readers
from tf_coalign import datasets
from tf_coalign.datasets.assembly import relation_of, split_of
from tf_coalign.errors import InputError
from tf_coalign.io.splits import build_labels
from tf_coalign.io.tables import Tables

NAMES = (
    *datasets.NAMES,
    "aminer-doc2vec",
    *(f"{name}-meta{percent}" for name in ("cora", "citeseer") for percent in range(0, 30, 5)),
    "cora-noise100",
    "blogcatalog",
    "actor",
    "wisconsin",
    "acm",
    "imdb",
    "humloc",
    "pcg",
)


def load(name: str, seed: int = 0) -> Tables:
    """Loads one of `NAMES`, or "<graph>-noise<percent>" for any percentage of random edges."""
    if noisy := re.fullmatch(r"(.+)-noise(\d+(?:\.\d+)?)", name):
        return add_random_edges(load(noisy[1], seed), float(noisy[2]) / 100, seed)
    if name not in NAMES:
        raise InputError(f"Unknown benchmark graph {name!r}. Choose from: {', '.join(NAMES)}.")
    match name.split("-"):
        case ["aminer"]:
            return datasets.load_named("aminer", seed=seed, text="text")
        case ["aminer", "doc2vec"]:
            return datasets.load_named("aminer", seed=seed, text="doc2vec")
        case [graph, attack]:
            return readers.metattack(graph, int(attack.removeprefix("meta")))
        case ["blogcatalog"]:
            return readers.blogcatalog(seed)
        case ["actor" | "wisconsin"]:
            return readers.heterophilous(name, seed)
        case ["acm" | "imdb"]:
            return hgb.load(name, seed)
        case ["humloc"]:
            return readers.humloc()
        case ["pcg"]:
            return readers.pcg(seed)
    return datasets.load_named(name, seed=seed)


def add_random_edges(tables: Tables, share: float, seed: int = 0) -> Tables:
    """Adds `share` times as many edges to a graph's one undirected relation, uniformly among absent pairs."""
    (given, *others), count = tables.relations, tables.node_count
    if others or given.directed or len(tables.nodes) > 1:
        raise InputError("Random edges need a graph with one node type and one undirected relation.")
    wanted, pairs = round(share * len(given.source)), count * (count - 1) // 2
    if not 0 <= wanted <= pairs - len(given.source):
        raise InputError(f"Cannot add {wanted:,} edges: {pairs - len(given.source):,} pairs are unlinked.")

    # Pairs (i, j) with i < j are numbered j(j - 1)/2 + i. Drawing as many extra as there are edges is enough.
    first = np.arange(count) * np.arange(-1, count - 1) // 2
    drawn = np.random.default_rng(seed).choice(pairs, wanted + len(given.source), replace=False)
    drawn = drawn[~np.isin(drawn, first[given.target] + given.source)][:wanted]
    target = np.searchsorted(first, drawn, side="right") - 1
    edges = np.column_stack([np.r_[given.source, drawn - first[target]], np.r_[given.target, target]])
    noisy = relation_of(given.key, edges, np.r_[given.weight, np.ones(wanted)])
    return replace(tables, relations=(noisy,), notes=(*tables.notes, f"Added {wanted:,} random edges."))


def with_random_split(
    tables: Tables, train: int = 300, val: int = 1000, test: int = 2000, seed: int = 0
) -> Tables:
    """Splits the labelled nodes uniformly, as in CoGL's Table IV. `test` is capped at what is left."""
    labels = tables.labels
    labelled = np.flatnonzero(labels.matrix.sum(axis=1))
    if train + val > len(labelled):
        raise InputError(f"Cannot draw {train:,} + {val:,} nodes: only {len(labelled):,} have a label.")
    parts = np.split(np.random.default_rng(seed).permutation(labelled), np.cumsum([train, val, test]))
    split = split_of(tables.node_count, *parts[:3])
    labels = build_labels(
        labels.types, labels.classes + labels.unseen, labels.matrix, split, not labels.task.exclusive
    )
    layout = {key: value for key, value in tables.layout.items() if key != "drawn_split"}
    return replace(tables, labels=labels, layout=layout)
