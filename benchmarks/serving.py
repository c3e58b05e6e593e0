"""How fast an export answers for new nodes, and how well.

python -m benchmarks.serving latency --torch-python PYTHON_WITH_PYTORCH_GEOMETRIC
python -m benchmarks.serving holdout --graphs cora dblp aminer --models coalign cogl hane
"""

import argparse
import json
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.metrics import f1_score

import tf_coalign as coalign
from benchmarks import graphs
from benchmarks.serving_peer import turn
from benchmarks.synthetic import generate
from tf_coalign.io.new_data.read import NewNodes
from tf_coalign.io.read import read_tables
from tf_coalign.io.tables import NodeTable
from tf_coalign.models import MODELS
from tf_coalign.serving.instances import instances

# isort: split
import tensorflow as tf  # after tf_coalign, which quiets it

BATCHES = {1: 200, 256: 10}  # the size of a request, and how many are timed
ROUNDS = 5  # the contestants take turns, so that a busy moment hits all of them
HELD_OUT = 0.1


def without(tables, held):
    """The tables without the nodes of a flat mask; and those nodes, with their edges, as new ones."""

    def rows(table, mask):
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
    return replace(tables, nodes=nodes, relations=tuple(relations), labels=labels), NewNodes(new, edges)


def holdout(options, scratch):
    """Trains without the held nodes. The same weights then score them as new nodes, and inside the graph."""
    print("| Graph | Model | Held out | Inside the graph | Served as new | Difference | Export |")
    print("|---|---|---|---|---|---|---|")
    for name in options.graphs:
        for model in options.models:
            scores = []
            for seed in range(options.seeds):
                tables = graphs.load(name, seed)
                labels, node_type = tables.labels, tables.labels.types[0]
                own = np.arange(tables.node_count)[tables.span(node_type)]
                free = own[(labels.matrix[own].sum(axis=1) > 0) & ~np.isin(labels.split[own], [1, 2])]
                drawn = np.random.default_rng(seed).permutation(free)[: round(HELD_OUT * len(own))]
                held = np.isin(np.arange(tables.node_count), drawn)
                smaller, new = without(tables, held)
                graph = coalign.Graph(smaller, seed=seed)
                run = coalign.train(graph, model, seed=seed, updates=options.updates, verbose=False)
                version = coalign.export(run.model, graph, scratch / name)
                client = coalign.Client(version)
                request = instances(new, node_type, client.description.inputs[node_type], new.edges)
                served = client.request("new_nodes", request)["chosen"]
                inside = coalign.Run(graph.with_tables(tables), run.model, {}, {}).decisions(held)
                truth = labels.dense(held)
                scores.append([100 * f1_score(truth, given, average="micro") for given in (inside, served)])
            inside, served = np.mean(scores, axis=0)
            spread = f" ± {np.diff(scores).std(ddof=1):.1f}" if len(scores) > 1 else ""
            figures = f"{inside:.1f} | {served:.1f} | {served - inside:+.1f}{spread} | {megabytes(version)}"
            print(f"| {name} | {model} | {held.sum():,} | {figures} |", flush=True)


def megabytes(folder):
    return f"{sum(path.stat().st_size for path in folder.rglob('*') if path.is_file()) / 1e6:.1f} MB"


def exported(version, request):
    """Times `new_nodes` from raw columns and id strings to arrays."""
    loaded, total = tf.saved_model.load(version), max(BATCHES)
    requests = {
        size: [{name: rows[at : at + size] for name, rows in request.items()} for at in range(0, total, size)]
        for size in BATCHES
    }

    def answer(inputs):
        outputs = loaded.signatures["new_nodes"](**{name: tf.constant(rows) for name, rows in inputs.items()})
        return outputs["probabilities"].numpy()

    return lambda size, count: turn(answer, requests[size], count)


def geometric(python, path):
    """Times `serving_peer` in another interpreter, which waits for its turns."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    process = subprocess.Popen(
        [python, "-W", "ignore", "-m", "benchmarks.serving_peer", path, str(max(BATCHES))], **pipes
    )

    def take_turn(size, count):
        print(size, count, file=process.stdin, flush=True)
        return json.loads(process.stdout.readline())

    return take_turn


def latency(options, scratch):
    """One thread for each side. Weights do not change the time, so the models are not trained."""
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)
    contestants = {}
    for size in options.sizes:
        tables = read_tables(*generate(size + max(BATCHES), dense=options.dense), label="label")
        smaller, new = without(tables, np.arange(tables.node_count) >= size)
        graph = coalign.Graph(smaller)
        for name in options.models:
            model = MODELS[name](graph.spec) if name in MODELS else coalign.CoAlign(graph.spec, recipe=name)
            version = coalign.export(model, graph, scratch / name)
            request = instances(new, "node", coalign.Client(version).description.inputs["node"], new.edges)
            contestants[name, size, megabytes(version)] = exported(version, request)
        if options.torch_python:
            path, (relation,) = scratch / f"{size}.npz", tables.relations
            features = graph.encoders["node"].transform(tables.nodes["node"])
            if sp.issparse(features):
                sp.save_npz(f"{path}.x.npz", features, compressed=False)
            dense = {} if sp.issparse(features) else {"x": features}
            np.savez(path, edges=[relation.source, relation.target], **dense)
            contestants["PyTorch Geometric, GCN", size, ""] = geometric(options.torch_python, path)

    times = {(key, size): [] for key in contestants for size in BATCHES}
    for _ in range(ROUNDS):
        for (key, size), taken in times.items():
            taken += contestants[key](size, 1 + BATCHES[size] // ROUNDS)[1:]  # the first warms up
    print("| Model | Nodes | Batch 1 | CPU time | Batch 256 | CPU time | Export |\n" + "|---" * 7 + "|")
    for key in sorted(contestants):
        medians = " | ".join(f"{ms:.2f} ms" for size in BATCHES for ms in np.median(times[key, size], 0))
        print(f"| {key[0]} | {key[1]:,} | {medians} | {key[2]} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    commands = parser.add_subparsers(required=True)
    timed, scored = commands.add_parser("latency"), commands.add_parser("holdout")
    timed.set_defaults(run=latency)
    scored.set_defaults(run=holdout)
    timed.add_argument("--sizes", type=int, nargs="+", default=[10_000, 100_000])
    timed.add_argument(
        "--models", nargs="+", default=["mixed", "blended", "sceptical", "cogl", "hane"], help="or recipes"
    )
    timed.add_argument("--dense", action="store_true", help="768 numbers for each node, in place of text")
    timed.add_argument("--torch-python", help="an interpreter that has PyTorch Geometric and SciPy")
    scored.add_argument("--graphs", nargs="+", default=["cora"])
    scored.add_argument("--models", nargs="+", default=["coalign"])
    scored.add_argument("--seeds", type=int, default=3)
    scored.add_argument("--updates", type=int, help="by default each model's own")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        options.run(options, Path(scratch))


if __name__ == "__main__":
    main()
