"""Readers for the benchmark graphs that have one node type."""

import json
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from benchmarks.storage import cached_matrix, data_file
from tf_coalign.datasets.assembly import one_hot, plain_tables, split_of
from tf_coalign.io.tables import Column, Tables


def words(values: ArrayLike) -> dict[str, Column]:
    return {"words": Column("vector", sp.csr_array(values, dtype=np.float32))}


def metattack(name: str, percent: int) -> Tables:
    """Pro-GNN's Cora or Citeseer: the largest component, with `percent` of its edges changed by Metattack."""
    with np.load(data_file(f"prognn/{name}.npz")) as parts:
        adjacency, features = (
            sp.csr_array(
                tuple(parts[f"{matrix}_{part}"] for part in ("data", "indices", "indptr")),
                shape=tuple(parts[f"{matrix}_shape"]),
            )
            for matrix in ("adj", "attr")
        )
        classes = parts["labels"]
    _, component = sp.csgraph.connected_components(adjacency, directed=False)
    kept = np.flatnonzero(component == np.bincount(component).argmax())
    adjacency = adjacency[kept][:, kept]
    if percent:
        adjacency = sp.load_npz(data_file(f"prognn/{name}_meta_adj_{percent / 100}.npz"))
    given = json.loads(data_file(f"prognn/{name}_prognn_splits.json").read_text())
    split = split_of(len(kept), given["idx_train"], given["idx_val"], given["idx_test"])
    return plain_tables(
        words(features[kept]), np.column_stack(adjacency.nonzero()), one_hot(classes[kept]), split
    )


def blogcatalog(seed: int) -> Tables:
    """AM-GCN's split with 20 labels a class. The seed draws 500 validation nodes from the rest."""
    with ZipFile(data_file("amgcn/BlogCatalog.zip")) as archive:

        def read(name: str, dtype: type = np.int64) -> np.ndarray:
            return np.loadtxt(archive.open(f"BlogCatalog/{name}"), dtype=dtype)

        features = cached_matrix("blogcatalog", lambda: read("BlogCatalog.feature", np.uint8))
        edges, classes = read("BlogCatalog.edge"), read("BlogCatalog.label")
        train, test = read("train20.txt"), read("test20.txt")
    rest = np.setdiff1d(np.arange(len(classes)), np.r_[train, test])
    val = np.random.default_rng(seed).choice(rest, 500, replace=False)
    return plain_tables(words(features), edges, one_hot(classes), split_of(len(classes), train, val, test))


def heterophilous(name: str, seed: int) -> Tables:
    """Actor or Wisconsin. The seed picks one of the ten given splits."""
    with np.load(data_file(f"heterophilous/{name}.npz")) as parts:
        classes = parts["node_labels"]
        split = split_of(
            len(classes), *(parts[f"{part}_masks"][seed % 10] for part in ("train", "val", "test"))
        )
        return plain_tables(words(parts["node_features"]), parts["edges"], one_hot(classes), split)


def humloc() -> Tables:
    """Human proteins and their locations in the cell, with the one given split."""
    edges = np.loadtxt(data_file("mlgnc/HumanGo/edge_list.csv"), delimiter=",", skiprows=1, usecols=(0, 1))
    return _proteins("mlgnc/HumanGo", edges, data_file("mlgnc/HumanGo/split.pt"))


def pcg(seed: int) -> Tables:
    """Proteins and their phenotypes. The seed picks one of the three given splits."""
    edges = np.loadtxt(data_file("mlgnc/pcg/edges_undir.csv"), delimiter=",")
    return _proteins("mlgnc/pcg", edges, data_file(f"mlgnc/pcg/split_{seed % 3}.pt"))


def _proteins(folder: str, edges: np.ndarray, split_file: Path) -> Tables:
    features = np.loadtxt(data_file(f"{folder}/features.csv"), delimiter=",", dtype=np.float32)
    targets = np.loadtxt(data_file(f"{folder}/labels.csv"), delimiter=",")
    with ZipFile(split_file) as archive:  # PyTorch's format; its raw tensors need no unpickling.
        parts = [np.frombuffer(archive.read(f"archive/data/{part}"), "<i8") for part in range(3)]
    columns = {"features": Column("vector", features)}
    return plain_tables(columns, edges.astype(np.int64), targets, split_of(len(targets), *parts))
