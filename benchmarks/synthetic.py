"""A seeded homophilous graph of any size, for measuring speed and memory.

Each node has a topic, which is its class for `TOPIC_ACCURACY` of the nodes, and its content is drawn from
that topic. So content alone is about 70% accurate whatever the number of classes, and edges can add the rest.
"""

from itertools import islice, product

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

TOPIC_ACCURACY = 0.72
VOCABULARY = 30_000
WORDS_PER_NODE = 24
TOPICAL_SHARE = 0.5  # of a node's words; the others follow one Zipf law for all topics
DENSE_WIDTH = 768
CENTRE_LENGTH = 6.0  # of a topic's mean vector, against noise of deviation 1 in each feature
BLOCK = 4096


def generate(
    nodes: int,
    edges: int | None = None,
    *,
    classes: int = 8,
    homophily: float = 0.8,
    hub: int = 0,
    dense: bool = False,
    seed: int = 0,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Returns the nodes (`id`, `text`, `label`) and the edges (`source`, `target`). Ids count from 0.

    Args:
        edges: The exact number of unique undirected edges, the hub's included. Ten a node by default.
        homophily: About the share of edges, the hub's aside, that stay within a class.
        hub: Links node 0 to this many nodes of any class.
        dense: Replaces `text` with `DENSE_WIDTH` float32 columns, `f0` onwards.
    """
    edges = 10 * nodes if edges is None else edges
    if not 2 <= classes <= nodes or not 0 <= homophily <= 1:
        raise ValueError(
            f"Need 2 to {nodes} classes and homophily in [0, 1]. Received: {classes}, {homophily}."
        )
    if not 0 <= hub <= min(edges, nodes - 1):
        raise ValueError(f"hub must be at most the edges and the other nodes. Received: {hub}.")
    room = nodes * (nodes // classes - 1) // 2
    if edges - hub > room // 2:
        raise ValueError(f"{nodes} nodes in {classes} classes have room for {room // 2} edges, not {edges}.")

    label_rng, content_rng, edge_rng = np.random.default_rng(seed).spawn(3)
    label = label_rng.permutation(nodes) % classes
    topic = _mostly_same(label, classes, TOPIC_ACCURACY, label_rng)
    frame = (_features if dense else _text)(topic, classes, content_rng)
    frame.insert(0, "id", np.arange(nodes))
    frame["label"] = pd.Index([f"class_{number}" for number in range(classes)]).take(label)
    return frame, _edges(label, classes, edges, homophily, hub, edge_rng)


def _mostly_same(label: np.ndarray, classes: int, share: float, rng: np.random.Generator) -> np.ndarray:
    shift = rng.integers(1, classes, len(label), dtype=np.int32) * (rng.random(len(label)) >= share)
    return (label + shift) % classes


def _text(topic: np.ndarray, classes: int, rng: np.random.Generator) -> pd.DataFrame:
    syllables = ["".join(pair) for pair in product("bdfgklmnprstvz", "aeiou")]
    vocabulary = pa.array(map("".join, islice(product(syllables, repeat=3), VOCABULARY)), pa.large_string())
    zipf = 1 / np.arange(1, VOCABULARY + 1)
    words = rng.choice(VOCABULARY, (len(topic), WORDS_PER_NODE), p=zipf / zipf.sum()).astype(np.int32)
    # A topic turns the vocabulary round, so that its own words are the frequent ones.
    turn = ((topic + 1) * VOCABULARY // (classes + 1)).astype(np.int32)
    words += turn[:, None] * (rng.random(words.shape, np.float32) < TOPICAL_SHARE)
    offsets = np.arange(0, words.size + 1, WORDS_PER_NODE)
    lists = pa.LargeListArray.from_arrays(offsets, vocabulary.take(words.ravel() % VOCABULARY))
    return pd.DataFrame({"text": pc.binary_join(lists, pa.scalar(" ", pa.large_string())).to_pandas()})


def _features(topic: np.ndarray, classes: int, rng: np.random.Generator) -> pd.DataFrame:
    centres = rng.standard_normal((classes, DENSE_WIDTH), np.float32) * (CENTRE_LENGTH / DENSE_WIDTH**0.5)
    values = rng.standard_normal((len(topic), DENSE_WIDTH), np.float32)
    for start in range(0, len(topic), BLOCK):  # in place: a million nodes take 3 GB
        values[start : start + BLOCK] += centres[topic[start : start + BLOCK]]
    return pd.DataFrame(values, columns=[f"f{number}" for number in range(DENSE_WIDTH)], copy=False)


def _edges(
    label: np.ndarray, classes: int, count: int, homophily: float, hub: int, rng: np.random.Generator
) -> pd.DataFrame:
    nodes = len(label)
    members, sizes = np.argsort(label, kind="stable"), np.bincount(label)
    starts = np.cumsum(sizes) - sizes
    pairs = np.sort(1 + rng.choice(nodes - 1, hub, replace=False))  # a pair i < j is the number i * nodes + j
    while missing := count - len(pairs):
        source = rng.integers(nodes, size=missing)
        wanted = _mostly_same(label[source], classes, homophily, rng)
        target = members[starts[wanted] + rng.integers(sizes[wanted])]
        drawn = np.minimum(source, target) * nodes + np.maximum(source, target)
        pairs = np.sort(np.concatenate([pairs, drawn[source != target]]))
        pairs = pairs[np.diff(pairs, prepend=-1) > 0]
    return pd.DataFrame({"source": pairs // nodes, "target": pairs % nodes})
