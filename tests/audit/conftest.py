from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import tf_coalign as coalign

GROUPS, SIZE = 40, 8


@pytest.fixture(scope="session")
def planted(tmp_path_factory):
    """Cliques with words of their own, in four classes, with edges added and removed and labels flipped."""
    rng, count = np.random.default_rng(0), GROUPS * SIZE
    group = np.arange(count) // SIZE
    ids = np.array(["=first", *(f"{number:03}" for number in range(1, count))], object)
    words = [
        [
            f"class{g % 4}",
            f"group{g}",
            f"group{rng.integers(GROUPS)}",
            *(f"w{k}" for k in rng.integers(30, size=3)),
        ]
        for g in group
    ]
    split = np.resize(["train", "train", "val", "test"], count)
    flipped, label = rng.choice(np.flatnonzero(split == "train"), 8, replace=False), group % 4
    label[flipped] = (label[flipped] + 1) % 4
    inside = rng.permutation(np.argwhere(np.triu(group[:, None] == group, 1)))
    added = rng.permutation(np.argwhere(np.triu(group[:, None] != group, 1)))[:60]
    nodes = pd.DataFrame(
        {"id": ids, "text": map(" ".join, words), "y": [f"c{k}" for k in label], "split": split}
    )
    edges = pd.DataFrame(ids[np.r_[inside[30:], added]], columns=["source", "target"])
    graph = coalign.read_graph(nodes, edges, label="y", split_column="split")
    return SimpleNamespace(
        run=coalign.train(graph, "gcn", out=tmp_path_factory.mktemp("audit") / "run", verbose=False),
        added=set(map(tuple, ids[added])),
        removed=set(map(tuple, ids[inside[:30]])),
        flipped=set(ids[flipped]),
    )


@pytest.fixture(scope="session")
def untrained():
    """Makes a run without training or compiling, perhaps with given probabilities."""

    def make(graph, model=coalign.GCN, probabilities=None, **options):
        run = coalign.Run(graph, model(graph.spec, seed=0, **options), {}, {})
        if probabilities is not None:
            run.outputs = {"logits": np.log(probabilities).astype(np.float32)}
        return run

    return make
