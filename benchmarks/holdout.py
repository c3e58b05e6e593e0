"""Trains without some nodes. The same weights then score them inside the graph, and as new nodes."""

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import tf_coalign as coalign
from benchmarks.cache import Metrics
from benchmarks.trials import graph_of
from tf_coalign.io.new_data.read import NewNodes
from tf_coalign.io.schema import Schema
from tf_coalign.io.tables import SPLITS, NodeTable, Tables
from tf_coalign.serving.description import NEW
from tf_coalign.serving.instances import instances

HELD_OUT = 0.1  # of the labelled type's nodes, or all that are labelled and neither train nor validate


def without(tables: Tables, held: np.ndarray) -> tuple[Tables, NewNodes]:
    """The tables without the nodes of a flat mask; and those nodes, with their edges, as new ones."""

    def rows(table: NodeTable, mask: np.ndarray) -> NodeTable:
        columns = {name: replace(c, values=c.values[mask]) for name, c in table.columns.items()}
        return NodeTable(table.ids[mask], columns)

    gone = {name: held[tables.span(name)] for name in tables.nodes}
    relations, edges = [], {}
    for relation in tables.relations:
        ends = {"source": relation.source_type, "target": relation.target_type}
        cut = gone[relation.source_type][relation.source] | gone[relation.target_type][relation.target]
        kept = {
            e: (np.cumsum(~gone[t], dtype=np.int32) - 1)[getattr(relation, e)[~cut]] for e, t in ends.items()
        }
        relations.append(replace(relation, weight=relation.weight[~cut], **kept))
        named = {end: tables.nodes[name].ids[getattr(relation, end)[cut]] for end, name in ends.items()}
        edges[relation.key] = pd.DataFrame({**named, "weight": relation.weight[cut]})
    labels = replace(tables.labels, matrix=tables.labels.matrix[~held], split=tables.labels.split[~held])
    nodes = {name: rows(table, ~gone[name]) for name, table in tables.nodes.items()}
    new = {name: rows(table, gone[name]) for name, table in tables.nodes.items() if gone[name].any()}
    links = {  # one value in each cell
        key: edges[key].set_index("source")["target"].reindex(new[key.split(":")[0]].ids, fill_value="")
        for key in Schema.of(tables).links
    }
    smaller = replace(tables, nodes=nodes, relations=tuple(relations), labels=labels)
    return smaller, NewNodes(new, edges, links=links)


def request_for(client: coalign.Client, new: NewNodes) -> tuple[str, dict[str, Any]]:
    """The signature and the inputs that ask for new nodes, which are all of one type."""
    (node_type,), description = new.nodes, client.description
    inputs = instances(new, node_type, description.inputs[node_type], new.edges)
    return description.signature(NEW, node_type), inputs


def measure(tables: Tables, model: str, seed: int, **settings: Any) -> Metrics:
    """The task's scores of the held nodes, `inside` and `served`, which cuts their edges to each other."""
    labels, own = tables.labels, np.arange(tables.node_count)[tables.span(tables.labels.types[0])]
    labelled = np.array(labels.task.spell(labels.matrix[own], labels.unseen)) != ""
    free = own[labelled & ~np.isin(labels.split[own], [SPLITS["train"], SPLITS["val"]])]
    held = np.sort(np.random.default_rng(seed).permutation(free)[: round(HELD_OUT * len(own))])
    smaller, new = without(tables, np.isin(np.arange(tables.node_count), held))
    graph = graph_of(smaller)
    run = coalign.train(graph, model, seed=seed, verbose=False, **settings)
    with tempfile.TemporaryDirectory() as scratch:
        client = coalign.Client(coalign.export(run.model, graph, Path(scratch, "export")))
        answers = {"served": client.request(*request_for(client, new))}
    answers["inside"] = coalign.Run(graph.with_tables(tables), run.model).answers(held)
    task, truth = graph.spec.task, labels.matrix[held]
    scores = {way: task.scores(truth, given, labels.unseen) for way, given in answers.items()}
    return {**scores, "held": len(held), "members": run.metrics["members"]}
