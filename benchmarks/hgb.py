"""ACM and IMDB from the Heterogeneous Graph Benchmark (Lv et al. 2021), with their given features."""

from dataclasses import dataclass
from functools import partial
from io import BufferedReader
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from benchmarks.storage import cached_matrix, data_file
from tf_coalign.datasets.assembly import relation_of, split_of
from tf_coalign.io.splits import build_labels
from tf_coalign.io.tables import Column, NodeTable, Tables

VALIDATION_SHARE = 0.2


@dataclass(frozen=True)
class Schema:
    """What the numbers in one archive stand for.

    Attributes:
        sizes: The node types in file order, whose ids run on from one type to the next. The first has the
            labels, and the last has no features.
        relations: The link types that are kept. Each of the others is the reverse of one of these.
        numbers: How many of the first type's leading features are real numbers, not counts of words.
    """

    sizes: dict[str, int]
    relations: dict[int, str]
    classes: tuple[str, ...]
    numbers: int = 0


SCHEMAS = {
    "acm": Schema(
        {"paper": 3025, "author": 5959, "subject": 56, "term": 1902},
        {0: "paper:cites:paper", 3: "author:writes:paper", 4: "paper:about:subject", 6: "paper:uses:term"},
        ("database", "wireless communication", "data mining"),
    ),
    "imdb": Schema(
        {"movie": 4932, "director": 2393, "actor": 6124, "keyword": 7971},
        {1: "director:directs:movie", 3: "actor:acts_in:movie", 4: "movie:has:keyword"},
        ("Romance", "Thriller", "Comedy", "Action", "Drama"),
        numbers=16,
    ),
}


def load(name: str, seed: int) -> Tables:
    """Loads "acm" or "imdb". The seed draws a fifth of the given training nodes for validation."""
    schema = SCHEMAS[name]
    types = list(schema.sizes)
    start = dict(zip(types, np.cumsum([0, *schema.sizes.values()]), strict=False))
    with ZipFile(data_file(f"hgb/{name.upper()}.zip")) as archive:
        nodes = {}
        for number, node_type in enumerate(types):
            columns = {}
            if node_type != types[-1]:
                features = cached_matrix(f"{name}-{node_type}", partial(_features, archive, number))
                columns = _columns(features, schema.numbers if number == 0 else 0)
            ids = pd.RangeIndex(schema.sizes[node_type]) + start[node_type]
            nodes[node_type] = NodeTable(ids.astype("str"), columns)
        links = np.loadtxt(archive.open("link.dat"), dtype=np.int64, usecols=(0, 1, 2))
        given, test = _classes(archive, "label.dat"), _classes(archive, "label.dat.test")

    relations = []
    for number, key in schema.relations.items():
        source_type, _, target_type = key.split(":")
        edges = links[links[:, 2] == number, :2] - [start[source_type], start[target_type]]
        relations.append(relation_of(key, edges))

    targets = np.zeros((sum(schema.sizes.values()), len(schema.classes)), bool)
    for node, classes in (given | test).items():
        targets[node, classes] = True
    order = np.random.default_rng(seed).permutation(sorted(given))
    val, train = np.split(order, [int(VALIDATION_SHARE * len(order))])
    split = split_of(len(targets), train, val, list(test))
    labels = build_labels(types[:1], schema.classes, sp.csr_array(targets), split, multi_label=name == "imdb")
    return Tables(nodes, tuple(relations), labels)


def _features(archive: ZipFile, node_type: int) -> np.ndarray:
    lines = (line.split(b"\t") for line in BufferedReader(archive.open("node.dat"), 1 << 20))
    rows = pa.array((line[3].rstrip() for line in lines if int(line[2]) == node_type), pa.string())
    return pc.split_pattern(rows, ",").flatten().cast(pa.float32()).to_numpy().reshape(len(rows), -1)


def _columns(features: sp.csr_array, numbers: int) -> dict[str, Column]:
    columns = {"words": Column("vector", features[:, numbers:])}
    if numbers:
        columns["numbers"] = Column("vector", features[:, :numbers].toarray())
    return columns


def _classes(archive: ZipFile, name: str) -> dict[int, list[int]]:
    lines = (line.split(b"\t") for line in archive.open(name))
    return {int(line[0]): [int(number) for number in line[3].split(b",")] for line in lines}
