"""Small seeded tables for the serving tests."""

import numpy as np
import pandas as pd

WORDS = {
    "biology": ["enzyme", "protein", "membrane", "genome", "neuron"],
    "geology": ["basalt", "erosion", "sediment", "glacier", "magma"],
    "space": ["orbit", "comet", "telescope", "nebula", "quasar"],
}
ODD_IDS = ["007", "7", "NA", "1e3", "9007199254740992", "9007199254740993", "é/x", "a|b", "x=2", "50%7C"]
EDGE_COLUMNS = ["source", "target", "weight"]


def texts(rng, count):
    topics = np.resize(list(WORDS), count)
    filler = [f"word{number}" for number in range(150)]
    return topics, [" ".join([*rng.choice(WORDS[topic], 3), *rng.choice(filler, 4)]) for topic in topics]


def pairs(rng, sources, targets, count):
    ends = {"source": rng.choice(sources, count), "target": rng.choice(targets, count)}
    edges = pd.DataFrame({**ends, "weight": rng.uniform(1, 6, count).round(2)})
    return edges[edges["source"] != edges["target"]]


def papers(count=120):
    """The last paper is a hub with 100 neighbours."""
    rng = np.random.default_rng(0)
    ids, (topics, titles) = [*ODD_IDS, *(f"p{i}" for i in range(len(ODD_IDS), count))], texts(rng, count)
    columns = {"year": rng.integers(1990, 2025, count), "kind": rng.choice(["note", "article"], count)}
    hub = pd.DataFrame({"source": ids[-1], "target": ids[:-1][:100], "weight": 1.0})
    nodes = pd.DataFrame({"id": ids, "title": titles, **columns, "topic": topics})
    return nodes, pd.concat([pairs(rng, ids, ids, 2 * count), hub], ignore_index=True)


def library():
    """Papers and authors share their ids, and both have labels. Venues have no columns."""
    rng = np.random.default_rng(1)

    def labelled(count, text):
        topics, words = texts(rng, count)
        tags = np.where(rng.random(count) < 0.3, np.char.add(topics, "|context"), topics)
        return pd.DataFrame({"id": [str(i) for i in range(count)], text: words, "tags": tags})

    dates = [f"20{10 + i % 9}-0{1 + i % 7}-15" for i in range(45)]
    nodes = {
        "venue": pd.DataFrame({"id": ["v0", "v1", "v2"]}),
        "paper": labelled(45, "title").assign(**{"Date of issue": dates}),
        "author": labelled(30, "bio"),
    }
    keys = ["paper:cites:paper", "author:writes:paper", "paper:in:venue"]
    return nodes, {key: pairs(rng, *(nodes[end]["id"] for end in key.split(":")[::2]), 70) for key in keys}


def as_new(nodes, edges, node_type, ids):
    """These nodes of typed tables under the ids `new-...`, each with its edges to the nodes as they were."""
    chosen, own = nodes[node_type][nodes[node_type]["id"].isin(ids)], {}
    for key, table in edges.items():
        ends = [
            end for end, name in zip(EDGE_COLUMNS, key.split(":")[::2], strict=False) if name == node_type
        ]
        if ends:
            parts = [table.assign(**{end: "new-" + table[end]})[table[end].isin(ids)] for end in ends]
            own[key] = pd.concat(parts)
    return {node_type: chosen.assign(id="new-" + chosen["id"])}, own
